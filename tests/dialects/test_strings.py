"""Building host programs' strings, and `replace`."""

import pytest

import wgslbuild
from support.workspace import kernel

HOSTS = {
    "src/a.ts": "const n = 1;\nexport const twice = `%s`;\n",
    "src/a.rs": 'use x;\nconst twice: &str = r#"%s"#;\n',
    "src/a.cpp": '#include "x"\nstatic const char *twice = R"(%s)";\n',
    "src/é a.PY": "import x\ntwice = '''%s'''\n",
}


def build(workspace, config, **files):
    workspace.write("wgslbuild.toml", config)
    for name, text in files.items():
        workspace.write(name, text)
    with workspace.open() as opened:
        return opened.update()


def places(findings):
    return [(d.code, d.file, d.line, d.column) for d in findings]


def test_an_error_is_on_the_hosts_line_and_the_output_is_the_strings_text(workspace):
    config = 'strings = "src/**"'
    saved = {n: ("\ufeff" + t % kernel("typo")).replace("\n", "\r\n") for n, t in HOSTS.items()}
    report = build(workspace, config, **saved)
    assert places(report.diagnostics) == [("wgsl", name, 5, 16) for name in sorted(HOSTS)]
    texts = {name: kernel(f"{index}.0") for index, name in enumerate(HOSTS)}
    assert build(workspace, config, **{n: HOSTS[n] % text for n, text in texts.items()}).ok
    assert {name: workspace.read(f"out/wgsl/{name}/twice.wgsl") for name in HOSTS} == texts
    assert "src/a.ts/twice.wgsl#main" in workspace.json("out/manifest.json")["entries"]

    assert workspace.run("render", "src/a.rs#twice").out == texts["src/a.rs"]

    before = workspace.outputs()
    edit = {"src/a.ts": "// more code\n" + HOSTS["src/a.ts"] % texts["src/a.ts"]}
    assert build(workspace, config, **edit).counts["validated"] == 0
    assert workspace.outputs() == before


def test_an_error_after_escapes_and_joins_has_the_hosts_column(workspace):
    host = 'k = "@compute\\n@workgroup_size(1)\\n" +\n  "fn main() {\\n\\t_ = typo;\\n}"'
    report = build(workspace, 'strings = "a.js"', **{"a.js": host})
    assert places(report.diagnostics) == [
        ("wgsl", "a.js", 2, host.split("\n")[1].index("typo") + 1)
    ]


def test_a_string_with_holes_is_built_once_the_config_fills_them(workspace):
    files = {
        "kernels/plain.wgsl": kernel(),
        "kernels/loader.js": "",
        "app.js": f"const lib = `const X = 2.0;`;\nconst k = `${{lib}}{kernel('X', size='${n}')}`",
    }
    report = build(workspace, 'strings = "*.js"\nreplace."${lib}" = ""', **files)
    assert report.ok and places(report.notes) == [("unchecked", "app.js", 2, None)]
    assert report.notes[0].message.endswith("holes that the host fills (${n})")
    assert (report.counts["unchecked"], report.counts["entriesPassed"]) == (1, 1)
    table = """
        replace."${lib}" = ""
        kernel.k.source = "app.js#k"
        kernel.k.prepend = "app.js#lib"
        kernel.k.replace."${n}" = "{size}"
        kernel.k.matrix.size = [32, 64]
    """
    report = build(workspace, table)
    assert (report.diagnostics, report.notes, report.counts["unchecked"]) == ([], [], 0)
    assert workspace.read("out/wgsl/k_32.wgsl") == "const X = 2.0;\n" + kernel("X", size=32)


