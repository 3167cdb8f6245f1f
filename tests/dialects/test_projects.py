"""Projects in the dialects, from their config to their outputs."""

import json
import re
import shutil
import traceback

import pytest

import needs
import wgslbuild
from support.device_packages import write_package
from support.workspace import NO_ADAPTER, kernel

SCALED = kernel("SCALE", size="SIZE")
F16 = "#ifdef HALF\nenable f16;\n#endif\n" + kernel()


def write(workspace, config, **files):
    workspace.write("wgslbuild.toml", config)
    for name, text in files.items():
        workspace.write(f"kernels/{name.replace('__', '/').replace('_', '.')}", text)


def build(workspace, **options):
    with workspace.open(**options) as opened:
        return opened.update()


def built(workspace, **options):
    """The names of the entries, after a build that finds nothing wrong."""
    assert build(workspace, **options).diagnostics == []
    return sorted(workspace.json("out/manifest.json")["entries"])


def places(report):
    return [(d.code, d.file, d.line) for d in report.diagnostics]


def test_llama_cpp_builds_unedited_but_for_its_real_bug(workspace):
    variants = needs.shared("dialects/llama.cpp.json")
    shutil.copytree(needs.llama_cpp_shaders(), workspace.root / "kernels")
    shutil.copy(variants, workspace.root)
    write(workspace, 'dialect = "ggml"\nvariants = ["llama.cpp.json"]')
    result = workspace.build("--keep-going")
    (error,) = [d for d in result.diagnostics if d["severity"] == "error"]
    assert (result.status, error["file"], error["line"]) == (1, "kernels/common_decls.tmpl", 104)
    listed = json.loads(variants.read_text())
    assert error["kernels"] == [v["output"] for v in listed if v.get("invalid")]
    written = {entry["kernel"] for entry in workspace.json("out/manifest.json")["entries"].values()}
    assert written == {v["output"] for v in listed if not v.get("invalid")} | {"memset.wgsl"}


def test_the_manuals_config_for_llama_cpp(workspace):
    page = (needs.REPOSITORY / "docs/adopting.md").read_text(encoding="utf-8")
    folder = "ggml/src/ggml-webgpu/wgsl-shaders"
    shutil.copytree(needs.llama_cpp_shaders(), workspace.root / folder)
    assert f"found 43 shaders in {folder}/: dialect ggml" in workspace.run("init").out
    config = re.search(r"```toml\n(.*?)```", page.partition("## llama.cpp")[2], re.DOTALL)[1]
    write(workspace, config)
    assert len(built(workspace)) == 5

    flags = ["K_Q4_0", "V_Q4_0", "Q_F32", "DST_F32", "KV_OVERLAP", "U32_DEQUANT_HELPERS"]
    params = dict.fromkeys([*flags, "LOADERS_QUANTIZED_K", "LOADERS_QUANTIZED_V"], True)
    params |= {"HEAD_DIM_QK": 64, "HEAD_DIM_V": 64, "Q_TILE": 4, "KV_TILE": 8, "WG_SIZE": 128}
    params |= {"MIN_SUBGROUP_SIZE": "32u", "MAX_SUBGROUP_SIZE": "32u"}
    workspace.write("v.json", json.dumps([{"source": "flash_attn_tile.wgsl", "params": params}]))
    write(workspace, config.replace("variants = [", 'variants = ["v.json", '))
    assert places(build(workspace)) == [("wgsl", f"{folder}/common_decls.tmpl", 104)]


def test_a_matrix_of_bundles(workspace):
    config = """dialect = "ggml"
        [kernel.k]
        source = "k.wgsl"
        params = { UNUSED = false }
        matrix.kind = [{ name = "half", SCALE = 0.5 }, { SCALE = "2.0" }]
        matrix.SIZE = [32, 64]
        exclude = [{ kind = "half", SIZE = 64 }]"""
    write(workspace, config, k_wgsl=SCALED + "// name\n")
    assert built(workspace) == ["k_2_32.wgsl#main", "k_2_64.wgsl#main", "k_half_32.wgsl#main"]
    assert workspace.read("out/wgsl/k_half_32.wgsl") == kernel("0.5", size=32) + "// name\n"
    params = workspace.json("out/manifest.json")["entries"]["k_half_32.wgsl#main"]["params"]
    assert params == {"SCALE": 0.5, "SIZE": 32, "UNUSED": False}
    write(workspace, config + '\noutput = "{SCALE}/{SIZE}.wgsl"')
    assert built(workspace) == ["0.5/32.wgsl#main", "2.0/32.wgsl#main", "2.0/64.wgsl#main"]


