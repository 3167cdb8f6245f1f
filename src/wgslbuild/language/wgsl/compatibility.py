"""What WebGPU's compatibility mode refuses in a shader.

https://www.w3.org/TR/webgpu/#core-features-and-limits
"""

import re
from collections.abc import Iterator, Sequence

from wgslbuild.base.text import line_and_column
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.facts import CoreUse, EntryFacts
from wgslbuild.language.wgsl.resources import Usage
from wgslbuild.language.wgsl.scope import Scope

_FINE_DERIVATIVES = {"dpdxFine", "dpdyFine", "fwidthFine"}


def core_uses(
    scope: Scope, entry: EntryFacts, reached: Sequence[str], usage: Usage
) -> list[CoreUse]:
    found = [*_in_bindings(entry, usage), *_between_stages(entry)]
    if entry["stage"] == "fragment":
        found += _fine_derivatives(scope, reached)
    return [{"what": what, "instead": instead, "line": line} for what, instead, line in found]


def texture_sampler_pairs(entry: EntryFacts, usage: Usage) -> int:
    """Counts pairs of a texture and a sampler, each of which OpenGL binds to a unit of its own."""
    total = 0
    for binding in entry["bindings"]:
        pairs = len(usage.samplers.get(binding["name"], ())) or 1
        total += {"texture": pairs, "external-texture": 1 + 3 * pairs}.get(binding["type"], 0)
    return total


def _in_bindings(entry: EntryFacts, usage: Usage) -> Iterator[tuple[str, str, int]]:
    plain_samplers = {b["name"] for b in entry["bindings"] if b["wgslType"] == "sampler"}
    for binding in entry["bindings"]:
        name, type_, line = binding["name"], binding["wgslType"], binding["line"]
        format_ = binding.get("layout", {}).get("storageTexture", {}).get("format", "")
        if "cube_array" in type_:
            yield f"the cube array '{name}'", "use a cube or a 2D array", line
        if format_.startswith("rg32"):
            yield f"the storage format {format_}", "use a format of one or four channels", line
        if type_.startswith("texture_depth"):
            instead = "declare it as a texture of f32"
            if name in usage.loaded:
                yield f"textureLoad on the depth texture '{name}'", instead, line
            if plain_samplers & usage.samplers.get(name, set()):
                yield (
                    f"the depth texture '{name}' with a sampler that does not compare",
                    instead,
                    line,
                )


def _between_stages(entry: EntryFacts) -> Iterator[tuple[str, str, int]]:
    inputs, outputs = entry.get("inputs", []), entry.get("outputs", [])
    for value in outputs if entry["stage"] == "vertex" else inputs:
        kind, sampling, line = value.get("interpolation"), value.get("sampling"), value["line"]
        on = f"on '{value['name']}'"
        if kind == "linear":
            yield f"linear interpolation {on}", "use perspective interpolation", line
        elif sampling == "first":
            yield f"the first vertex's value {on}", "write @interpolate(flat, either)", line
        elif sampling == "sample":
            yield f"interpolation for each sample {on}", "use 'center' or 'centroid'", line
    for value in (*inputs, *outputs):
        if value.get("builtin") in ("sample_index", "sample_mask"):
            yield f"@builtin({value['builtin']})", "do without it", value["line"]


def _fine_derivatives(scope: Scope, reached: Sequence[str]) -> Iterator[tuple[str, str, int]]:
    module = scope.module
    for function in reached:
        node = module.nodes[function]
        if isinstance(node, tree.Function) and "Fine" in module.bodies[function]:
            parameters = [parameter.name.text for parameter in node.parameters]
            code, start = module.source(function)
            used = module.scanned(function).uses(_FINE_DERIVATIVES - module.names, parameters)
            for name in sorted(used):
                call = re.search(rf"\b{name}\s*\(", code)
                line, _ = line_and_column(module.code, start + (call.start() if call else 0))
                yield name, f"use {name.removesuffix('Fine')}", line
