"""Reflecting a module's text. The text may be invalid, since validation is left to Dawn."""

from collections.abc import Mapping, Sequence

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.demands import (
    SAMPLERS,
    binding_demands,
    required_limits,
    stage_demands,
    workgroup_demands,
)
from wgslbuild.language.wgsl.facts import (
    Binding,
    Constants,
    EntryFacts,
    ModuleFacts,
    Override,
    PipelineFacts,
    Stage,
    StructFacts,
    WorkgroupVariable,
)
from wgslbuild.language.wgsl.features import Features, module_features
from wgslbuild.language.wgsl.hazards import find_hazards
from wgslbuild.language.wgsl.layout import Type, round_up
from wgslbuild.language.wgsl.module import Module
from wgslbuild.language.wgsl.naga_layout import mislaid_structs
from wgslbuild.language.wgsl.resources import Usage, binding_feature, handle_binding
from wgslbuild.language.wgsl.scope import Scope
from wgslbuild.language.wgsl.typed import Typed
from wgslbuild.language.wgsl.values import Numeric, as_json
from wgslbuild.webgpu.device import DEFAULT_LIMITS


def reflect_module(text: str, constant_sets: Mapping[str, Sequence[Constants]]) -> ModuleFacts:
    """Raises `ReflectionError`, and nothing else, on text that it cannot read.

    `constant_sets` lists pipeline constants by entry point, and under `*` for those not named.
    Parts of the result are shared with each other and with other results: do not change them.
    """
    module = Module(text)
    scope = Scope(module, {})
    structs = []
    overrides = {}
    entries = {}
    for name, node in module.nodes.items():
        if isinstance(node, tree.Struct):
            structs.append(node)
        elif isinstance(node, tree.Variable) and node.keyword == "override":
            overrides[name] = _override(scope, node)
    features = module_features(module)
    reached = {}
    for name, node in module.nodes.items():
        if stage := module.declarations[name].stage:
            sets = constant_sets.get(name, constant_sets.get("*", ()))
            reached[name] = module.reach(name)
            entries[name] = _entry(scope, node, stage, reached[name], overrides, features, sets)
    facts: ModuleFacts = {
        "structs": {struct.name.text: _struct(scope.declared(struct).type) for struct in structs},
        "overrides": list(overrides.values()),
        "featureLines": features.device | features.language,
        "entries": entries,
    }
    if mislaid := mislaid_structs(scope, structs):
        facts["mislaid"] = mislaid
    if hazards := find_hazards(scope, reached):
        facts["hazards"] = hazards
    return facts


def _struct(type_: Type) -> StructFacts:
    return {
        "size": type_.size,
        "align": type_.align,
        "members": [
            {
                "name": name,
                "offset": offset,
                "size": size,
                "type": str(member_type),
                "shape": member_type.shape,
            }
            for name, member_type, offset, size in type_.members
        ],
    }


def _override(scope: Scope, node: tree.Variable) -> Override:
    shared = scope.shared(node)
    if shared and shared.override:
        return {**shared.override, "line": scope.module.line(node)}
    declared = scope.declared(node)
    override: Override = {
        "name": node.name.text,
        "type": declared.type.scalar,
        "required": node.initialiser is None,
        "default": as_json(declared.value) if isinstance(declared.value, Numeric) else None,
        "line": scope.module.line(node),
    }
    if (number := scope.attribute(node, "id")) is not None:
        override["id"] = number
    if shared:
        shared.override = override.copy()
    return override