def test_listed_variants_inherit_from_the_table_of_their_source(workspace):
    config = """variants = ["lists/*.json", { source = "k.wgsl", output = "inline.wgsl" }]
        [kernel.k]
        source = "k.wgsl"
        dialect = "gpp"
        params = { SCALE = "1.0", SIZE = 8 }
        [kernel.own]
        source = "other.tmpl"
        dialect = "ggml"
        variants = [{ output = "own.wgsl", params = { SCALE = "3.0", SIZE = 1 } }]"""
    write(workspace, config, k_wgsl=SCALED, other_tmpl=SCALED, plain_wgsl=kernel())
    variant = {"source": "k.wgsl", "output": "a/b.wgsl", "params": {"SIZE": 16}, "sha256": "theirs"}
    workspace.write("lists/a.json", json.dumps([variant]))
    other = {"source": "other.tmpl", "output": "z.wgsl", "params": {"SCALE": 1, "SIZE": 2}}
    workspace.write(
        "lists/b.json", json.dumps({"format": 1, "variants": [other | {"entries": None}]})
    )
    assert built(workspace) == [f"{n}.wgsl#main" for n in ("a/b", "inline", "own", "plain", "z")]
    assert workspace.read("out/wgsl/a/b.wgsl") == kernel("1.0", size=16)
    assert workspace.read("out/wgsl/own.wgsl") == kernel("3.0", size=1)


def test_entries_and_constants_tied_to_one(workspace):
    text = "override A: u32;\noverride B: u32;\n" + "".join(
        f"@compute @workgroup_size({size}) fn {name}() {{}}\n"
        for name, size in (("a", "A"), ("b", "B"), ("c", 1))
    )
    config = """[kernel.k]
        source = "k.wgsl"
        entries = ["a", "b"]
        overrides = [
          { entry = "a", constants = { A = 2 } },
          { entry = "a", constants = { A = 4 } },
          { entry = "b", constants = { B = 8 } },
        ]"""
    write(workspace, config, k_wgsl=text)
    assert built(workspace) == ["k.wgsl#a", "k.wgsl#b"]
    entries = workspace.json("out/manifest.json")["entries"].values()
    assert [[p["workgroupSize"][0] for p in e["pipelines"]] for e in entries] == [[2, 4], [8]]


@pytest.mark.parametrize(
    ("setting", "code", "line", "text"),
    [
        ('"source": "kk.wgsl"', "input", 3, "did you mean 'k.wgsl'"),
        ('"source": "../k.wgsl"', "config", 3, "leaves its folder"),
        ('"output": "b.wgsl"', "config", 2, "has no 'source'"),
        ('"source": "k.wgsl", "output": "a.wgsl"', "config", 3, "and so does"),
        ('"source": "k.wgsl", "output": "A.wgsl"', "config", 3, "letter case"),
        ('"source": "k.wgsl", "parms": {}', "config", 3, "did you mean 'params'"),
        ('"source": "k.wgsl", "defines": {}', "config", 3, "did you mean 'params'"),
        ('"source": "k.wgsl", "constants": {}', "config", 3, "did you mean 'overrides'"),
        ('"source": "*.wgsl"', "input", 3, "may be a glob"),
        ('"source": "k.wgsl", "params": {"A": null}', "config", 3, "must be true, false"),
        ('"source": "k.wgsl", "params": {"A": 1}, "dialect": "wgsl"', "config", 3, "plain WGSL"),
        ('"source": "k.wgsl", "entries": ["man"]', "pipeline", 3, "did you mean 'main'"),
        ('"source": "k.wgsl", "overrides": {"N": 1}', "pipeline", 3, "no override"),
        ('"source": "k.wgsl", "overrides": {"entry": "x", "constants": {}}', "pipeline", 3, "'x'"),
        ('"source": "k.wgsl", "targets": ["phone"]', "config", 3, "no profile"),
        ('"source": "k.wgsl", "prepend": ["absent.wgsl"]', "input", 3, "not a kernel file"),
        ('"source": ', "config", 3, "JSON"),
    ],
)
def test_a_fault_in_a_list_is_shown_on_its_line(workspace, setting, code, line, text):
    write(workspace, 'dialect = "ggml"\nvariants = "v.json"', k_wgsl=kernel())
    workspace.write("v.json", f'[{{"source": "k.wgsl", "output": "a.wgsl"}},\n{{\n{setting}}}]')
    report = build(workspace)
    assert places(report) == [(code, "v.json", line)]
    assert text in f"{report.diagnostics[0].message} {report.diagnostics[0].hint}"


