"""Small packages and templates for the Hub tests."""

import copy
import json

import needs
from wgslbuild.packages.hub.dialect.budget import Budget
from wgslbuild.packages.hub.dialect.source import SourceFile, TemplateSource
from wgslbuild.packages.hub.dialect.template import Template
from wgslbuild.packages.hub.dialect.values import imported
from wgslbuild.packages.hub.planning.device import device_from_json
from wgslbuild.packages.hub.planning.request import Request, Tensor
from wgslbuild.packages.package import load_package

PLAIN_DEVICE = device_from_json({})

SHADER = """\
{{ env.wgsl.resourceDeclarations }}

@compute @workgroup_size({{ tunables.WG }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x < params.count) {
    y[id.x] = x[id.x] + x[id.x];
  }
}
"""
PASS = {
    "id": "main",
    "shader": "double.wgsl.jinja",
    "bindings": [
        "x",
        "y",
        {"name": "params", "struct": [{"name": "count", "type": "u32", "value": "size"}]},
    ],
    "dispatch": {"threads": "size", "workgroupSize": "tunables.WG"},
}
MANIFEST = {
    "domain": "com.example",
    "name": "Double",
    "inputs": {"x": {"dtype": "T"}},
    "outputs": {"y": {"dtype": "T", "shape": "shapes.x"}},
    "typeConstraints": {"T": ["float32", "float16", "int32"]},
    "tunables": {"WG": {"default": 64}},
    "derive": {"size": "numel(shapes.x)"},
    "when": ["f16Ok(dtypes.T)"],
    "variants": [{"id": "general", "passes": [PASS]}],
}


def manifest(**changes):
    return copy.deepcopy({**MANIFEST, **changes})


def variant(name="general", step=None, **keys):
    return {"id": name, "passes": [{**PASS, **(step or {})}], **keys}


def case(name="four", dtype="float32", shape=(4,), **keys):
    tensor = {"dtype": dtype, "shape": list(shape)}
    return {"name": name, "inputs": {"x": dict(tensor)}, "outputs": {"y": dict(tensor)}, **keys}


def request(dtype="float32", shape=(4,), **keys):
    return Request({"x": Tensor(dtype, shape)}, **keys)


def write_files(folder, files):
    for name, content in files.items():
        if content is None:
            continue
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2)
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_package(folder, files=None, **changes):
    defaults = {
        "manifest.json": manifest(**changes),
        "double.wgsl.jinja": SHADER,
        "test.json": {"cases": [case()]},
    }
    return write_files(folder, {**defaults, **(files or {})})


def real_package(name):
    return needs.shared(f"hub/packages/ai.onnx.{name}")


def copy_of_identity(folder):
    """A writable copy of the real Identity package's files, directly in `folder`."""
    published = real_package("Identity") / "build/webgpu"
    return write_files(folder, {file.name: file.read_bytes() for file in published.iterdir()})


def planner(folder, files=None, **changes):
    return load_package(write_package(folder, files, **changes)).planner


def rendering(text, context=None, includes=None):
    def read(name):
        return SourceFile(name, includes[name]) if name in (includes or {}) else None

    with Budget():
        scope = imported(context or {})
    return Template(TemplateSource("main.jinja", SourceFile("main.jinja", text), read)).render(
        scope
    )
