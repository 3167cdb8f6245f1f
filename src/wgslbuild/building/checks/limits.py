"""Whether each entry point fits a device: every limit that it breaks, every feature it lacks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, Severity
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.demands import (
    INVOCATIONS,
    WORKGROUP_STORAGE,
    Demand,
    binding_demands,
    stage_demands,
    workgroup_demands,
)
from wgslbuild.language.wgsl.facts import Constants, EntryFacts, PipelineFacts
from wgslbuild.language.wgsl.resources import binding_feature, no_device_allows
from wgslbuild.webgpu.device import (
    DEFAULT_LIMITS,
    DEFAULT_PROFILE,
    Device,
    Needs,
    Shortfall,
    shortfalls,
)

# What a limit counts, by the start of its name.
_UNITS = {
    WORKGROUP_STORAGE: "bytes of workgroup storage",
    INVOCATIONS: "invocations in a workgroup",
    "maxComputeWorkgroupSizeX": "invocations along x",
    "maxComputeWorkgroupSizeY": "invocations along y",
    "maxComputeWorkgroupSizeZ": "invocations along z",
    "maxStorageBuffers": "storage buffers",
    "maxUniformBuffers": "uniform buffers",
    "maxSamplers": "samplers",
    "maxSampledTextures": "sampled textures",
    "maxStorageTextures": "storage textures",
    "maxBindGroups": "bind groups",
    "maxBindingsPerBindGroup": "binding numbers",
    "maxUniformBufferBindingSize": "bytes in a uniform binding",
    "maxStorageBufferBindingSize": "bytes in a storage binding",
    "maxBufferSize": "bytes in a buffer",
    "maxImmediateSize": "bytes of immediate data",
    "maxVertexAttributes": "vertex attributes",
    "maxInterStageShaderVariables": "inter-stage variables",
    "maxColorAttachments": "colour attachments",
}
CORE_FEATURE = "core-features-and-limits"


class Excess(NamedTuple):
    """A demand above a limit, or one that is unknown, under one set of pipeline constants."""

    demand: Demand
    constants: Constants
    workgroup_size: list[int | None] | None = None


def excesses(
    entry: EntryFacts, limits: Mapping[str, int], compatibility: bool = False
) -> Iterator[Excess]:
    for demand in (*binding_demands(entry, limits), *stage_demands(entry, limits, compatibility)):
        yield Excess(demand, {})
    for pipeline in entry["pipelines"]:
        for demand in workgroup_demands(pipeline, limits):
            yield Excess(demand, pipeline["constants"], pipeline["workgroupSize"])
    if not entry["pipelines"]:
        for demand in workgroup_demands(entry, limits):
            yield Excess(demand, {}, entry["workgroupSize"])


def lacking_features(entry: EntryFacts, profile: Device) -> Iterator[Shortfall]:
    language = frozenset(entry["requiredLanguageFeatures"])
    features = frozenset(entry["requiredFeatures"])
    if profile.compatibility and "coreOnly" in entry:
        features |= {CORE_FEATURE}
    return shortfalls(Needs(features, {}, language), profile)


def fits_the_defaults(entry: EntryFacts) -> bool:
    """A fast path: reflection found every need to be known and within the default limits."""
    figures = [entry.get("immediateBytes", 0)]
    for binding in entry["bindings"]:
        figures += binding["group"], binding["binding"], binding.get("minSize", 0)
    for value in (*entry.get("inputs", ()), *entry.get("outputs", ())):
        figures.append(value.get("location", 0))
    pipelines: Sequence[PipelineFacts | EntryFacts] = entry["pipelines"]
    for pipeline in pipelines or [entry]:
        if size := pipeline["workgroupSize"]:
            figures += pipeline["workgroupBytes"], *size
    return not entry["requiredLimits"] and None not in figures


def check_limits(shader: Shader) -> Iterator[Diagnostic]:
    """Gives errors for the unit's devices. With none, it warns above what the kernel declares."""
    unit = shader.unit
    for profile in () if unit.fallbacks else unit.devices:  # `check_fallbacks` judges those
        yield from check_profile(shader, profile)
    for name, entry in () if unit.devices else shader.entry_facts():
        if not fits_the_defaults(entry):
            yield from _limits(shader, name, entry, None)
        if entry["requiredFeatures"]:
            yield from _storage_formats(shader, name, entry)
    for name, entry in shader.entry_facts():
        # For a compute entry, the compiler's pipeline finds these.
        for binding in filter(no_device_allows, entry["bindings"]) if "inputs" in entry else ():
            message = f"no WebGPU device allows '{binding['name']}' ({binding['wgslType']})"
            hint = "use another format or access mode"
            yield shader.diagnostic(
                "warning", "feature", message, binding["line"], entry=name, hint=hint
            )


def check_profile(shader: Shader, profile: Device) -> Iterator[Diagnostic]:
    for name, entry in shader.entry_facts():
        yield from _limits(shader, name, entry, profile)
        yield from _features(shader, name, entry, profile)


def _or_a_fallback(shader: Shader) -> str:
    if shader.unit.origin == "variant":
        return 'or set fit = "any" for the kernel if another of its variants serves this device'
    return "or give this device another variant"


