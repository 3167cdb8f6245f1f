"""Writes a reference's results into `test.json`, so that the cases carry their expected values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.writing import refuse_if_edited, write_atomically
from wgslbuild.packages.folder import TESTS
from wgslbuild.packages.hub.jsonlayout import format_file, parse_exactly
from wgslbuild.packages.hub.planning.request import RefusedRequest, first_reasons
from wgslbuild.packages.package import Package
from wgslbuild.running.cases.eligibility import check_sides, plan_anywhere
from wgslbuild.running.cases.generators import is_guessed, to_values
from wgslbuild.running.cases.package import PackageCase
from wgslbuild.running.cases.package_data import CaseData
from wgslbuild.running.cases.references import NoReference
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.executors.protocol import Skip
from wgslbuild.running.testing.summary import Run

MAX_RECORDED_ELEMENTS = 65_536
MAX_INPUT_ELEMENTS = 2**28


def record_package(
    package: Package, cases: Sequence[PackageCase], overwrite: bool, run: Run
) -> None:
    """The file changes only if one of its cases was recorded."""
    file, text = package.tests.file, package.tests.text
    document = parse_exactly(text)
    for case in (case for case in cases if case.contents.skip is None):
        try:
            entry = document["cases"][case.contents.index]
            run.counts["recorded"] += _record_case(case, entry, overwrite)
        except (Skip, NoReference, InputError) as trouble:
            run.diagnostics.append(_not_recorded(case, trouble))
    if document == parse_exactly(text):
        return
    data = format_file(document, file).encode()
    refuse_if_edited(package.folder / TESTS, file, text)
    write_atomically(package.folder / TESTS, data)
    run.counts["written"] += 1
    if package.published:
        message = "the file no longer matches its digest in metadata.json"
        hint = "run: wgslbuild package metadata DIR --write"
        run.diagnostics.append(Diagnostic("warning", "digest", message, file, hint=hint))


def _not_recorded(case: PackageCase, trouble: Exception) -> Diagnostic:
    message = f"case '{case.name}' was not recorded: {trouble}"
    if not isinstance(trouble, InputError):
        return case.diagnostic("warning", "skipped", message)
    cause = trouble.diagnostics[0]
    reasons = first_reasons(trouble.rejected) if isinstance(trouble, RefusedRequest) else []
    error = case.diagnostic("error", "test", message, notes=tuple(reasons) or cause.notes)
    return replace(error, file=cause.file, line=cause.line) if cause.file else error


def _record_case(source: PackageCase, entry: dict[str, Any], overwrite: bool) -> bool:
    package, case = source.package, source.contents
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

    data = CaseData(package, case, plan, source.references)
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
