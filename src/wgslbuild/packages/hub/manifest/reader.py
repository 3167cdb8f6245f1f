"""Reading a manifest's JSON into its model, and reporting every error in it."""

from collections.abc import Collection
from typing import Any, NamedTuple

from wgslbuild.base.cursor import IDENTIFIER, STABLE_ID, is_number
from wgslbuild.base.diagnostics import suggest
from wgslbuild.base.document import JsonDocument
from wgslbuild.packages.hub.dtypes import DTYPES
from wgslbuild.packages.hub.manifest import contract
from wgslbuild.packages.hub.manifest.bindings import BindingReader, Intermediates
from wgslbuild.packages.hub.manifest.cursor import (
    FORBIDDEN_KEYS,
    Cursor,
    report_repeats,
    without_comments,
)
from wgslbuild.packages.hub.manifest.families import expand_families
from wgslbuild.packages.hub.manifest.model import (
    MANIFEST_SPEC,
    Formula,
    Intermediate,
    Manifest,
    OperatorVariant,
)
from wgslbuild.packages.hub.manifest.passes import StepReader, read_derives
from wgslbuild.packages.hub.manifest.requirements import read_requirements
from wgslbuild.webgpu.device import Needs

_MANIFEST_KEYS = (
    *("domain", "name", "sinceVersion", "conformance", "description", "$schema", "onnx"),
    *("inputs", "outputs", "args", "attributes", "attributeConstraints", "typeConstraints"),
    *("tunables", "derive", "when", "requires", "bindings", "variants"),
)
_VARIANT_KEYS = (
    *("id", "priority", "when", "demoteWhen", "supersededBy", "requires"),
    *("tunables", "derive", "intermediates", "passes", "description"),
)
_DOMAIN = r"[a-z][a-z0-9]*(?:\.[A-Za-z][A-Za-z0-9_]*)*"
_SCRATCH_DTYPES = [name for name in DTYPES if name != "int64"]


def read_manifest(document: JsonDocument, built_in_names: Collection[str]) -> Manifest:
    """No derive may take one of `built_in_names`."""
    root = Cursor.root(document)
    root = root.holding(without_comments(root))
    if type(root["inputs"].value) is list:
        root["inputs"].fault(f"is a list, as in manifests older than spec {MANIFEST_SPEC}")
        root.faults.raise_faults()
    root.is_object(_MANIFEST_KEYS, required=("name", "inputs", "outputs", "variants"))
    root["conformance"].choice(("internal-lowering", "legacy-default-domain"))

    constraints = contract.read_type_constraints(root["typeConstraints"])
    inputs, outputs = contract.read_ports(root, constraints)
    attributes, defaults = contract.read_attributes(root)
    shared = _VariantDefaults(
        root["when"].clauses(),
        read_requirements(root["requires"], Needs()),
        BindingReader(root["bindings"], inputs, outputs),
        {*inputs, *outputs},
        {*built_in_names, *constraints},
    )
    places = expand_families(root["variants"].items())
    manifest = Manifest(
        root["domain"].name(_DOMAIN, "a dotted name such as 'com.example'") or "ai.onnx",
        root["name"].name() or "",
        root["sinceVersion"].value if root["sinceVersion"] else None,
        root["description"].text(),
        inputs,
        outputs,
        contract.read_arguments(root["args"], {**inputs, **outputs}),
        attributes,
        defaults,
        constraints,
        _tunables(root["tunables"]),
        read_derives(root["derive"], shared.reserved),
        tuple(_variant(place, index, shared) for index, place in enumerate(places)),
    )
    _check_variant_ids(manifest, places)
    root.faults.raise_faults()
    return manifest


class _VariantDefaults(NamedTuple):
    """What the manifest gives to each of its variants."""

    when: tuple[Formula, ...]
    requires: Needs
    bindings: BindingReader
    ports: set[str]
    reserved: set[str]


def _tunables(at: Cursor) -> dict[str, Any]:
    defaults = {}
    for name, entry in at.entries(IDENTIFIER).items():
        entry.is_object(("default", "description"), required=["default"])
        entry["description"].text()
        value = defaults[name] = entry["default"].value
        holds = is_number(value) or type(value) in (str, bool)
        entry["default"].check(holds, "a finite number, a string or a boolean")
    return defaults


def _variant(at: Cursor, index: int, shared: _VariantDefaults) -> OperatorVariant:
    at.is_object(_VARIANT_KEYS, required=["passes"])
    at["description"].text()
    intermediates = _intermediates(at["intermediates"], shared.ports)
    return OperatorVariant(
        at["id"].name(STABLE_ID) or f"variant_{index}",
        0 if at["priority"].value is None else at["priority"].number() or 0,
        (*shared.when, *at["when"].clauses()),
        at["demoteWhen"].clauses(),
        tuple(item.text() or "" for item in at["supersededBy"].items()),
        read_requirements(at["requires"], shared.requires),
        _tunables(at["tunables"]),
        read_derives(at["derive"], shared.reserved),
        intermediates,
        StepReader(shared.bindings, intermediates, shared.reserved).read(at["passes"]),
        at.path,
    )


def _intermediates(at: Cursor, ports: set[str]) -> Intermediates:
    intermediates = {}
    for item in at.items(may_be_empty=True):
        item.is_object(required=("id", "dtype", "shape"))
        name, shape, zero_init = item["id"].name(), item["shape"], item["zeroInit"]
        if name in ports or name in intermediates:
            item["id"].fault("is already the name of a port or an intermediate")
        if shape.value == []:
            shape.fault("must not be an empty list", "write [1] for one element")
        intermediates[name or ""] = Intermediate(
            item["dtype"].choice(_SCRATCH_DTYPES) or "float32",
            shape.formula(lists=True),
            zero_init.check(zero_init.value is True, "true, or left out"),
        )
    return intermediates


def _check_variant_ids(manifest: Manifest, places: list[Cursor]) -> None:
    pairs = list(zip(manifest.variants, places, strict=True))
    report_repeats(((variant.id, at["id"]) for variant, at in pairs), "variant id")
    ranks = {variant.id: rank for rank, variant in enumerate(manifest.ranked())}
    for variant, at in pairs:
        if variant.id in FORBIDDEN_KEYS:
            problem = "becomes a forbidden key in metadata.json: every JavaScript object has it"
            at["id"].fault(problem, "give the variant another id")
        for other in filter(None, variant.superseded_by):
            if other not in ranks:
                at["supersededBy"].fault(f"names no variant: '{other}'", suggest(other, ranks))
            elif ranks[other] >= ranks[variant.id]:
                at["supersededBy"].fault(
                    f"names '{other}', which does not rank ahead of '{variant.id}'",
                    f"give '{other}' a higher priority",
                )
