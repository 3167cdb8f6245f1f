"""naga's mislayout, and entries that are the same kernel."""

import pytest

from support.workspace import kernel

NESTED = """struct Inner { @align(32) a: f32 }
struct Outer {
  MEMBERS
}
@group(0) @binding(0) var<storage, read_write> data: Outer;
var<workgroup> scratch: Outer;
@compute @workgroup_size(1) fn main() { USED.inner.a = 1.0; }
"""


@pytest.mark.parametrize(
    ("members", "used", "effect"),
    [
        ("tag: u32, inner: Inner", "data", "puts 'Outer.inner' at offset 4, not 32"),
        ("inner: Inner, tag: u32", "data", "gives 'Outer' the size 36, not 64"),
        ("tag: u32, @align(32) inner: Inner", "data", None),
        ("tag: array<u32, 8>, inner: Inner", "data", None),
        ("tag: u32, inner: Inner", "scratch", None),
    ],
)
def test_a_buffer_that_naga_mislays(workspace, members, used, effect):
    workspace.write("a.wgsl", NESTED.replace("MEMBERS", members).replace("USED", used))
    result = workspace.run("check", "a.wgsl", "--engine", "dawn", "--json")
    assert (result.status, result.codes) == (0, ["portability"] if effect else [])
    for found in result.diagnostics:
        assert effect in found["message"]
        assert (found["line"], "@align(32)" in found["hint"]) == (3, True)


def test_variants_that_are_the_same_kernel_get_one_note(workspace):
    template = "// tile {{ tile }}\nconst UNUSED = {{ tile }};\n" + kernel(size="{{ wg }}")
    workspace.write("templates/t.wgsl.jinja", template)
    matrix = "matrix = { wg = [32, 64], tile = [1, 2] }\nexclude = [{ wg = 64, tile = 2 }]"
    workspace.write("wgslbuild.toml", f"[kernel.t]\ntemplate = 't.wgsl.jinja'\n{matrix}")
    result = workspace.build("--strict")
    assert result.status == 0
    assert [each["message"] for each in result.report["notes"]] == [
        "t_32_1.wgsl#main is the same kernel as t_32_2.wgsl#main"
    ]
    entries = workspace.json("out/manifest.json")["entries"].values()
    assert len({each["digest"] for each in entries}) == 3
    assert len({each["semanticDigest"] for each in entries}) == 2
