"""Findings about a capture, each with its dispatch, its labels and the host's call."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.building.checks.accepted import lines_at_fault
from wgslbuild.running.capture.checking import sampling
from wgslbuild.running.capture.checking.running import Record
from wgslbuild.running.capture.checking.simulation import ALIASED
from wgslbuild.running.capture.contents import Flow
from wgslbuild.running.capture.steps import (
    UNREADABLE,
    CallSite,
    DeviceError,
    Launch,
    Recording,
    Upload,
)
from wgslbuild.running.executors.protocol import SIMULATOR
from wgslbuild.running.testing.findings import finding_from_json, merge_findings, place_finding

_MOST_DEVICE_ERRORS = 5
_SEVERITIES = ("error", "warning", "note")


def at_call(found: Diagnostic, site: CallSite, what: str) -> Diagnostic:
    """Adds the host's call, which becomes the place of a finding that has no other."""
    for span, words in zip(site, (what, "called from here"), strict=False):
        found = found.with_related(words, span) if found.file else replace(found, **span._asdict())
    return found


def at_launch(found: Diagnostic, launch: Launch, recording: Recording) -> Diagnostic:
    kernel, counts = launch.kernel, launch.workgroups
    size = " x ".join(map(str, counts)) + " workgroups" if isinstance(counts, tuple) else "indirect"
    parts = [f"dispatch {launch.number} ({size})", launch.labels]
    for variable, bound in zip(kernel.variables, launch.bindings, strict=True):
        if variable["name"] == found.variable and (label := recording.labels[bound.resource]):
            parts.append(f"`{found.variable}` is '{label}'")
    if not found.file:
        entry = kernel.module.shader.declared[kernel.entry]
        found = replace(found, **kernel.module.shader.span(entry.line, entry.column)._asdict())
    found = replace(
        found,
        dispatch=launch.number,
        kernel=kernel.module.shader.name,
        entry=kernel.entry,
        notes=(*found.notes, ", ".join(filter(None, parts))),
    )
    return at_call(found, launch.site, "dispatched here")


def device_errors(errors: Sequence[DeviceError]) -> Iterator[Diagnostic]:
    """One error makes many objects invalid, and the errors about those say nothing new."""
    distinct: dict[str, DeviceError] = {}
    for error in sorted(errors, key=lambda error: error.was_caught):  # the worst come first
        distinct.setdefault(error.message, error)
    causes = [error for error in distinct.values() if not error.message.startswith("[Invalid ")]
    if all(error.was_caught for error in causes):
        causes = [error for error in distinct.values() if not error.was_caught][:1] + causes
    for message, was_caught, site in (causes or list(distinct.values()))[:_MOST_DEVICE_ERRORS]:
        told = "the device told the application" if was_caught else "the device said"
        found = Diagnostic(
            "warning" if was_caught else "error", "device", f"{told}: {message.strip()}"
        )
        yield at_call(found, site, "")


def findings(record: Record, recording: Recording, flow: Flow) -> Iterator[Diagnostic]:
    launches = {launch.number: launch for launch in flow.inputs}
    yield from _simulator_findings(record, launches, recording)
    yield from _host_types(record, launches, recording, flow)
    for engine, download, number, slot, words in record["mismatches"]:
        variable, shader = (
            launches[number].kernel.variables[slot],
            launches[number].kernel.module.shader,
        )
        message = f"the replay differs from what the application read back: {words}"
        hint = "look for what WGSL leaves to the device: NaNs, overflow, or rounding that grows"
        found = shader.diagnostic(
            "warning", "mismatch", message, variable["line"], engine=engine, hint=hint
        )
        found = at_launch(replace(found, variable=variable["name"]), launches[number], recording)
        yield at_call(found, flow.downloads[download][0].site, "read back here")
    for engine, how in record["troubles"]:
        if engine == SIMULATOR:
            yield Diagnostic("error", "test", how, engine=engine)
        else:
            hint = "--timeout gives each submission longer"
            message = f"the capture could not be replayed on {engine}: {how}"
            yield Diagnostic("warning", "skipped", message, engine=engine, hint=hint)
    for number, why, count in record["not_simulated"]:
        if why not in (sampling.REPEAT, sampling.SAMPLED):
            message = f"{plural(count, 'dispatch', 'dispatches')} not simulated: {why}"
            # If the device had no complaint, it ran a dispatch that we know nothing about.
            is_grave = not record["simulated"] or (why == UNREADABLE and not recording.errors)
            found = Diagnostic("warning" if is_grave else "note", "skipped", message)
            if why == ALIASED:
                hint = "browsers refuse it, and it may race; give each its own buffer or range"
                found = replace(found, severity="warning", code="portability", hint=hint)
            launch = launches.get(number)
            yield at_launch(found, launch, recording) if launch else replace(found, dispatch=number)


def _simulator_findings(
    record: Record, launches: dict[int, Launch], recording: Recording
) -> Iterator[Diagnostic]:
    """Each is given, and counted, for the first dispatch that shows it at its worst."""
    placed: dict[int, list[Diagnostic]] = {}
    for number, data in record["findings"]:
        shader = launches[number].kernel.module.shader
        found = place_finding(finding := finding_from_json(data, [shader.text]), [shader])
        found = replace(found, severity="note") if finding.discarded else found
        placed.setdefault(number, []).append(found)
    merged = [(found, number) for number, some in placed.items() for found in merge_findings(some)]
    firsts: dict[object, Diagnostic] = {}
    for found, number in sorted(merged, key=lambda pair: _SEVERITIES.index(pair[0].severity)):
        if (key := (found.code, found.variable, lines_at_fault(found))) not in firsts:
            firsts[key] = at_launch(found, launches[number], recording)
    yield from firsts.values()


def _host_types(
    record: Record, launches: dict[int, Launch], recording: Recording, flow: Flow
) -> Iterator[Diagnostic]:
    seen: set[object] = set()
    for number, mistake in record["host_types"]:
        launch = launches[number]
        upload = flow.inputs[launch][mistake["slot"]][mistake["piece"]].source
        assert isinstance(upload, Upload)
        # Several kernels may read one value, and one kernel may be given a new one in each frame.
        member = mistake["name"].rpartition(".")[2]
        keys = {(upload.site, member, mistake["value"]), (launch.kernel, mistake["name"])}
        is_new = seen.isdisjoint(keys)
        seen |= keys
        if not is_new:
            continue
        variable = launch.kernel.variables[mistake["slot"]]
        found = launch.kernel.module.shader.diagnostic(
            "warning",
            "host-type",
            mistake["message"],
            variable["line"],
            variable=variable["name"],
            hint="write it through an array of the declared type, or change the declaration",
        )
        yield at_launch(at_call(found, upload.site, "written here"), launch, recording)
