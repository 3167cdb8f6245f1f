"""Wrong settings and wrong usage: one clear message, on its line, with exit status 2."""

import json

import pytest

from support.workspace import kernel

TEMPLATE = '[kernel.t]\ntemplate = "t.wgsl.jinja"\n'


@pytest.mark.parametrize(
    ("config", "line", "words"),
    [
        ('\nignroe = ["a"]', 2, "did you mean 'ignore'?"),
        ('[paths]\nkernel = "a"', 2, "did you mean 'kernels'?"),
        ('[kernel.t]\ntempalte = "t.wgsl.jinja"', 2, "did you mean 'template'?"),
        (TEMPLATE + "Matrix = { n = [1] }", 3, "did you mean 'matrix'?"),
        (TEMPLATE + "matrix = { n = 1 }", 3, "must be a list"),
        (TEMPLATE + "matrix = { n = [] }", 3, "has no values"),
        (TEMPLATE + "matrix = { n = [1, 1] }", 3, "twice"),
        (TEMPLATE + "matrix = { n = [{ a = 1 }] }", 1, "cannot spell"),
        (TEMPLATE + "params = { n = 1979-05-27 }", 3, "no dates"),
        (TEMPLATE + "matrix = { n = [1, 2] }\nexclude = [{ m = 1 }]", 4, "matrix axis"),
        (TEMPLATE + "matrix = { n = [1, 2] }\nexclude = [{ n = true }]", 4, "does not have"),
        (TEMPLATE + "matrix = { n = [1] }\nexclude = [{ n = 1 }]", 4, "leaves no variant"),
        (TEMPLATE + 'matrix = { n = [1, 2] }\noutput = "same.wgsl"', 4, "add {n} to 'output'"),
        (TEMPLATE + 'matrix = { size = [1] }\noutput = "{sise}.wgsl"', 4, "did you mean 'size'?"),
        (TEMPLATE + 'output = "../../escape.wgsl"', 3, "leaves its folder"),
        (TEMPLATE + 'output = "/tmp/escape.wgsl"', 3, "leaves its folder"),
        (TEMPLATE + 'matrix = { n = [".."] }\noutput = "{n}/x.wgsl"', 4, "leaves its folder"),
        (TEMPLATE + 'output = "a.wgsl"', 3, "and so does the file kernels/a.wgsl"),
        (TEMPLATE + 'output = "A.wgsl"', 3, "only in letter case"),
        (TEMPLATE + 'output = "a.wgsl/b.wgsl"', 3, "would be inside"),
        (TEMPLATE + '[kernel.u]\ntemplate = "t.wgsl.jinja"\noutput = "t.wgsl"', 5, "kernel.t"),
        (TEMPLATE + 'source = "a.wgsl"', 1, "exactly one"),
        ('[kernel.a]\nsource = "a.wgsl"\noverrides = [{ N = "x" }]', 3, "or a boolean, not"),
        ('[kernel.a]\nsource = "a.wgsl"\noverrides = { N = nan }', 3, "finite"),
        (
            TEMPLATE + "matrix = {" + ",".join(f"{a} = {list(range(99))}" for a in "abcde") + "}",
            3,
            "limit is 100,000",
        ),
        ('\n\nout = "C:\\Users"', 3, "between single quotes"),
        ('name =\u00a0"a"', 1, "U+00A0"),
        ("format = 2\nfuture = true", 1, "upgrade wgslbuild"),
        ('targets = ["webgpu-defualt"]', 1, "did you mean 'webgpu-default'?"),
        ('\npins = ["a\\u0000/*.json"]', 2, "holds a NUL character"),
        ('[profile.a]\nfile = "\\u0000"', 2, "holds a NUL character"),
        (TEMPLATE + "params.a = " + "[" * 150 + "]" * 150, 3, "deeper than 100 levels"),
        (TEMPLATE + "params" + ".a" * 50_000 + " = 1", 3, "deeper than 100 levels"),
        (TEMPLATE + "params.a = 0x" + "f" * 1025, 3, "more than 4,096 bits"),
        (TEMPLATE + f'output = "{"a/" * 1100}x.wgsl"', 3, "more than 100 parts"),
        (f'paths.out = "{"a/" * 1100}"', 1, "more than 100 parts"),
        ("cache.max_megabytes = " + "9" * 400, 1, "from 1 to"),
        ("profile.a.limits.maxBufferSize = 1e30", 1, "from 0 to"),
        ("[[rules]]\nfile = 'a'\n[[rules]]\nfile = 'a'\n[rules.routes]\na = 1", 6, "a string"),
        (b"\n# caf\xe9", 2, "not valid UTF-8"),
    ],
    ids=lambda value: ascii(value)[-60:],
)
def test_bad_config(workspace, config, line, words):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("templates/t.wgsl.jinja", kernel("2.0"))
    workspace.write("wgslbuild.toml", config)
    result = workspace.build()
    (found,) = result.diagnostics
    assert (result.status, found["code"]) == (2, "config")
    assert (found["file"], found["line"]) == ("wgslbuild.toml", line)
    assert words in f"{found['message']} {found.get('hint')}"
    assert workspace.outputs() == {}


