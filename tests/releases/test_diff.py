"""Sorting changes by what they mean for the host."""

import json
import tarfile

import pytest

from support.release_projects import STEM
from support.workspace import Workspace, kernel
from wgslbuild.base.diagnostics import InputError
from wgslbuild.cli.changes import changes_as_markdown
from wgslbuild.releases.changes import SnapshotChange, compare
from wgslbuild.releases.snapshots import Snapshot

BASE = """
struct Inner { gain: f32, bias: f32 }
struct Params { count: u32, inner: Inner }
override SCALE: f32 = 1.0;
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> data: array<f32>;
var<workgroup> tile: array<f32, 64>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  data[id.x] += 1;
  tile[0] = params.inner.gain * f32(SCALE);
}
"""

# What is replaced in BASE, by what, and the kind and reason that must follow.
EDITS = {
    "comment": ("@compute", "// note\n@compute", "comments", ""),
    "spacing": (" += ", "+=\n", "comments", ""),
    "body": ("+= 1", "+= 2", "code", ""),
    "struct_name": ("Inner", "Gains", "breaking", "renamed from Inner to Gains"),
    "default": ("= 1.0", "= 2.0", "code", ""),
    "within_limits": ("f32, 64>", "f32, 4096>", "code", ""),
    "limit": ("f32, 64>", "f32, 8192>", "breaking", "StorageSize = 32768, up from 16384"),
    "feature": ("struct Inner", "enable f16; struct Inner", "breaking", "feature shader-f16"),
    "language": ("+= 1", "+= f32(dot4U8Packed(1, 2))", "breaking", "language feature packed_4x8"),
    "size": ("size(64)", "size(8, 8)", "breaking", "from 64x1x1 to 8x8x1"),
    "slot": ("binding(1)", "binding(2)", "breaking", "@binding(2) data is new"),
    "unused": ("data[id.x] += 1;", "", "breaking", "data is no longer used"),
    "binding_name": ("data", "values", "breaking", "renamed from data to values"),
    "access": (
        "storage, read>",
        "storage, read_write>",
        "breaking",
        "read-only-storage to storage",
    ),
    "element": ("array<f32>", "array<u32>", "breaking", "data changed from array<f32>"),
    "order": ("gain: f32, bias: f32", "bias: f32, gain: f32", "breaking", "gain moved from byte 0"),
    "member_type": ("bias: f32", "bias: i32", "breaking", "params.inner.bias changed from f32"),
    "member": ("bias: f32", "bias: f32, more: f32", "breaking", "params.inner.more is new"),
    "padding": ("bias: f32", "@size(8) bias: f32", "breaking", "from 12 to 16 bytes"),
    "required": (" = 1.0", "", "breaking", "SCALE now needs a value"),
    "override_id": ("override", "@id(3) override", "breaking", "another type or @id"),
    "override_gone": ("override", "const", "breaking", "SCALE is no longer used"),
}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    old, new = (Workspace(tmp_path_factory.mktemp(name)) for name in ("old", "new"))
    for name, (before, after, _, _) in EDITS.items():
        old.write(f"kernels/{name}.wgsl", BASE)
        new.write(f"kernels/{name}.wgsl", BASE.replace(before, after))
    second = "@compute @workgroup_size(1) fn other() {{ let x = {}; }}"
    for side, value in ((old, 1), (new, 2)):
        side.write("kernels/same.wgsl", BASE)
        side.write("kernels/pair.wgsl", BASE + second.format(value))
        side.write(f"kernels/only{value}.wgsl", BASE)
    return old, new


@pytest.fixture(scope="module")
def changes(sides):
    old, new = sides
    result = new.run("diff", old.root, "--json")
    assert result.status == 0, result.out
    return {each["key"]: each for each in result.report["changes"]}


@pytest.mark.parametrize("name", EDITS)
def test_each_edit_gets_its_kind(changes, name):
    _, _, kind, reason = EDITS[name]
    change = changes[f"{name}.wgsl#main"]
    assert change["kind"] == kind
    assert reason in "\n".join(change["reasons"]) and bool(reason) == bool(change["reasons"])


def test_entries_are_judged_one_by_one(changes):
    kinds = {key: each["kind"] for key, each in changes.items() if key.split(".")[0] not in EDITS}
    assert kinds == {
        "only1.wgsl#main": "removed",
        "only2.wgsl#main": "added",
        "pair.wgsl#other": "code",
        "pair.wgsl#main": "comments",
    }
    assert "other entry points changed" in changes["pair.wgsl#main"]["reasons"][0]


def test_needing_less_breaks_nothing(sides):
    old, new = sides
    back = {c["key"]: c["kind"] for c in old.run("diff", new.root, "--json").report["changes"]}
    assert {back[f"{name}.wgsl#main"] for name in ("limit", "feature", "required")} == {"code"}
    assert old.outputs() == new.outputs() == {}


def test_every_kind_of_side_agrees(original, project, tmp_path):
    archive = original.root / "dist" / f"{STEM}.tar.gz"
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(tmp_path / "unpacked")
    resaved = tmp_path / "manifest.json"
    resaved.write_bytes(original.read("out/manifest.json").replace("\n", "\r\n").encode("utf-16"))
    assert project.run("diff", archive, ".").out == "no changes\n"
    project.write("kernels/scale.wgsl", kernel("2.0"))
    for old in (archive, tmp_path / "unpacked" / STEM, resaved, "out", original.root):
        result = project.run("diff", old, "--fail-on-breaking")
        assert result.out == "code changed:\n  scale.wgsl#main\n1 code changed\n"
        assert result.status == 0