@pytest.mark.parametrize(
    ("config", "text"),
    [
        ('dialect = "cpp"', "must be one of"),
        ('variants = ["absent/*.json"]', "matches no file"),
        ('kernel.k = { source = "z*.wgsl" }', "matches no kernel file"),
        ('kernel.k = { template = "t", dialect = "ggml" }', "applies to a 'source'"),
        ('kernel.k = { source = "k.wgsl", dialect = "gpp", matrix.A = [[1]] }', "must be true"),
        ('paths.kernels = ["kernels", "absent"]', "not a folder"),
        ('generator.g = { command = "node g.js", inputs = [] }', "must be a list"),
        ('generator."../g" = { command = ["true"], inputs = [] }', "becomes a folder"),
        ('generator.g = { command = ["true"], inputs = ["absent"] }', "matches no file"),
    ],
)
def test_a_fault_in_the_config(workspace, config, text):
    write(workspace, f"\n{config}", k_wgsl=kernel())
    (fault,) = build(workspace).diagnostics
    assert (fault.file, fault.line) == ("wgslbuild.toml", 2)
    assert text in fault.message


def test_an_edit_to_an_include_compiles_only_the_variants_that_it_changes(workspace):
    def common(value):
        return f"#if N == 1\n#define SCALE {value}\n#else\n#define SCALE 1.0\n#endif\n"

    config = 'kernel.k = { source = "k.wgsl", dialect = "ggml", matrix.N = [1, 2, 3] }'
    main = '#include "common.wgsl"\n' + kernel("SCALE", size="N")
    write(workspace, config, k_wgsl=main, common_wgsl=common("2.0"), plain_wgsl=kernel())
    assert build(workspace).counts["validated"] == 4
    write(workspace, config, common_wgsl=common("3.0"))
    assert build(workspace).counts["validated"] == 1
    assert workspace.outputs() == workspace.clean_outputs()
    with workspace.open() as opened:
        assert len(opened.units("kernels/common.wgsl").units) == 3


@pytest.mark.parametrize(
    ("fault", "code"), [("const a: bool = N;", "wgsl"), ("#if N", "template"), ("#x", "template")]
)
def test_a_fault_in_an_include_is_shown_there_once(workspace, fault, code):
    config = 'dialect = "ggml"\nkernel.k = { source = "k.wgsl", matrix.N = [1, 22, 333] }'
    write(workspace, config, k_wgsl='#include "a.wgsl"\n' + kernel(), a_wgsl=f"\n{fault}\n")
    report = build(workspace)
    assert places(report) == [(code, "kernels/a.wgsl", 2)]
    assert report.diagnostics[0].count == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.wgsl", "#ifdef A\n#endif\nconst a = 1u *\n  2u >> SHIFT;\n"),
        ("k.wesl", "var<workgroup> n: atomic<u32>;\n@if(A) fn f() {}\nfn g() { n = 0u; }\n"),
    ],
)
def test_what_only_native_wgpu_accepts_is_shown_on_its_line(workspace, name, text):
    config = f'kernel.k = {{ source = "{name}", dialect = "gpp", params.SHIFT = "2u" }}'
    workspace.write("wgslbuild.toml", config)
    workspace.write(f"kernels/{name}", text + kernel())
    assert places(build(workspace)) == [("wgsl", f"kernels/{name}", 3)]


