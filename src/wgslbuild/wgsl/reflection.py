"""From a module's text to its facts. Validity is left to Dawn, so any text may arrive here."""

from collections.abc import Mapping, Sequence

from wgslbuild.base.webgpu import DEFAULT_LIMITS
from wgslbuild.wgsl.declarations import Declaration
from wgslbuild.wgsl.demands import binding_demands, required_limits, workgroup_demands
from wgslbuild.wgsl.errors import DeclarationFault
from wgslbuild.wgsl.facts import (
    Binding,
    Constants,
    EntryFacts,
    ModuleFacts,
    Override,
    Pipeline,
    Stage,
    Struct,
    WorkgroupVariable,
)
from wgslbuild.wgsl.layout import Type, round_up, spelling
from wgslbuild.wgsl.module import Module
from wgslbuild.wgsl.naga_layout import mislaid_structs
from wgslbuild.wgsl.resources import handle_binding, required_features
from wgslbuild.wgsl.scope import Scope
from wgslbuild.wgsl.values import Numeric, as_json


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
    try:
        for name, found in module.declarations.items():
            if found.kind == "struct":
                structs.append(found)
            elif found.kind == "override":
                overrides[name] = _override(scope, found)
        for name, found in module.declarations.items():
            if found.stage:
                sets = constant_sets.get(name, constant_sets.get("*", ()))
                entries[name] = _entry(scope, found, found.stage, overrides, sets)
    except DeclarationFault as fault:
        raise module.error(name, str(fault)) from None
    facts: ModuleFacts = {
        "structs": {struct.name: _struct(scope.type_of(struct.name)) for struct in structs},
        "overrides": list(overrides.values()),
        "enables": module.enables,
        "entries": entries,
    }
    if mislaid := mislaid_structs(scope, structs):
        facts["mislaid"] = mislaid
    return facts


def _struct(type_: Type) -> Struct:
    return {
        "size": type_.size,
        "align": type_.align,
        "members": [
            {
                "name": name,
                "offset": offset,
                "size": size,
                "type": spelling(member_type),
                "shape": member_type.shape,
            }
            for name, member_type, offset, size in type_.members
        ],
    }


def _override(scope: Scope, declaration: Declaration) -> Override:
    value = scope.meaning(declaration.name)
    override: Override = {
        "name": declaration.name,
        "type": value.scalar if value else scope.override_scalar(declaration),
        "required": declaration.initialiser is None,
        "default": as_json(value) if isinstance(value, Numeric) else None,
        "line": scope.module.line(declaration.name),
    }
    if (number := scope.attribute(declaration.attributes, "id")) is not None:
        override["id"] = number
    return override


def _entry(
    scope: Scope,
    function: Declaration,
    stage: Stage,
    overrides: Mapping[str, Override],
    constant_sets: Sequence[Constants],
) -> EntryFacts:
    module = scope.module
    reached = module.reach(function.name)
    variables: dict[str, list[Declaration]] = {"workgroup": [], "immediate": [], "private": []}
    resources = []
    for found in reached:
        if found.kind == "var":
            space, access = _qualifiers(scope, found)
            if space in variables:
                variables[space].append(found)
            else:
                resources.append((found, space, access))
    bindings = _bindings(scope, resources)

    defaults = _pipeline(scope, function, variables["workgroup"])
    entry: EntryFacts = {
        "stage": stage,
        "line": module.line(function.name),
        "column": module.column(function.name),
        "workgroupSize": defaults["workgroupSize"],
        "workgroupBytes": defaults["workgroupBytes"],
        "workgroupVariables": defaults["workgroupVariables"],
        "bindings": bindings,
        "overrides": [overrides[found.name] for found in reached if found.kind == "override"],
        "requiredFeatures": required_features(module.enables, bindings),
        "requiredLimits": {},
        "pipelines": [],
        "semanticDigest": module.semantic_digest(reached),
    }
    for immediate in variables["immediate"]:
        entry["immediateBytes"] = round_up(4, scope.type_of(immediate.name).size)

    shared = list(binding_demands(entry, DEFAULT_LIMITS))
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


def _qualifiers(scope: Scope, variable: Declaration) -> tuple[str, str]:
    """The address space and the access mode."""
    words = [scope.evaluate(qualifier) for qualifier in variable.qualifiers]
    names = [word.name for word in words if isinstance(word, Type)]
    return names[0] if names else "handle", names[1] if names[1:] else "read"


def _bindings(scope: Scope, resources: Sequence[tuple[Declaration, str, str]]) -> list[Binding]:
    types = [scope.type_of(variable.name) for variable, _, _ in resources]
    filtered = any(type_.name == "sampler" and type_.kind == "opaque" for type_ in types)
    bindings = []
    for (variable, space, access), type_ in zip(resources, types, strict=True):
        if "binding" not in variable.attributes:
            continue
        binding: Binding = {
            "group": scope.attribute(variable.attributes, "group"),
            "binding": scope.attribute(variable.attributes, "binding"),
            "name": variable.name,
            "type": space,
            "wgslType": spelling(type_),
            "line": scope.module.line(variable.name),
        }
        if space in ("uniform", "storage"):
            if space == "storage" and access == "read":
                binding["type"] = "read-only-storage"
            binding["shape"] = type_.shape
            binding["minSize"] = type_.size
        else:
            binding["type"], layout = handle_binding(type_, filtered)
            if layout:
                binding["layout"] = layout
        bindings.append(binding)
    return sorted(bindings, key=lambda found: (found["group"] or 0, found["binding"] or 0))


def _pipeline(scope: Scope, function: Declaration, workgroup: Sequence[Declaration]) -> Pipeline:
    variables: list[WorkgroupVariable] = [
        {
            "name": variable.name,
            "bytes": round_up(16, scope.type_of(variable.name).size),
            "line": scope.module.line(variable.name),
        }
        for variable in workgroup
    ]
    sizes = [variable["bytes"] for variable in variables]
    size: list[int | None] | None = None
    if function.stage == "compute":
        given = [scope.integer(axis, 1) for axis in function.attributes.get("workgroup_size", ())]
        size = [*given, 1, 1][:3] if given else [None] * 3
    return {
        "constants": {},
        "workgroupSize": size,
        "workgroupBytes": None if None in sizes else sum(filter(None, sizes)),
        "workgroupVariables": variables,
        "requiredLimits": {},
    }