def test_the_most_exact_table_gives_a_string_its_settings(workspace):
    host = f"a = `{kernel('V')}`; b = `{kernel('V + 1')}`"
    config = """
        paths.kernels = "src"
        kernel.all = { source = "**/*.js", replace = { V = 1 } }
        kernel.file = { source = "y.js", replace = { V = 3 } }
        kernel.one = { source = "src/y.js#b", replace = { V = 5 } }
        variants = [{ source = "x.js#a", output = "listed.wgsl", replace = { V = 7 } }]
    """
    assert build(workspace, config, **{"src/x.js": host, "src/y.js": host}).ok
    built = {"listed": "7", "src/x.js/b": "1 + 1", "src/y.js/a": "3", "src/y.js/b": "5 + 1"}
    assert {name: workspace.read(f"out/wgsl/{name}.wgsl") for name in built} == {
        name: kernel(value) for name, value in built.items()
    }


def test_replace_is_one_pass_over_every_file_and_keeps_places(workspace):
    config = """
        dialect = "ggml"
        replace = { "{{v}}" = "wrong", "{{" = "wrong" }
        kernel.k.source = "k.wgsl"
        kernel.k.replace = { "{{v}}" = "A\\n+\\n{b}", "{{w}}" = 2, B = "1.0" }
    """
    files = {
        "kernels/k.wgsl": '#include "i.wgsl"\n' + kernel("{{v}} + typo"),
        "kernels/i.wgsl": "const A = {{w}};\n",
    }
    report = build(workspace, config.replace("{b}", "A"), **files)
    assert places(report.diagnostics) == [("wgsl", "kernels/k.wgsl", 5, 24)]
    (error,) = build(workspace, config.replace("{b}", "B")).diagnostics
    assert (error.message, error.line, error.column) == ("unresolved value 'B'", 5, 16)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('strings = "b.js"', "matches no file"),
        ('kernel.k.source = "a.js#kk"', "names no string with an entry point"),
        ('variants = [{ source = "a.js" }]', "names 2 strings"),
        ('kernel.k = { source = "a.js#k", prepend = "a.js#lib" }', "no WGSL string named 'lib'"),
        ('kernel.k = { source = "a.js", replace = { A = [1, 2] } }', "must be one value"),
        ('kernel.k = { source = "a.js", replace.A = 1, matrix.n = [1] }', "cannot apply"),
        ('replace."" = 1', "has an empty key"),
        ('strings = "binary.js"', "NUL bytes"),
    ],
)
def test_a_wrong_setting(workspace, config, message):
    files = {"a.js": f"k = `{kernel()}`; l = `{kernel('2.0')}`", "binary.js": b"\0\1"}
    report = build(workspace, config, **files)
    assert not report.ok and message in report.diagnostics[0].message, report.diagnostics


def test_check_takes_a_host_file(workspace, monkeypatch):
    whole, wrong, holed = (f"`{kernel(value)}`;\n" for value in ("1.0", "typo", "${v}"))
    workspace.write("a.js", f"a = {whole}b = {wrong}c = {holed}")
    workspace.write("none.py", "print(1)")
    monkeypatch.chdir(workspace.root)
    report = wgslbuild.check(["a.js"], engine="dawn")
    assert places(report.diagnostics) == [("wgsl", "a.js", 10, 16)]
    assert places(report.notes) == [("unchecked", "a.js", 13, None)]
    assert [report.counts[f"entries{kind}"] for kind in ("Passed", "Failed", "Unchecked")] == [
        1
    ] * 3
    statuses = {"a.js#a": 0, "a.js#c": 3, "a.js#d": 1, "none.py": 1, "absent.rs": 1}
    assert {n: wgslbuild.check([n], engine="dawn").exit_status for n in statuses} == statuses
    assert list(wgslbuild.reflect("a.js#a")["entries"]) == ["main"]
    assert not (workspace.root / ".wgslbuild").exists()


def test_a_file_that_cannot_be_read_does_not_hide_the_others(workspace):
    files = {"a.js": b"// caf\xe9", "b.js": f"k = `{kernel()}`", "kernels/c.js#d.wgsl": kernel()}
    report = build(workspace, 'strings = "*.js"', **files)
    assert places(report.diagnostics) == [("input", "a.js", 1, 7)]
    assert (report.counts["entriesPassed"], report.counts["unchecked"]) == (2, 0)
