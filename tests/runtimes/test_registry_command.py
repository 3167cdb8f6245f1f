"""out/registry.json in a real build, and `wgslbuild registry`."""

import json

from support.runtimes_out import import_runtime, node
from support.workspace import kernel

DRIFTED = """{"owner": "größe", "operations": {"fill": {
  "baseBindings": [{"index": 0, "name": "mine", "type": "read-only-storage", "optional": true}],
  "variants": {"v": {"wgsl": "k.wgsl", "workgroup": [8, 1, 1], "cost": 1.50}}}}}
"""


def test_a_users_registry_is_copied_and_a_corrected_one_printed(workspace):
    workspace.write("kernels/k.wgsl", kernel())
    workspace.write("r.json", DRIFTED)
    assert workspace.build("--registry", "r.json").codes == ["binding-type", "workgroup-size"]
    assert workspace.read("out/registry.json") == DRIFTED

    printed = workspace.run("registry", "--registry", "r.json", env={"PYTHONIOENCODING": "ascii"})
    expected = json.loads(DRIFTED.replace("read-only-", "").replace("[8,", "[64,"))
    assert (printed.status, json.loads(printed.out)) == (0, expected)
    assert (
        workspace.run("registry", "--registry", "r.json", "--json").report["registry"] == expected
    )
    workspace.write("r.json", printed.out)
    assert workspace.build("--registry", "r.json", "--strict").status == 0

    workspace.write("kernels/k.wgsl", kernel("oops"))
    failed = workspace.run("registry", "--registry", "r.json")
    assert (failed.status, failed.out) == (1, "")
    assert "kernels/k.wgsl:4" in failed.err


def test_a_template_is_an_operation(workspace):
    workspace.write("templates/t.wgsl.jinja", kernel(size="{{ wg }}"))
    config = '[kernel.fill]\ntemplate = "t.wgsl.jinja"\nmatrix = { wg = [8, 16] }\n'
    workspace.write("wgslbuild.toml", config + 'output = "fill_wg{wg}.wgsl"')
    assert workspace.build().status == 0
    assert workspace.run("registry").out == workspace.read("out/registry.json")
    variants = workspace.json("out/registry.json")["operations"]["fill"]["variants"]
    assert {name: each["workgroup"][0] for name, each in variants.items()} == {"wg8": 8, "wg16": 16}


def test_an_entry_that_was_not_reflected_has_no_layouts(workspace):
    workspace.write("kernels/k.wgsl", kernel())
    workspace.build()
    entry = workspace.json("out/manifest.json")["entries"]["k.wgsl#main"]
    entry |= {"reflected": False, "bindings": []}
    body = 'return new (await import("./js/index.js")).Kernel(given).bindGroupLayouts;'
    assert node(workspace.root / "out", body, entry) is None
    assert import_runtime(workspace.root / "out").Kernel(entry).bind_group_layouts is None
