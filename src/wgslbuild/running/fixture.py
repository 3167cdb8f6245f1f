"""What the `run_kernel` fixture gives a test: the project's kernels, and a device to run them."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import pytest

from wgslbuild.base.codes import SIMULATOR_CODES
from wgslbuild.base.diagnostics import Diagnostic, InputError, WgslbuildError, suggest
from wgslbuild.building.checks.accepted import SIMULATOR, set_aside_accepted
from wgslbuild.building.engines.protocol import INSTALL_HINT
from wgslbuild.building.units.listing import list_units
from wgslbuild.building.units.scan import kernel_name
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.building.units.sources import FileSource, IncludeFolder
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.options import Options
from wgslbuild.language.wgsl.facts import Constants
from wgslbuild.running.entries import EntryJob, Extent, plan_entry
from wgslbuild.running.findings import merge_findings, place_finding
from wgslbuild.running.gpu import Gpu, NoAdapter
from wgslbuild.running.protocol import DeviceFault, Skip
from wgslbuild.running.results import FALLBACK, no_adapter
from wgslbuild.running.simulation import Simulator
from wgslbuild.running.targets import engines_for
from wgslbuild.running.tensors import Array


class KernelWarning(UserWarning):
    """A number too large for its type, or a finding of the simulator that fails no test."""


class KernelRunner:
    """Templates are rendered from their sources, so no build has to run first.

    `notify` shows a message in pytest's summary, whatever the project's warning filters are.
    """

    def __init__(
        self,
        project: os.PathLike[str],
        engine: str,
        profile: str | None,
        notify: Callable[[Warning], None] = warnings.warn,
    ) -> None:
        profiles = (profile,) if profile else ()
        self._workspace = Workspace(Options(project=os.fspath(project), profiles=profiles), False)
        self._engine = engine
        self._notify = notify
        self._opened: list[Gpu | Simulator] = []

    def __call__(
        self,
        kernel: str | os.PathLike[str],
        entry: str | None = None,
        *,
        workgroups: Extent,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Extent] | None = None,
        constants: Constants | None = None,
    ) -> dict[str, Array]:
        """`kernel` is a name under `out/wgsl/`, or a `Path` to any WGSL file."""
        __tracebackhide__ = True
        try:
            shader = self._find(kernel)
            if (device := self._device) is None:
                (fault,) = no_adapter([self._engine]).diagnostics
                pytest.skip(f"{fault.message}: {fault.hint}")
            adapter = device.adapter if isinstance(device, Simulator) else device.open()
            given = inputs or {}, outputs or {}, constants
            planned = plan_entry(adapter, shader, entry, workgroups, *given)
            for problem in (p for layout in planned.layouts for p in layout.overflows()):
                warnings.warn(KernelWarning(f"{kernel}: {problem}"), stacklevel=2)
            if isinstance(device, Simulator):
                return self._simulate(device, planned)
            return planned.results(device.run(planned.job, planned.blobs))
        except Skip as reason:
            pytest.skip(f"{kernel}: {reason}")
        except WgslbuildError as error:
            faults = error.diagnostics
        except DeviceFault as error:
            faults = [shader.diagnostic("error", "test", str(error), *error.place or ())]
        pytest.fail("\n".join(map(_as_text, faults)))

    def close(self) -> None:
        for device in self._opened:
            device.close()

    @cached_property
    def _device(self) -> Gpu | Simulator | None:
        profile = self._workspace.project.chosen[0] if self._workspace.options.profiles else None
        for engine in () if self._engine == SIMULATOR else engines_for(self._engine):
            self._opened.append(gpu := Gpu(engine, profile))
            try:
                gpu.open()
            except NoAdapter:
                continue
            return gpu
        if self._engine == "auto":
            self._notify(KernelWarning(f"{FALLBACK}; {INSTALL_HINT}"))
        elif self._engine != SIMULATOR:
            return None
        self._opened.append(simulator := Simulator(self._workspace, profile))
        return simulator

    def _simulate(self, simulator: Simulator, planned: EntryJob) -> dict[str, Array]:
        """When it replaces an adapter, it fails no test that an adapter would pass."""
        workspace = self._workspace
        shaders = simulator.valid_shaders(simulator.start_checking([planned.shader.unit]))
        result = simulator.run(planned.job, planned.blobs, shaders)
        findings = merge_findings(place_finding(finding, shaders) for finding in result.findings)
        findings, _ = set_aside_accepted(workspace.db, workspace.project, findings)
        is_chosen = self._engine == SIMULATOR
        if is_chosen and any(finding.severity == "error" for finding in findings):
            raise InputError.of(findings)
        for finding in findings:
            (warnings.warn if is_chosen else self._notify)(KernelWarning(_as_text(finding)))
        return planned.results(result.outputs)

    def _find(self, kernel: str | os.PathLike[str]) -> Shader:
        project, db = self._workspace.project, self._workspace.db
        if not isinstance(kernel, str):
            name = db.files.display(os.path.abspath(kernel))
            return shader_of(db, Unit(name, "loose", FileSource(IncludeFolder(".", ""), name), ()))
        listing = list_units(db, project)
        units = {unit.name: unit for unit in listing.units}
        unit = units.get(kernel_name(kernel))
        errors = [fault for fault in listing.diagnostics if fault.severity == "error"]
        if unit and isinstance(unit.source, FileSource):
            return shader_of(db, unit)
        if errors:
            raise WgslbuildError.of(errors)
        raise WgslbuildError(f"the project has no kernel '{kernel}'", hint=suggest(kernel, units))


def _as_text(fault: Diagnostic) -> str:
    place = ":".join(str(part) for part in (fault.file, fault.line) if part)
    code = fault.code if fault.code in SIMULATOR_CODES else ""
    text = ": ".join(filter(None, (place, code, fault.message)))
    return "; ".join(filter(None, (text, *fault.notes, fault.hint)))
