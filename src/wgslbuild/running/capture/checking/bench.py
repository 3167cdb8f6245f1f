"""Timing a capture's dispatches, each on the data that it really had."""

import contextlib
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, UnavailableError, plural
from wgslbuild.building.workspace import Workspace
from wgslbuild.running.benchmarks.measurement import Measurement
from wgslbuild.running.capture.checking.replay import Replay
from wgslbuild.running.capture.contents import Flow, computed
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.programs import parts_of, program_alone
from wgslbuild.running.capture.reader import read_recording
from wgslbuild.running.capture.shaders import Shaders
from wgslbuild.running.capture.steps import Launch
from wgslbuild.running.executors.pool import Engines, engines_for
from wgslbuild.running.executors.protocol import SIMULATOR, DeviceFault
from wgslbuild.running.testing.summary import Run

# With more kinds of dispatch than this, they share the time of so many.
_MOST_AT_FULL_TIME = 32


class Cost(NamedTuple):
    """Of the dispatches of one pipeline that have the same sizes."""

    measurement: Measurement
    first: int
    dispatches: int

    @property
    def seconds(self) -> float:
        return self.measurement.median * self.dispatches


def bench_capture(workspace: Workspace, folder: Folder, seconds: float) -> tuple[Run, list[Cost]]:
    """The costliest come first."""
    options, run, costs = workspace.options, Run(), []
    names = [name for name in engines_for(options.engine) if name != SIMULATOR]
    with contextlib.closing(Engines(names, None, options.timeout)) as engines:
        recording = read_recording(folder, Shaders(workspace, folder))
        if not recording.dispatches:
            raise UnavailableError("the capture has no dispatch to time", file=folder.shown)
        flow, groups = Flow(recording), dict[object, list[Launch]]()
        for launch in flow.inputs:
            groups.setdefault((launch.kernel, launch.sizes), []).append(launch)
        seconds *= min(1, _MOST_AT_FULL_TIME / max(1, len(groups)))
        skipped = dict(recording.left_out)
        usable = list(engines.adapters.items())
        run.note_missing(engines.missing, options.engine)
        for engine, adapter in usable[: 1 if options.engine == "auto" else None]:
            run.note_engine("ran", [adapter])
            replay = Replay(recording, flow, executor := engines.pools[engine].first, ())
            wanted = (contents for first, *_ in groups.values() for contents in flow.inputs[first])
            try:
                known = replay.run(parts_of(computed(wanted)), folder)
            except DeviceFault as fault:
                message = f"the capture could not be replayed on {engine}: {fault}"
                run.diagnostics.append(Diagnostic("error", "test", message, folder.shown))
                continue
            for alike in groups.values():
                first, kernel = alike[0], alike[0].kernel
                if not (why := replay.blocked.get(first)):
                    try:
                        timing = executor.time(*program_alone(first, flow, folder, known), seconds)
                    except DeviceFault as fault:
                        why = f"{engine} cannot run {kernel.module.shader.name}: {fault}"
                if why:
                    skipped |= {launch.number: why for launch in alike}
                    continue
                name = f"{kernel.module.shader.name}#{kernel.entry}"
                about = folder.shown, f"dispatch {first.number}", name, adapter
                measured = Measurement(*about, False, dict(kernel.constants), timing, [])
                costs.append(Cost(measured, first.number, len(alike)))
    for why in dict.fromkeys(skipped.values()):
        count = plural(list(skipped.values()).count(why), "dispatch", "dispatches")
        run.diagnostics.append(Diagnostic("warning", "skipped", f"{count} not timed: {why}"))
    run.counts = {"dispatches": recording.dispatches, "measured": len(costs), "failed": 0}
    run.counts["skipped"] = len(skipped)
    return run, sorted(costs, key=lambda cost: -cost.seconds)
