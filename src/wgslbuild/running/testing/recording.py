"""Writes a reference's results into `test.json`, so that the cases carry their expected values."""

import math
from collections.abc import Sequence
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.request import RefusedRequest, first_reasons
from wgslbuild.packages.package import Package
from wgslbuild.running.eligibility import check_sides, plan_anywhere
from wgslbuild.running.generators import is_guessed, to_values
from wgslbuild.running.protocol import Skip
from wgslbuild.running.references import NoReference
from wgslbuild.running.references.library import References
from wgslbuild.running.tensors import Array
from wgslbuild.running.testing.case_data import CaseData

MAX_RECORDED_ELEMENTS = 65_536
MAX_INPUT_ELEMENTS = 2**28


def record(
    package: Package,
    cases: Sequence[HubCase],
    document: Any,
    references: References,
    overwrite: bool,
) -> tuple[int, list[Diagnostic]]:
    """Changes `document`. Gives how many of its cases were recorded, and why others were not."""
    recorded, diagnostics = 0, []
    for case in cases:
        if case.skip is not None:
            continue
        try:
            entry = document["cases"][case.index]
            recorded += _record_case(package, case, entry, references, overwrite)
        except (Skip, NoReference, InputError) as trouble:
            place = trouble.diagnostics[0] if isinstance(trouble, InputError) else None
            reasons = first_reasons(trouble.rejected) if isinstance(trouble, RefusedRequest) else []
            diagnostics.append(
                Diagnostic(
                    "error" if place else "warning",
                    "test" if place else "skipped",
                    f"case '{case.name}' was not recorded: {trouble}",
                    place.file if place and place.file else package.tests.file,
                    place.line if place and place.file else case.line,
                    kernel=package.name,
                    notes=tuple(reasons),
                )
            )
    return recorded, diagnostics


def _record_case(
    package: Package, case: HubCase, entry: dict[str, Any], references: References, overwrite: bool
) -> bool:
    ports = package.manifest.outputs
    wanted = [name for name, tensor in case.outputs.items() if overwrite or tensor.data is None]
    unlisted = [n for n, port in ports.items() if not port.optional and n not in case.outputs]
    if not wanted and not unlisted:
        return False
    if not all(tensor.supported for tensor in case.inputs.values()):
        raise Skip("an input's data is of an unsupported kind")
    # Expected values mean nothing to another runner unless it makes the same inputs.
    guessed = [name for name, tensor in case.inputs.items() if is_guessed(tensor)]
    if guessed and package.published:
        wanted = list(case.outputs)
    check_sides(package, case)
    plan = plan_anywhere(package, case.request)
    written = (plan.tensors[name] for name in (*wanted, *unlisted, *guessed))
    if any(math.prod(tensor.shape) > MAX_RECORDED_ELEMENTS for tensor in written):
        raise Skip(f"a tensor has more than {MAX_RECORDED_ELEMENTS:,} elements")
    if any(math.prod(tensor.shape) > MAX_INPUT_ELEMENTS for tensor in case.inputs.values()):
        raise Skip(f"an input has more than {MAX_INPUT_ELEMENTS:,} elements")

    data = CaseData(package, case, plan, references)
    results = data.from_reference()
    for name in guessed:
        _set_values(entry["inputs"][name], data.inputs[name])
    for name in unlisted:
        inferred = {"dtype": plan.tensors[name].storage, "shape": list(plan.tensors[name].shape)}
        entry.setdefault("outputs", {})[name] = inferred
    for name in (*wanted, *unlisted):
        output = entry["outputs"][name]
        _set_values(output, results[name].astype(output["dtype"]))
    return True


def _set_values(tensor: dict[str, Any], array: Array) -> None:
    tensor["data"] = {"kind": "values", "values": to_values(array)}