def test_only_a_file_that_another_uses_is_a_fragment(workspace):
    write(
        workspace,
        'dialect = "vello"',
        k_wgsl="#ifdef never\n#import outer\n#endif\n" + kernel(),
        shared__outer_wgsl="#import inner\n",
        shared__inner_wgsl="const a = needs_its_host;",
    )
    assert built(workspace) == ["k.wgsl#main"]
    workspace.write("kernels/shared/orphan.wgsl", "const a = 1;")
    assert places(build(workspace)) == [("input", "kernels/shared/orphan.wgsl", None)]


@pytest.mark.parametrize("dialect", ["wgsl", "ggml"])
def test_a_pattern_with_a_prepended_file(workspace, dialect):
    config = f"""dialect = "{dialect}"
        kernel.all = {{ source = "**/*.wgsl", prepend = ["lib/common.wgsl"] }}
        kernel.alone = {{ source = "alone.wgsl" }}"""
    common = "// common\nconst SCALE = 2.0;"
    files = {"a_wgsl": kernel("SCALE"), "x__b_wgsl": kernel("-SCALE"), "alone_wgsl": kernel()}
    write(workspace, config, lib__common_wgsl=common, **files)
    assert built(workspace) == ["a.wgsl#main", "alone.wgsl#main", "x/b.wgsl#main"]
    assert workspace.read("out/wgsl/a.wgsl") == f"{common}\n{kernel('SCALE')}"
    assert workspace.read("out/wgsl/alone.wgsl") == kernel()
    write(workspace, config, a_wgsl=kernel("absent"))
    assert places(build(workspace)) == [("wgsl", "kernels/a.wgsl", 4)]
    for fault in ("const SCALE = ;", "#endif"):
        write(workspace, config, lib__common_wgsl=f"\n{fault}", **files)
        assert [place[1:] for place in places(build(workspace))] == [("kernels/lib/common.wgsl", 2)]


def test_a_pattern_with_a_matrix(workspace):
    config = 'kernel.k = { source = "*.wgsl", dialect = "gpp", matrix.SCALE = [1, 2] }'
    write(workspace, config, a_wgsl=kernel("SCALE"), b_wgsl=kernel("-SCALE"))
    assert built(workspace) == [f"{name}.wgsl#main" for name in ("a_1", "a_2", "b_1", "b_2")]


def test_a_table_for_one_file_wins_over_a_pattern_with_a_matrix(workspace):
    config = """dialect = "gpp"
        kernel.all = { source = "*.wgsl", matrix.SCALE = [1] }
        kernel.b = { source = "b.wgsl", params.SCALE = 2 }
        kernel.c = { source = "c.wgsl", matrix.SCALE = [3] }"""
    write(workspace, config, **dict.fromkeys(("a_WGSL", "b_wgsl", "c_wgsl"), kernel("SCALE")))
    assert built(workspace) == ["a_1.wgsl#main", "b.wgsl#main", "c_3.wgsl#main"]
    assert workspace.read("out/wgsl/b.wgsl") == kernel("2")


@pytest.mark.parametrize(
    ("wrong", "hint", "right"),
    [
        ('output = "x.wgsl"', "{source}", 'output = "{source}.wgsl"'),
        ('variants = [{ output = "x" }]', "{source}", 'variants = [{ output = "{source}.wgsl" }]'),
        (
            'matrix.x = [{ name = "n", A = 1 }, { name = "n", A = 2 }]',
            "its own name",
            'matrix.x = [{ name = "n", A = 1 }, { name = "m", A = 2 }]',
        ),
    ],
)
def test_outputs_that_clash_get_a_hint_that_works(workspace, wrong, hint, right):
    config = 'dialect = "gpp"\n[kernel.k]\nsource = "*.wgsl"\n'
    write(workspace, config + wrong, a_wgsl=kernel(), b_wgsl=kernel("2.0"))
    (fault,) = build(workspace).diagnostics
    assert hint in fault.hint
    write(workspace, config + right)
    assert {name[0] for name in built(workspace)} == {"a", "b"}