def test_it_fails_on_a_break_only_when_asked(project):
    project.write("kernels/scale.wgsl", kernel(size=32))
    assert project.run("diff", "out").status == 0
    result = project.run("diff", "out", "--fail-on-breaking", "--format", "markdown")
    assert result.status == 1
    assert result.out == (
        "### Kernels: 1 breaking for the host\n\n**Breaking for the host (1)**\n\n"
        "- `scale.wgsl#main`\n  - `the workgroup size changed from 64x1x1 to 32x1x1`\n"
    )
    (project.root / "kernels/scale.wgsl").unlink()
    result = project.run("diff", "out", "--fail-on-breaking", "--json")
    assert (result.status, result.codes, result.counts["removed"]) == (1, ["breaking"], 1)


def test_sides_that_cannot_be_compared(project):
    project.write("list.json", "[]")
    project.write("entries.json", '{"format": 1, "entries": {"a#b": 1}}')
    for name in ("absent", "list.json", "entries.json", "LICENSE"):
        result = project.run("diff", name, "out", "--json")
        assert (result.status, result.diagnostics[0]["file"]) == (1, name)
    project.write("kernels/scale.wgsl", kernel("nothing"))
    assert project.run("diff", "out", "--json").codes == ["wgsl"]


def entry_side(**entry):
    return Snapshot("side", {"a.wgsl#main": entry}, None)


def test_unknown_bindings_are_not_called_safe():
    (change,) = compare(entry_side(digest="1"), entry_side(digest="2", bindings=[]))
    assert change.kind == "breaking"
    with pytest.raises(InputError, match="malformed"):
        compare(entry_side(digest="1"), entry_side(digest="2", bindings=[1]))


def test_new_pipeline_constants_can_break_with_the_same_text():
    needy = entry_side(digest="1", bindings=[], requiredLimits={"maxComputeWorkgroupSizeX": 512})
    assert [each.kind for each in compare(entry_side(digest="1", bindings=[]), needy)] == [
        "breaking"
    ]


def package_side(types=("float32",), shader=b"", commit=b"", **inputs):
    manifest = {"inputs": {"x": {"dtype": "T"}, **inputs}, "typeConstraints": {"T": types}}
    files = {"manifest.json": json.dumps(manifest).encode(), "a.wgsl.jinja": shader}
    files["metadata.json"] = commit
    return Snapshot("side", {}, {f"packages/op/build/webgpu/{n}": files[n] for n in files})


@pytest.mark.parametrize(
    ("new", "kinds"),
    [
        (package_side(commit=b"another"), []),
        (package_side(shader=b"other"), ["code"]),
        (package_side(types=["float32", "float16"], bias={"optional": True}), ["code"]),
        (package_side(types=["float16"]), ["breaking"]),
        (package_side(bias={}), ["breaking"]),
        (package_side(x={"dtype": "T", "layout": "packed"}), ["breaking"]),
        (Snapshot("side", {}, {}), ["removed"]),
        (Snapshot("only a manifest", {}, None), []),
    ],
)
def test_packages(new, kinds):
    assert [each.kind for each in compare(package_side(), new)] == kinds


def test_markdown_keeps_names_as_text_and_fits_a_comment():
    text = changes_as_markdown([SnapshotChange("`<b>@all\n#", "added")])
    assert "\n- `` `<b>@all # ``\n" in text
    many = changes_as_markdown(
        [SnapshotChange(f"kernel{n}.wgsl#main", "code") for n in range(9000)]
    )
    assert len(many) < 65536 / 5 and "(9000)" in many and " more\n" in many


def test_parameters_and_grids(tmp_path):
    by_rows, fixed = 'grid = { workgroups = "len(data) // (rows + 1)" }', "grid = { threads = 8 }"
    edits = {
        "by_hand": ("", ""),
        "by_rows": (by_rows, by_rows),
        "same_grid": (fixed, fixed),
        "gained": ("", fixed),
        "lost": (fixed, ""),
    }
    table = '[kernel.{}]\ntemplate = "k.jinja"\nparams = {{ rows = {} }}\n{}\n'
    old, new = Workspace(tmp_path / "old"), Workspace(tmp_path / "new")
    for nth, (side, rows) in enumerate([(old, 4), (new, 2)]):
        side.write("templates/k.jinja", BASE.replace("+= 1", "+= {{ rows }}"))
        tables = (table.format(name, rows, grids[nth]) for name, grids in edits.items())
        side.write("wgslbuild.toml", "".join(tables))
    result = new.run("diff", old.root, "--json", "--fail-on-breaking")
    changes = {
        c["key"].partition(".")[0]: [c["kind"], *c["reasons"]] for c in result.report["changes"]
    }
    rows = "the parameter rows changed from 4 to 2"
    assert result.status == 1
    assert changes == {
        "by_hand": ["code", rows],
        "by_rows": [
            "breaking",
            "the grid changed from workgroups = [floor(len(data) / 5)] to workgroups = "
            "[floor(len(data) / 3)], which breaks a host that gives its own",
            rows,
        ],
        "same_grid": ["code", rows],
        "gained": ["code", rows, "it now has the grid threads = [8]"],
        "lost": [
            "breaking",
            "it no longer has the grid threads = [8], so the host must give one",
            rows,
        ],
    }
