"""Runs a case file's job on adapters and on the simulator."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.building.units.shader import Shader
from wgslbuild.running.case_file import RunCase
from wgslbuild.running.case_job import case_inputs, case_outputs, plan_case
from wgslbuild.running.entries import require
from wgslbuild.running.findings import as_warnings, merge_findings, place_finding
from wgslbuild.running.gpu import Gpu, NoAdapter
from wgslbuild.running.protocol import Adapter, DeviceFault, Skip
from wgslbuild.running.results import Run
from wgslbuild.running.sim.simulator import refuse_if_too_large
from wgslbuild.running.simulation import Simulator


class CaseRun:
    """It adds to `run`, whose outputs are those of the first engine. Any step may raise `Skip`."""

    def __init__(self, case: RunCase, shader: Shader, run: Run) -> None:
        self._case = case
        self._shader = shader
        self._run = run
        self._has_outputs = False
        self._planned = plan_case(case, shader)
        run.diagnostics += self._planned.diagnostics

    @cached_property
    def _inputs(self) -> dict[str, bytes]:
        return case_inputs(self._case, self._planned)

    def on_adapters(self, gpus: Sequence[Gpu], choice: str) -> None:
        missing, job = {}, self._planned.job
        for gpu in gpus:
            try:
                require(gpu.open(), self._shader, job)
                self._note(gpu.open(), gpu.run(job, self._inputs))
            except NoAdapter as reason:
                missing[gpu.engine] = " ".join(str(reason).split())
            except Skip as reason:
                if choice != "auto":
                    raise
                # The simulator may still have the feature or the limit that this adapter lacks.
                message, file = f"not run on {gpu.engine}: {reason}", self._shader.unit.file
                self._run.diagnostics.append(Diagnostic("warning", "skipped", message, file))
            except DeviceFault as fault:
                failure = self._shader.diagnostic("error", "test", str(fault), *fault.place or ())
                raise InputError.of([failure]) from None
        self._run.note_missing(missing, choice, falls_back=True)

    def on_simulator(self, simulator: Simulator, strict: bool) -> None:
        """Unless it is `strict`, its findings are warnings."""
        job, shaders, run = self._planned.job, [self._shader], self._run
        simulator.beside_adapter = self._has_outputs
        try:
            with simulator.explained(shaders):
                refuse_if_too_large(job)
            require(simulator.adapter, self._shader, job)
            result = simulator.run(job, self._inputs, shaders)
        except Skip as reason:
            if not self._has_outputs:
                raise
            file = self._shader.unit.file
            run.diagnostics.append(Diagnostic("note", "skipped", f"not simulated: {reason}", file))
        except InputError as error:
            run.diagnostics += (
                as_warnings(error.diagnostics) if self._has_outputs else error.diagnostics
            )
        else:
            self._note(simulator.adapter, result.outputs)
            findings = merge_findings(place_finding(f, shaders) for f in result.findings)
            run.diagnostics += findings if strict else as_warnings(findings)

    def _note(self, adapter: Adapter, outputs: Mapping[str, bytes]) -> None:
        self._run.note_engine("ran", [adapter])
        if not self._has_outputs:
            self._run.outputs = case_outputs(self._case, outputs)
        self._has_outputs = True
