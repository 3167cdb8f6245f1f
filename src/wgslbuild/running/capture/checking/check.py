"""Checking a capture: its modules as a build would, then its dispatches on the engines."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild import __version__
from wgslbuild.base.diagnostics import Diagnostic, UnavailableError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.report import Report
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.store import Task
from wgslbuild.inputs.db.tool import code_hash, tool_hash
from wgslbuild.inputs.project.options import Options
from wgslbuild.running.capture.checking import wording
from wgslbuild.running.capture.checking.modules import check_modules, check_sizes
from wgslbuild.running.capture.checking.render_pipelines import check_render_pipelines
from wgslbuild.running.capture.checking.running import Record, Runner
from wgslbuild.running.capture.contents import Flow
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.reader import read_recording
from wgslbuild.running.capture.shaders import Shaders
from wgslbuild.running.capture.steps import RecordedModule, Recording
from wgslbuild.running.executors.pool import Engines, Pool, engines_for, no_adapter, pool_size
from wgslbuild.running.executors.protocol import SIMULATOR
from wgslbuild.running.testing.summary import describe_adapter
from wgslbuild.webgpu.device import DEFAULT_LIMITS, Device


def check_capture(
    workspace: Workspace,
    folder: Folder,
    choice: str,
    faults: Sequence[Diagnostic] = (),
    reuse: bool = True,
    on_progress: Callable[[tuple[int, int]], None] = lambda _: None,
) -> Report:
    """`choice` is the value of `--engine`, and `faults` are those of the application's run."""
    options, project = workspace.options, workspace.project
    names = dict.fromkeys([*engines_for(choice), SIMULATOR])
    size = pool_size(options.jobs)
    with contextlib.closing(Engines(list(names), None, options.timeout, size)) as engines:
        recording = read_recording(folder, Shaders(workspace, folder))
        if not recording.modules:
            raise UnavailableError("the capture holds no shader", file=folder.shown)
        shown = project.profiles.get(folder.shown_as or "")
        profiles = project.chosen or ((shown,) if shown else ())
        checked, diagnostics = check_modules(workspace, recording, profiles)
        diagnostics += (*faults, *check_sizes(recording, profiles))
        diagnostics += check_render_pipelines(workspace, recording.render_pipelines, checked)
        diagnostics += wording.device_errors(recording.errors)
        diagnostics += (
            Diagnostic("warning", "skipped", gap) for gap in dict.fromkeys(recording.gaps)
        )
        if device := _simulated_device(recording, profiles):
            engines.pools[SIMULATOR] = Pool(SIMULATOR, device, options.timeout, size)
        flow, refused = Flow(recording), _refused(checked)
        task = _task(recording, engines, refused, options)
        store = workspace.db.store
        store.fetch_shared([task] if reuse else [])
        if stored := reuse and store.find_shared(task):
            record: Record = stored.value
        else:
            runner = Runner(recording, flow, folder, refused, options.timeout / Options.timeout)
            record = runner.run(engines, on_progress)
            if not (record["troubles"] or runner.may_differ_later):
                store.record_shared(task, folder.shown, record)
        if choice != "auto" and engines.missing and flow.inputs:
            diagnostics += no_adapter(list(engines.missing)).diagnostics
    diagnostics += wording.findings(record, recording, flow)
    summary = _summary(record, flow, engines, bool(stored))
    counts = {
        "entries": sum(len(module.entries) for module in recording.modules.values()),
        "modules": len(recording.modules),
        "dispatches": recording.dispatches,
        "simulated": len(record["simulated"]),
    }
    report = workspace.report(diagnostics, counts, {"capture": {"path": folder.shown, **summary}})
    simulator = {"name": SIMULATOR, "status": "cached" if stored else "ran", "version": __version__}
    is_skipped = report.ok and recording.dispatches and not record["simulated"]
    status = "skipped" if is_skipped else "passed" if report.ok else "failed"
    report.counts.update({name: int(name == status) for name in ("passed", "failed", "skipped")})
    return replace(report, engines=[*report.engines, simulator])


def _refused(checked: dict[RecordedModule, Checked]) -> dict[str, list[RecordedModule]]:
    """The modules that each engine must not be given. The simulator assumes valid WGSL."""
    refused = {
        engine: [m for m, result in checked.items() if result.by_engine.get(engine) == "invalid"]
        for engine in KINDS
    }
    invalid = [m for m, result in checked.items() if not (result.compiles or m.ran_on_naga)]
    return {**refused, SIMULATOR: invalid}


def _simulated_device(recording: Recording, profiles: tuple[Device, ...]) -> Device | None:
    """It decides the subgroup sizes. An application that asked for them may rely on the answer."""
    if recording.subgroup_sizes:
        return Device("recorded", frozenset(), DEFAULT_LIMITS, None, recording.subgroup_sizes)
    return profiles[0] if len(profiles) == 1 else None


def _task(
    recording: Recording,
    engines: Engines,
    refused: dict[str, list[RecordedModule]],
    options: Options,
) -> Task:
    simulated = engines.pools[SIMULATOR].first.profile
    unfit = {engine: [m.shader.text_hash for m in modules] for engine, modules in refused.items()}
    settings = unfit, options.timeout, simulated and simulated.subgroup_sizes
    parts = {
        "the capture": recording.digest,
        "the adapter": content_hash(json.dumps(engines.adapters).encode()),
        "the settings": content_hash(repr(settings).encode()),
        "wgslbuild": tool_hash() + code_hash("running"),
    }
    return Task("test", parts)


def _summary(record: Record, flow: Flow, engines: Engines, is_cached: bool) -> dict[str, Any]:
    replays = [
        {
            "engine": engine,
            "adapter": describe_adapter(engines.adapters[engine]),
            "compared": len(done),
        }
        for engine, done in record["compared"].items()
        if done or engine != SIMULATOR
    ]
    return {
        "cached": is_cached,
        "partlySimulated": [
            {"dispatch": number, "workgroups": ran, "of": total}
            for number, ran, total in record["simulated"]
            if ran < total
        ],
        "notSimulated": [
            {"reason": why, "dispatches": count} for _, why, count in record["not_simulated"]
        ],
        "readBacks": len(flow.downloads),
        "replays": replays,
    }