@pytest.mark.parametrize(
    ("value", "name", "refused"),
    [
        ('"vec4<f32>"', "vec4<f32>", "<"),
        ('"aux"', "aux", "aux"),
        ('"a./b"', "a./b", "."),
        ('"conv"', "conv", None),
        ('{ name = "vec4f", TYPE = "vec4<f32>" }', "vec4f", None),
    ],
)
def test_an_output_that_windows_refuses_keeps_its_name_and_gets_a_note(
    workspace, value, name, refused
):
    config = f'kernel.k = {{ template = "t", matrix.T = [{value}], output = "{{T}}.wgsl" }}'
    workspace.write("wgslbuild.toml", config)
    workspace.write("templates/t", kernel())
    assert built(workspace, strict=True) == [f"{name}.wgsl#main"]
    notes = [note.message for note in build(workspace).notes if note.code == "file-name"]
    assert [note.split("'")[-2] for note in notes] == ([refused] if refused else [])


def test_a_pattern_with_listed_variants(workspace):
    config = """[kernel.k]
        source = "*.wgsl"
        dialect = "gpp"
        variants = [
          { params.SCALE = 1 },
          { source = "a.wgsl", output = "c.wgsl", params.SCALE = 2 },
        ]"""
    write(workspace, config, a_wgsl=kernel("SCALE"), b_wgsl=kernel("-SCALE"))
    assert built(workspace) == ["a.wgsl#main", "b.wgsl#main", "c.wgsl#main"]


def test_wesl_needs_no_config(workspace):
    write(
        workspace,
        "",
        k_wesl="import package::lib::math::half;\n" + kernel("half()"),
        lib__math_wesl="fn half() -> f32 {\n  return super::old::HALF;\n}",
        lib__old_wgsl="const HALF = 0.5;",
        lib__unused_wesl="fn f() {}",
    )
    assert built(workspace) == ["k.wgsl#main"]
    assert [note.file for note in build(workspace).notes] == ["kernels/lib/unused.wesl"]
    workspace.write("kernels/lib/old.wgsl", "\nconst HALF: f32 = true;")
    assert places(build(workspace)) == [("wgsl", "kernels/lib/old.wgsl", 2)]


def test_several_folders_with_wesl_packages_and_constants(workspace):
    config = """paths.kernels = ["app/src", "old"]
        wesl.packages = { app = "app/src", util = "util/src" }
        wesl.constants = { SIZE = 32 }
        kernel.k = { source = "app/src/k.wesl", matrix.FAST = [true, false] }
        kernel.old = { source = "old/**", dialect = "ggml" }"""
    workspace.write("wgslbuild.toml", config)
    workspace.write("app/src/k.wesl", kernel("util::a::X", size="constants::SIZE"))
    workspace.write("util/src/a.wesl", "@if(FAST) const X = 1.0;\n@else const X = 2.0;")
    workspace.write("old/k.wgsl", '#include "a.h"\n' + kernel("X"))
    workspace.write("old/a.h", "#define X 3.0")
    assert built(workspace) == ["k_false.wgsl#main", "k_true.wgsl#main", "old/k.wgsl#main"]
    assert "X = 2.0" in workspace.read("out/wgsl/k_false.wgsl")
    assert "SIZE = 32;" in workspace.read("out/wgsl/k_false.wgsl")
    workspace.write("util/src/a.wesl", "@if(FAST) const X = 1.0;\n@else const X = absent;")
    assert places(build(workspace)) == [("wgsl", "util/src/a.wesl", 2)]


def test_each_variant_has_its_own_targets(workspace):
    config = """dialect = "ggml"
        targets = ["webgpu-default"]
        profile.desktop.features = ["shader-f16"]
        variants = [
          { source = "k.wgsl" },
          { source = "k.wgsl", output = "half.wgsl", params.HALF = true, targets = ["%s"] },
        ]"""
    write(workspace, config % "desktop", k_wgsl=F16)
    assert built(workspace) == ["half.wgsl#main", "k.wgsl#main"]
    write(workspace, config % "webgpu-compat")
    assert places(build(workspace)) == [("feature", "kernels/k.wgsl", 2)]


