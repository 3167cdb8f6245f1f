"""Imports run one way, in the order that docs/architecture.md gives."""

import ast
import re

import needs
from wgslbuild.inputs.db.tool import _NOT_IN_BUILDS

SOURCE = needs.REPOSITORY / "src/wgslbuild"
HUB = "packages", "hub"


def documented_layers():
    text = (needs.REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8")
    table = text.partition("| Under `src/wgslbuild/`")[2].partition("\n\n")[0]
    return [
        name
        for cell in re.findall(r"^\| (`.*?) \|", table, re.M)
        for name in re.findall(r"[\w/]+", cell)
    ]


def imports():
    """Each module of ours with each that it imports, wherever in the file it does."""
    for path in SOURCE.rglob("*.py"):
        parts = path.relative_to(SOURCE).with_suffix("").parts
        if "assets" in parts or parts[0].startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names = [f"{node.module}.{each.name}" for each in node.names]
            else:
                names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            for name in names:
                if name.startswith("wgslbuild.") and name != "wgslbuild.__version__":
                    yield parts, tuple(name.split(".")[1:])


def layer_of(parts, layers):
    """The deepest documented folder that holds a module."""
    folders = ("/".join(parts[:depth]) for depth in range(len(parts), 0, -1))
    return next((folder for folder in folders if folder in layers), None)


def test_every_folder_is_documented():
    layers = documented_layers()
    modules = [path.relative_to(SOURCE).with_suffix("").parts for path in SOURCE.rglob("*.py")]
    found = {layer_of(parts, layers) for parts in modules if not parts[-1].startswith("__")}
    assert found == set(layers)


def test_no_layer_imports_a_later_one():
    rank = {name: index for index, name in enumerate(documented_layers())}
    assert [(a, b) for a, b in imports() if rank[layer_of(b, rank)] > rank[layer_of(a, rank)]] == []


def test_the_hub_dialect_manifest_and_planner_import_one_way():
    rank = {"dialect": 0, "manifest": 1, "planning": 2}
    inside = [
        (a, b) for a, b in imports() if a[:2] == b[:2] == HUB and a[2] in rank and b[2] in rank
    ]
    assert inside
    assert [(a, b) for a, b in inside if rank[b[2]] > rank[a[2]]] == []


def test_no_stored_query_is_in_code_that_the_tools_hash_leaves_out():
    paths = (path for folder in _NOT_IN_BUILDS for path in (SOURCE / folder).rglob("*.py"))
    assert [path for path in paths if "stored_query" in path.read_text(encoding="utf-8")] == []


def test_hub_is_a_leaf():
    used = {b[:2] for a, b in imports() if a[:2] == HUB and b[0] not in ("base", "webgpu")}
    assert used <= {("language", "wgsl"), HUB}


# Each of these touches the disk or starts a process for something other than a build's inputs.
NOT_INPUTS = (
    *("base/child.py", "base/process_tree.py", "base/writing.py"),
    *("building/outputs/writer.py", "inputs/project/scaffold.py", "cli/commands/capture.py"),
    *("building/runtimes/rendering.py", "editing/live/page.py"),  # our own assets
    # What to serve and to watch.
    *("editing/live/access.py", "editing/live/plan.py", "editing/live/events.py"),
    *("releases/assembly.py", "releases/reading.py", "releases/signing.py"),
    *("releases/snapshots.py", "releases/verification.py", "cli/__init__.py"),
    *("building/engines/dawn.py", "building/engines/wgpu_native.py"),  # their libraries
    "running/operators/device.py",  # the null device
    "running/cases/script_worker.py",  # a script, in the child process that runs it
)
DISK_ACCESS = re.compile(
    r"open|subprocess\.\w+|os\.(open|scandir|listdir|walk|l?stat|readlink)"
    r"|os\.path\.(l?exists|is(dir|file|link)|getsize)"
    r"|.*\.(read_text|read_bytes|is_file|is_dir|is_symlink|exists|iterdir|r?glob)"
)


def test_only_the_database_reads_inputs():
    readers = set()
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE).as_posix()
        # A capture may be gigabytes, so it is read in parts and checked by its own hashes.
        if not name.startswith(("inputs/db/", "running/capture/")) and "/assets/" not in name:
            nodes = ast.walk(ast.parse(path.read_bytes()))
            uses = (node for node in nodes if isinstance(node, ast.Attribute | ast.Name))
            if any(DISK_ACCESS.fullmatch(ast.unparse(node)) for node in uses):
                readers.add(name)
    assert readers == set(NOT_INPUTS)