def _limits(
    shader: Shader, name: str, entry: EntryFacts, profile: Device | None
) -> Iterator[Diagnostic]:
    limits = (profile or shader.unit.requires or DEFAULT_PROFILE).limits
    breaches: dict[str, list[Excess]] = {}
    unknown: dict[str, None] = {}
    for excess in excesses(entry, limits, bool(profile and profile.compatibility)):
        limit = excess.demand.limit
        if excess.demand.amount > limits[limit]:
            breaches.setdefault(limit, []).append(excess)
        elif not _lacks_a_value(entry, excess.constants):
            unknown[limit] = None

    for limit, over in breaches.items():
        worst, *others = sorted(over, key=lambda excess: -excess.demand.amount)
        if profile:
            offer = f"the profile '{profile.name}' offers"
            hint = f"use less, {_or_a_fallback(shader)}"
        else:
            declared = limits[limit] != DEFAULT_LIMITS[limit]
            offer = "the kernel declares" if declared else "WebGPU's default is"
            hint = f"use less, or {_declare(shader, f'limits.{limit} = {worst.demand.amount}')}"
        parts = worst.demand.parts
        at = (parts[0]["line"], None) if len(parts) == 1 else (entry["line"], entry["column"])
        needs = dict.fromkeys(map(_need, (worst, *others)))
        notes = [f"it also needs {need}" for need in list(needs)[1:]]
        if len(parts) > 1:
            notes.insert(0, _places(shader, (part["line"] for part in parts)))
        yield shader.diagnostic(
            "error" if profile else "warning",
            "limit",
            f"'{name}' needs {_need(worst)}; {offer} {limits[limit]} ({limit})",
            *at,
            entry=name,
            hint=hint,
            notes=tuple(notes),
        )
    if unchecked := [limit for limit in unknown if limit not in breaches]:
        severity: Severity = "warning" if profile else "note"
        yield shader.diagnostic(
            severity,
            "limit",
            f"'{name}' was not checked against {', '.join(unchecked)}: a size or number is unknown",
            entry["line"],
            entry["column"],
            entry=name,
            hint="`wgslbuild reflect` prints null for what it could not evaluate",
        )


def _lacks_a_value(entry: EntryFacts, constants: Constants) -> bool:
    """The `override` warning then says that the pipeline is not checked."""
    return any(
        override["required"] and not {override["name"], str(override.get("id"))} & constants.keys()
        for override in entry["overrides"]
    )


def _need(excess: Excess) -> str:
    limit, amount, parts, exact = excess.demand
    unit = next(unit for start, unit in _UNITS.items() if limit.startswith(start))
    if limit.startswith("maxSampl") and not parts:
        unit = "pairs of a texture and a sampler"
    need = f"{'' if exact else 'at least '}{amount} {unit}"
    if limit == INVOCATIONS:
        need += f" ({' x '.join(str(length or '?') for length in excess.workgroup_size or ())})"
    elif parts:
        need += f" ({(' + ' if limit == WORKGROUP_STORAGE else ', ').join(map(_part, parts))})"
    settings = (f"{key} = {json.dumps(value)}" for key, value in excess.constants.items())
    return f"{need} with {', '.join(settings)}" if excess.constants else need


def _part(part: Mapping[str, Any]) -> str:
    if "location" in part:
        return f"{part['name']} at location {part['location']}"
    return f"{part['name']} {part['bytes'] or '?'}" if "bytes" in part else str(part["name"])


def _places(shader: Shader, lines: Iterable[int]) -> str:
    by_file: dict[str, dict[str, None]] = {}
    for line in sorted(lines):
        place = shader.span(line)
        by_file.setdefault(place.file, {})[str(place.line)] = None
    return "declared at " + "; ".join(f"{file}:{', '.join(at)}" for file, at in by_file.items())


def _declare(shader: Shader, need: str) -> str:
    table = f"[kernel.{shader.unit.group}]" if shader.unit.group else "a [kernel.NAME] table"
    return f"declare the need in {table}: requires.{need}"


def _storage_formats(shader: Shader, name: str, entry: EntryFacts) -> Iterator[Diagnostic]:
    """Reports storage formats that need a feature.

    Unlike with an `enable`, nothing in the WGSL shows that.
    """
    declared = (shader.unit.requires or DEFAULT_PROFILE).features
    for binding in entry["bindings"]:
        if (
            (feature := binding_feature(binding))
            and feature not in declared
            and not no_device_allows(binding)
        ):
            declare = _declare(shader, f'features = ["{feature}"]')
            yield shader.diagnostic(
                "warning",
                "feature",
                f"'{name}' needs the optional feature '{feature}' for '{binding['name']}' "
                f"({binding['wgslType']})",
                binding["line"],
                entry=name,
                hint=f"use another format or access mode, or {declare}",
            )


def _core_uses(
    shader: Shader, name: str, entry: EntryFacts, profile: Device
) -> Iterator[Diagnostic]:
    for use in entry["coreOnly"]:
        yield shader.diagnostic(
            "error",
            "feature",
            f"'{name}' uses {use['what']}, which the profile '{profile.name}' refuses: "
            "it is in compatibility mode",
            use["line"],
            entry=name,
            hint=f"{use['instead']}, {_or_a_fallback(shader)}",
        )


def _features(
    shader: Shader, name: str, entry: EntryFacts, profile: Device
) -> Iterator[Diagnostic]:
    needed_at = shader.facts["featureLines"] if shader.facts else {}
    for kind, feature, _ in lacking_features(entry, profile):
        if feature == CORE_FEATURE:
            yield from _core_uses(shader, name, entry, profile)
            continue
        lines = [needed_at[feature]] if feature in needed_at else []
        lines += [used["line"] for used in entry["bindings"] if binding_feature(used) == feature]
        yield shader.diagnostic(
            "error",
            "feature",
            f"'{name}' needs the {kind} '{feature}', which the profile '{profile.name}' lacks",
            lines[0],
            entry=name,
            hint=f"do without it, {_or_a_fallback(shader)}",
        )