def test_a_config_at_its_limits_builds(workspace):
    deepest, widest = "[" * 96 + "]" * 96, hex(2**4096 - 1)  # under four levels of tables
    settings = f'params = {{ a = {deepest}, b = {widest} }}\noutput = "{"a/" * 99}x.wgsl"\n'
    workspace.write("templates/t.wgsl.jinja", "// {{ a }} {{ b }}\n" + kernel())
    workspace.write("wgslbuild.toml", TEMPLATE + settings + f"[cache]\nmax_megabytes = {10**12}")
    assert (workspace.build().status, workspace.build("--check").status) == (0, 0)
    assert workspace.run("cache", "gc").status == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "wgslbuild init"),
        (["biuld"], "did you mean 'build'?"),
        (["--stirct"], "did you mean '--strict'?"),
        (["--json", "check"], "options go after the command"),
        (["-C", "nowhere"], "does not exist"),
        (["--engine", "tint"], "invalid choice"),
        (["-j", "0"], "above 0"),
        (["--profile", "phone"], "no profile 'phone'"),
        (["--profile", "phone.json"], "no such profile file"),
        (["--registry", "absent.json"], "no such registry"),
        (["check"], "required"),
    ],
)
def test_wrong_usage(workspace, arguments, words):
    result = workspace.run(*arguments)
    assert result.status == 2
    assert words in result.out + result.err
    assert list(workspace.root.iterdir()) == []


def test_files_that_the_config_names_must_exist(workspace):
    workspace.write("kernels/attention.wgsl", kernel())
    workspace.write("wgslbuild.toml", TEMPLATE + '[kernel.a]\nsource = "atention.wgsl"\n')
    result = workspace.build()
    assert (result.status, result.codes) == (1, ["input", "input"])
    assert [each["line"] for each in result.diagnostics] == [2, 4]
    assert result.diagnostics[1]["hint"] == "did you mean 'attention.wgsl'?"


def registry(**variants):
    return json.dumps({"operations": {"op": {"variants": variants}}}, indent=1)


def test_a_registry_chooses_entries_and_gives_constants(workspace):
    sized = "override N: u32;\n" + kernel(size="N") + "@compute @workgroup_size(1) fn unnamed() {}"
    workspace.write("kernels/a.wgsl", sized)
    workspace.write("kernels/unnamed.wgsl", "not wgsl")
    workspace.write("r.json", registry(v={"wgsl": "a.wgsl", "wgslOverrides": {"N": 8}}))
    result = workspace.build("--registry", "r.json")
    assert (result.status, result.diagnostics) == (0, [])
    assert list(workspace.json("digests/kernel-ref-digests.json")) == ["a.wgsl#main"]

    workspace.write("r.json", registry(v={"wgsl": "a.wgsl", "wgslOverrides": {"N": 0}}))
    assert workspace.build("--registry", "r.json").codes == ["pipeline"]


@pytest.mark.parametrize(
    ("variant", "status", "line", "words"),
    [
        ({"wgsl": "a.wgsl", "entryPoint": "mian"}, 1, 7, "did you mean 'main'?"),
        ({"wgsl": "A.wgsl"}, 1, 6, "did you mean 'a.wgsl'?"),
        ({"wgsl": "../a.wgsl"}, 2, 6, "leaves its folder"),
        ({"wgsl": "a.wgsl", "wgslOverrides": {"N": 10**400}}, 1, 8, "must be a finite number"),
    ],
)
def test_a_registry_that_names_what_is_not_there(workspace, variant, status, line, words):
    workspace.write("kernels/a.wgsl", kernel())
    workspace.write("r.json", registry(v=variant))
    result = workspace.build("--registry", "r.json")
    (found,) = result.diagnostics
    assert (result.status, found["file"], found["line"]) == (status, "r.json", line)
    assert words in f"{found['message']} {found.get('hint')}"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (kernel().encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        (kernel().encode("utf-32"), "UTF-32"),
        (b"// \x93quoted\x94\n", "not valid UTF-8 (byte 0x93)"),
        (b" " * (32 * 2**20 + 1), "limit of 32 MiB"),
    ],
    ids=["utf-16", "utf-32", "cp1252", "huge"],
)
def test_unreadable_kernels(workspace, content, words):
    workspace.write("kernels/a.wgsl", content)
    result = workspace.build()
    assert (result.status, result.codes) == (1, ["input"])
    assert words in result.diagnostics[0]["message"]