def test_with_fit_any_one_variant_must_fit(workspace):
    config = 'kernel.k = { source = "k.wgsl", dialect = "ggml", matrix.HALF = %s, fit = "%s" }'
    options = {"profiles": ("webgpu-default",)}
    write(workspace, config % ("[true, false]", "all"), k_wgsl=F16)
    assert 'fit = "any"' in build(workspace, **options).diagnostics[0].hint
    write(workspace, config % ("[true, false]", "any"))
    assert len(built(workspace, **options)) == 2
    write(workspace, config % ("[true, 1]", "any"))
    (fault,) = build(workspace, **options).diagnostics
    assert (fault.severity, fault.code, fault.line, fault.count) == ("error", "feature", 2, 2)


def test_keep_going_writes_what_a_project_of_the_passing_kernels_would(workspace):
    write(workspace, "", good_wgsl=kernel(), bad_wgsl=kernel("absent"), big_wgsl=kernel(size=512))
    assert (workspace.build().status, workspace.outputs()) == (1, {})
    for written in (True, False):
        result = workspace.build("--keep-going", "--strict")
        assert (result.status, result.counts["written"] > 0) == (1, written)
    partial = workspace.outputs()
    write(workspace, "", good_wgsl="broken")
    assert (workspace.build("--keep-going", "--strict").status, workspace.outputs()) == (1, partial)
    write(workspace, "ignore = ['b*']", good_wgsl=kernel())
    assert workspace.clean_outputs() == partial


def test_keep_going_writes_a_package_only_if_it_passes(workspace):
    write(workspace, "", good_wgsl=kernel(), bad_wgsl=kernel("absent"))
    for statement, written in (("y[i] = total[i];", True), ("y[i] = absent;", False)):
        write_package(workspace, copy=statement)
        assert not build(workspace, keep_going=True).ok
        assert (workspace.root / "out/packages").exists() == written
        assert list(workspace.json("out/kernel-refs.json")) == ["good.wgsl#main"]


def test_the_config_chooses_the_engine_unless_a_flag_does(workspace):
    write(workspace, 'engine = "naga"', k_wgsl=kernel())
    result = workspace.run("build", "--json", env=NO_ADAPTER)
    assert (result.status, [engine["name"] for engine in result.report["engines"]]) == (3, ["naga"])
    assert workspace.build(engine="dawn", env=NO_ADAPTER).status == 0
    with workspace.open(engine="auto") as opened:
        opened.begin()
        assert [engine.name for engine in opened.checker.engines] == ["naga"]
        write(workspace, 'engine = "dawn"')
        assert [engine["name"] for engine in opened.build().report.engines] == ["dawn"]


def test_another_dialect_in_plain_wgsl_gets_a_hint(workspace):
    hints = {
        '#include "x"': 'dialect = "ggml"',
        "#import x": 'dialect = "vello"',
        "#import x::y": "naga_oil",
        "{% if x %}": "Jinja",
        "const a = {{ n }};": "Jinja",
        "import package::a;": ".wesl",
        "const a = b; // {{ n }}": None,
    }
    for number, line in enumerate(hints):
        workspace.write(f"kernels/{number}.wgsl", f"{line}\n{kernel()}")
    given = {fault.file: fault.hint for fault in reversed(build(workspace).diagnostics)}
    for number, expected in enumerate(hints.values()):
        hint = given[f"kernels/{number}.wgsl"]
        assert hint is None if expected is None else expected in hint


def test_check_takes_a_file_for_the_kernels_made_from_it(workspace):
    config = 'dialect = "ggml"\nkernel.k = { source = "k.wgsl", matrix.SCALE = [1, 2] }'
    write(
        workspace, config, k_wgsl='#include "a.wgsl"\n' + kernel("SCALE"), a_wgsl="alias T = u32;"
    )
    workspace.write("loose/k.wesl", kernel("super::a::X"))
    workspace.write("loose/a.wesl", "\nconst X = absent;")
    result = workspace.run("check", "--json", "--engine", "dawn", "kernels/a.wgsl", "loose/k.wesl")
    assert result.counts["entries"] == 3
    assert [(fault["file"], fault["line"]) for fault in result.diagnostics] == [("loose/a.wesl", 2)]


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("ggml", '#include "shared/a.wgsl"\nN\n', "const a = 1;\n4\n"),
        ("gpp", "#include shared/a.wgsl\nN\n", "const a = 1;\n4\n"),
        ("vello", "#ifdef N\n#import a\n#endif\n", "const a = 1;\n\n"),
        ("wesl", "@if(N) const b = package::shared::a::a;", "const b = a;\nconst a = 1;\n"),
    ],
)
def test_render_outside_a_project(workspace, dialect, text, expected):
    workspace.write("theirs/k.wgsl", text)
    workspace.write("theirs/shared/a.wgsl", "const a = 1;\n")
    workspace.write("c.json", '{"N": 4}')
    result = workspace.run("render", "theirs/k.wgsl", "--dialect", dialect, "--context", "c.json")
    assert (result.status, result.out) == (0, expected)


