"""A small package to test the runner with: y = x * times, in one pass or by repeated addition."""

import json

OP = "demo.Times"
FOLDER = f"kernels/{OP}"

REFERENCE = "def reference(inputs, attrs):\n    return {'y': inputs['x'] * attrs['times']}\n"
NAMES_REFERENCE = f'[references]\n"{OP}" = "reference.py"\n'

# Debian 12's lavapipe ends an invocation's loops after 65535 rounds, so it also takes many of them.
ENDLESS = "loop { if x[0] == 12345.0 { break; } y[0] += 1.0; }"


def shader(statement):
    """`statement` is on line 6."""
    return (
        "{{ env.wgsl.resourceDeclarations }}\n"
        "@compute @workgroup_size({{ tunables.WG }})\n"
        "fn main(@builtin(global_invocation_id) id: vec3<u32>) {\n"
        "  let i = id.x;\n"
        "  if i >= {{ numel(shapes.x) }}u {{ '&& false' if attrs.everyone }} { return; }\n"
        f"  {statement}\n"
        "}\n"
    )


def tensor(values=None, shape=None, dtype="float32", **more):
    data = {} if values is None else {"data": {"kind": "values", "values": values}}
    return {"dtype": dtype, "shape": [len(values)] if shape is None else shape, **data, **more}


def case(name="three", x=(1.0, 2.0, 3.0), times=3, expected=True, **more):
    y = tensor([each * times for each in x]) if expected else tensor(shape=[len(x)])
    return {
        "name": name,
        "attrs": {"times": times},
        "inputs": {"x": tensor(list(x))},
        "outputs": {"y": y},
        **more,
    }


def bench_case(name="small", count=4096, times=3, **more):
    return {
        "name": name,
        "attrs": {"times": times},
        "vars": {"count": count},
        "inputs": {"x": tensor(shape=[count], dist="normal", seed=1, scale=1)},
        "outputs": {"y": tensor(shape=[count])},
        "bench": {
            "metrics": [
                {"type": "bandwidth", "value": "args.count * 8"},
                {"type": "gflops", "value": "numel(shapes.x)"},
            ]
        },
        **more,
    }


def _pass(name, *bindings):
    dispatch = {"x": "65535 if attrs.everyone else ceilDiv(numel(shapes.x), tunables.WG)"}
    return {"id": name, "shader": f"{name}.wgsl.jinja", "bindings": bindings, "dispatch": dispatch}


def manifest():
    step = {"name": "params", "struct": [{"name": "step", "type": "u32", "value": "repeat.t"}]}
    add = _pass("add", "x", "total", step)
    return {
        "domain": "demo",
        "name": "Times",
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": {"dtype": "float32", "shape": "shapes.x"}},
        "attributes": {"times": {"default": 2}, "everyone": {"default": False}},
        "tunables": {"WG": {"default": 64}},
        "variants": [
            {"id": "direct", "priority": 1, "passes": [_pass("direct", "x", "y")]},
            {
                "id": "repeated",
                "intermediates": [
                    {"id": "total", "dtype": "float32", "shape": "shapes.x", "zeroInit": True}
                ],
                "passes": [
                    {"repeat": {"count": "attrs.times", "index": "t"}, "passes": [add]},
                    _pass("copy", "total", "y"),
                ],
            },
        ],
    }


def write_package(workspace, cases=None, benches=None, edit=None, folder=FOLDER, **statements):
    """`edit` changes the manifest in place. `statements` replace those of the templates."""
    described = manifest()
    if edit:
        edit(described)
    statements = {
        "direct": "y[i] = x[i] * {{ attrs.times }}.0;",
        # Right only if each round gets its own uniform, and they run in order.
        "add": "total[i] += x[i] * f32(total[i] == x[i] * f32(params.step));",
        "copy": "y[i] = total[i];",
    } | statements
    for name, statement in statements.items():
        workspace.write(f"{folder}/{name}.wgsl.jinja", shader(statement))
    documents = {
        "manifest": described,
        "test": {"cases": [case()] if cases is None else cases},
        "bench": benches or {"cases": [bench_case()]},
    }
    for name, document in documents.items():
        workspace.write(f"{folder}/{name}.json", json.dumps(document, indent=2))


def statuses(result):
    """Each result's status, by case and variant."""
    return {(each["case"], each["variant"]): each["status"] for each in result.report["results"]}
