"""Where a hand-kept registry disagrees with the shaders that it describes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.building.checks.uniform_fields import field_faults, shared_names
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.inputs.project.registry import Registry, RegistryVariant
from wgslbuild.language.wgsl.facts import Binding, EntryFacts, ModuleFacts, StructFacts


class _Drift(NamedTuple):
    code: str
    path: JsonPath
    message: str
    hint: str


def variant_drift(
    registry: Registry, variant: RegistryVariant, module: ModuleFacts
) -> list[Diagnostic]:
    entry = module["entries"].get(variant.entry)
    if entry is None:
        return []
    return [
        Diagnostic(
            "warning",
            code,
            f"{variant.id}: {message}",
            registry.file,
            *registry.place(path),
            kernel=kernel_name(variant.wgsl),
            entry=variant.entry,
            variant=variant.id,
            hint=hint,
        )
        for code, path, message, hint in (
            *_bindings(variant, entry),
            *_uniforms(variant, entry, module["structs"]),
            *_workgroup(variant, entry),
            *_features(variant, entry),
        )
    ]


def _slot(binding: Binding) -> str:
    group = f" of group {binding['group']}" if binding["group"] else ""
    return f"binding {binding['binding']}{group} ('{binding['name']}')"


def _bindings(variant: RegistryVariant, entry: EntryFacts) -> Iterator[_Drift]:
    if variant.bindings is None:
        return
    listed = {(binding.group, binding.index): binding for binding in variant.bindings}
    for used in entry["bindings"]:
        group, index, kind = used["group"], used["binding"], used["type"]
        if group is None or index is None or kind == "unknown":
            continue
        stated = listed.get((group, index))
        if stated is None:
            yield _Drift(
                "binding-missing",
                variant.path,
                f"the shader uses {_slot(used)} as {kind}, and the registry does not list it",
                "add it to the variant's bindingsOverride",
            )
        elif stated.type != kind:
            yield _Drift(
                "binding-type",
                (*stated.path, "type"),
                f"{_slot(used)} is {stated.type} in the registry and {kind} in the shader",
                "correct the type; if other variants share the binding, use bindingsOverride",
            )


def uniform_block(
    variant: RegistryVariant, entry: EntryFacts, structs: Mapping[str, StructFacts]
) -> Binding | None:
    """The binding that a variant's uniforms describe. The registry does not say which it is."""
    blocks = [binding for binding in entry["bindings"] if binding["type"] == "uniform"]
    if len(blocks) < 2:
        return blocks[0] if blocks else None
    fields = variant.uniforms.fields if variant.uniforms else []
    return max(blocks, key=lambda block: shared_names(fields, block.get("shape"), structs))


def _uniforms(
    variant: RegistryVariant, entry: EntryFacts, structs: Mapping[str, StructFacts]
) -> Iterator[_Drift]:
    stated = variant.uniforms
    block = uniform_block(variant, entry, structs)
    if stated is None or block is None:
        return
    needed = block.get("minSize")
    if stated.size is not None and needed is not None and stated.size < needed:
        yield _Drift(
            "uniform-size",
            (*stated.path, "size"),
            f"the uniform block is {stated.size} bytes in the registry, "
            f"and the shader's '{block['wgslType']}' needs {needed}",
            "raise the size; if other variants share the block, use uniformsOverride",
        )
    for field, message in field_faults(stated.fields, block, structs):
        hint = "correct the field; if other variants share the block, use uniformsOverride"
        yield _Drift("uniform-field", field.path, message, hint)


def _workgroup(variant: RegistryVariant, entry: EntryFacts) -> Iterator[_Drift]:
    own = [
        pipeline for pipeline in entry["pipelines"] if pipeline["constants"] == variant.constants
    ]
    # A variant that sets no constants may run with any set that the config lists.
    sizes = [pipeline["workgroupSize"] for pipeline in own or entry["pipelines"]] or [
        entry["workgroupSize"]
    ]
    stated = variant.workgroup
    if stated and all(size and _differ(stated, size) for size in sizes):
        real_size = ", ".join(str(length or "unknown") for length in sizes[0] or ())
        yield _Drift(
            "workgroup-size",
            (*variant.path, "workgroup"),
            f"the workgroup is {stated} in the registry and [{real_size}] in the shader",
            "correct 'workgroup', or set the shader's size through 'wgslOverrides'",
        )


def _differ(stated: list[int], size: list[int | None]) -> bool:
    return any(real not in (None, length) for length, real in zip(stated, size, strict=True))


def _features(variant: RegistryVariant, entry: EntryFacts) -> Iterator[_Drift]:
    for feature in entry["requiredFeatures"]:
        if feature not in variant.features:
            yield _Drift(
                "feature-undeclared",
                (*variant.path, "requires"),
                f"the shader needs the feature '{feature}', and the registry requires "
                + (", ".join(f"'{name}'" for name in variant.requires) or "none"),
                f"add \"{feature}\" to 'requires'",
            )