def test_a_directive_that_the_dialect_passes_over_gets_a_hint(workspace):
    write(workspace, 'dialect = "gpp"', k_wgsl=f"  #ifdef A\n  #endif\n{kernel()}")
    assert "its indent" in build(workspace).diagnostics[0].hint


def test_a_file_that_lacks_its_hosts_defines_gets_a_hint(workspace):
    write(workspace, 'dialect = "ggml"', k_wgsl=SCALED)
    assert "no defines" in build(workspace).diagnostics[0].hint
    write(workspace, 'dialect = "ggml"\nvariants = [{ source = "k.wgsl", params.SIZE = 1 }]')
    assert build(workspace).diagnostics[0].hint is None


def test_an_include_beside_a_file_in_a_subfolder_gets_a_hint_that_works(workspace):
    files = {"sub__k_wgsl": '#include "a.tmpl"\n' + kernel(), "sub__a_tmpl": ""}
    write(workspace, 'dialect = "ggml"', **files)
    assert "'sub' instead, list it under paths.kernels" in build(workspace).diagnostics[0].hint
    write(workspace, 'dialect = "ggml"\npaths.kernels = ["kernels", "kernels/sub"]')
    assert built(workspace) == ["kernels/sub/k.wgsl#main"]


def test_a_glob_matches_an_extension_in_capitals(workspace):
    write(workspace, 'variants = ["v/*.json"]', k_wgsl=kernel())
    for name in ("a.json", "b.JSON"):
        workspace.write(
            f"v/{name}", json.dumps([{"source": "k.wgsl", "output": f"{name[0]}.wgsl"}])
        )
    assert built(workspace) == ["a.wgsl#main", "b.wgsl#main"]


def test_an_output_that_the_locale_cannot_name_stops_the_build_before_it_writes(workspace):
    write(workspace, 'variants = [{ source = "k.wgsl", output = "é.wgsl" }]', k_wgsl=kernel())
    result = workspace.build(env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert result.status == 1
    assert "PYTHONUTF8=1" in result.diagnostics[0]["message"]
    assert not list((workspace.root / "digests").iterdir())


def test_an_uncaught_error_shows_its_place_and_its_fix(workspace):
    workspace.write("k.wgsl", "\n#ifdef A\n")
    with pytest.raises(wgslbuild.WgslbuildError) as caught:
        wgslbuild.render(workspace.root / "k.wgsl", project=workspace.root, dialect="ggml")
    assert str(caught.value) == "#ifdef is not closed"
    shown = "".join(traceback.format_exception_only(caught.value))
    assert shown.endswith("k.wgsl:2\n  fix: add an #endif\n")


@pytest.mark.parametrize(
    ("root", "line", "on_disk"),
    [
        ("k.wesl", "import package::a::X;", "a.WESL"),
        ("k.wgsl", '#include "shared/a.wgsl"', "shared/a.WGSL"),
        ("k.wgsl", '#include "\u00e9.wgsl"', "e\u0301.wgsl"),
        ("k.wgsl", '#include "e\u0301.wgsl"', "\u00e9.wgsl"),
    ],
)
def test_a_fragment_is_found_however_its_name_is_stored(workspace, root, line, on_disk):
    write(workspace, 'dialect = "ggml"')
    workspace.write(f"kernels/{root}", f"{line}\n{kernel('X')}")
    workspace.write(f"kernels/{on_disk}", "const X = 1.0;")
    assert built(workspace) == ["k.wgsl#main"]
    workspace.write(f"kernels/{on_disk}", "\nconst X = absent;")
    assert places(build(workspace)) == [("wgsl", f"kernels/{on_disk}", 2)]