def _entry(
    scope: Scope,
    function: tree.Named,
    stage: Stage,
    reached: list[str],
    overrides: Mapping[str, Override],
    features: Features,
    constant_sets: Sequence[Constants],
) -> EntryFacts:
    module = scope.module
    variables: dict[str, list[tree.Named]] = {"workgroup": [], "immediate": [], "private": []}
    resources = []
    for name in reached:
        node = module.nodes[name]
        if isinstance(node, tree.Variable) and node.keyword == "var":
            declared = scope.declared(node)
            if declared.reference and declared.reference.space in variables:
                variables[declared.reference.space].append(node)
            else:
                resources.append((node, declared))
    usage = _usage(scope, function.name.text, resources)
    bindings = _bindings(scope, resources, usage)
    for_formats = [binding_feature(binding) for binding in bindings if "layout" in binding]

    defaults = _pipeline(scope, function, variables["workgroup"])
    entry: EntryFacts = {
        "stage": stage,
        "line": module.line(function),
        "column": module.column(function),
        "workgroupSize": defaults["workgroupSize"],
        "workgroupBytes": defaults["workgroupBytes"],
        "workgroupVariables": defaults["workgroupVariables"],
        "bindings": bindings,
        "overrides": [overrides[name] for name in reached if name in overrides],
        "requiredFeatures": sorted({*features.device, *filter(None, for_formats)}),
        "requiredLanguageFeatures": sorted(features.language),
        "requiredLimits": {},
        "pipelines": [],
        "semanticDigest": module.semantic_digest(reached),
    }
    for immediate in variables["immediate"]:
        entry["immediateBytes"] = round_up(4, scope.declared(immediate).type.size)
    if stage != "compute" and isinstance(function, tree.Function):
        from wgslbuild.language.wgsl.stages import stage_inputs, stage_outputs

        entry["inputs"] = stage_inputs(scope, function)
        entry["outputs"] = stage_outputs(scope, function)
    if stage != "compute" or for_formats:
        from wgslbuild.language.wgsl.compatibility import core_uses, texture_sampler_pairs

        if uses := core_uses(scope, entry, reached, usage):
            entry["coreOnly"] = uses
        if (pairs := texture_sampler_pairs(entry, usage)) > DEFAULT_LIMITS[SAMPLERS]:
            entry["textureSamplerPairs"] = pairs

    shared = list(binding_demands(entry, DEFAULT_LIMITS))
    shared += stage_demands(entry, DEFAULT_LIMITS) if stage != "compute" else ()
    demands = shared + ([] if constant_sets else workgroup_demands(defaults, DEFAULT_LIMITS))
    for constants in constant_sets:
        pipeline = defaults.copy()
        if constants:
            pipeline = _pipeline(Scope(module, constants), function, variables["workgroup"])
        own = workgroup_demands(pipeline, DEFAULT_LIMITS)
        pipeline["constants"] = dict(constants)
        pipeline["requiredLimits"] = required_limits(shared + own)
        entry["pipelines"].append(pipeline)
        demands += own
    entry["requiredLimits"] = required_limits(demands)
    return entry


def _usage(scope: Scope, entry: str, resources: Sequence[tuple[tree.Variable, Typed]]) -> Usage:
    """Finds how an entry uses its resources. That is slow, and matters only with some types."""
    telling = ("sampler", "buffer", "texture_depth")
    opaque = [typed.type.name for _, typed in resources if typed.type.kind == "opaque"]
    if not (opaque and any(name.startswith(telling) for name in opaque)):
        return Usage.none()
    from wgslbuild.language.wgsl.usage import resource_usage

    return resource_usage(scope.program, entry)


def _bindings(
    scope: Scope, resources: Sequence[tuple[tree.Variable, Typed]], usage: Usage
) -> list[Binding]:
    bindings = []
    for variable, declared in resources:
        shared = scope.shared(variable)
        if shared and shared.binding:
            bindings.append(shared.binding.copy())
            bindings[-1]["line"] = scope.module.line(variable)
        elif variable.attribute("binding") and declared.reference:
            bindings.append(_binding(scope, variable, *declared.reference, usage))
            # The layout of an opaque type depends on how the entry uses it.
            if shared and declared.type.kind != "opaque":
                shared.binding = bindings[-1].copy()
    return sorted(bindings, key=lambda binding: (binding["group"] or 0, binding["binding"] or 0))


def _binding(
    scope: Scope, variable: tree.Variable, space: str, access: str, usage: Usage
) -> Binding:
    name, type_ = variable.name.text, scope.declared(variable).type
    binding: Binding = {
        "group": scope.attribute(variable, "group"),
        "binding": scope.attribute(variable, "binding"),
        "name": name,
        "type": space,
        "wgslType": str(type_),
        "line": scope.module.line(variable),
    }
    if space in ("uniform", "storage"):
        if space == "storage" and access == "read":
            binding["type"] = "read-only-storage"
        binding["shape"] = type_.shape
        binding["minSize"] = type_.size
        if str(type_) == "buffer":
            binding["minSize"] = usage.view_sizes.get(name, 0)
    else:
        is_sampler = type_.name == "sampler"
        filters = name not in usage.non_filtering if is_sampler else name in usage.sampled
        binding["type"], layout = handle_binding(type_, filters)
        if layout:
            binding["layout"] = layout
    return binding


def _pipeline(scope: Scope, function: tree.Named, workgroup: Sequence[tree.Named]) -> PipelineFacts:
    variables: list[WorkgroupVariable] = [
        {
            "name": variable.name.text,
            "bytes": round_up(16, scope.declared(variable).type.size),
            "line": scope.module.line(variable),
        }
        for variable in workgroup
    ]
    sizes = [variable["bytes"] for variable in variables]
    size: list[int | None] | None = None
    if function.attribute("compute"):
        attribute = function.attribute("workgroup_size")
        given = [scope.integer(axis, 1) for axis in attribute.arguments] if attribute else []
        size = [*given, 1, 1][:3] if given else [None] * 3
    return {
        "constants": {},
        "workgroupSize": size,
        "workgroupBytes": None if None in sizes else sum(filter(None, sizes)),
        "workgroupVariables": variables,
        "requiredLimits": {},
    }
