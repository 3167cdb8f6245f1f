"""What the `run_kernel` fixture gives a test: the project's kernels, and a device to run them."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pytest

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError, suggest
from wgslbuild.project.options import Options
from wgslbuild.run.eligibility import Skip
from wgslbuild.run.entries import Extent, run_entry
from wgslbuild.run.gpu import Gpu, NoAdapter
from wgslbuild.run.protocol import DeviceFault
from wgslbuild.run.targets import engines_for, no_adapter
from wgslbuild.run.tensors import Array
from wgslbuild.units.listing import list_units
from wgslbuild.units.scan import kernel_name
from wgslbuild.units.shader import Shader, shader_of
from wgslbuild.units.sources import FileSource, Folder
from wgslbuild.units.unit import Unit
from wgslbuild.wgsl.errors import ReflectionError
from wgslbuild.wgsl.facts import Constants
from wgslbuild.workspace import Workspace


class KernelRunner:
    """Templates are rendered from their sources, so no build has to run first."""

    def __init__(self, project: os.PathLike[str], engine: str, profile: str | None) -> None:
        profiles = (profile,) if profile else ()
        self._workspace = Workspace(Options(project=os.fspath(project), profiles=profiles), False)
        self._engines = engines_for(engine)
        self._opened: list[Gpu] = []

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
            if (gpu := self._gpu) is None:
                (fault,) = no_adapter(self._engines).diagnostics
                pytest.skip(f"{fault.message}: {fault.hint}")
            return run_entry(gpu, shader, entry, workgroups, inputs or {}, outputs or {}, constants)
        except Skip as reason:
            pytest.skip(f"{kernel}: {reason}")
        except WgslbuildError as error:
            faults = error.diagnostics
        except ReflectionError as error:
            faults = [shader.diagnostic("error", "wgsl", error.message, error.line, error.column)]
        except DeviceFault as error:
            faults = [shader.diagnostic("error", "test", str(error), *error.place or ())]
        pytest.fail("\n".join(map(_as_text, faults)))

    def close(self) -> None:
        for gpu in self._opened:
            gpu.close()

    @cached_property
    def _gpu(self) -> Gpu | None:
        profile = self._workspace.project.chosen[0] if self._workspace.options.profiles else None
        for engine in self._engines:
            self._opened.append(gpu := Gpu(engine, profile))
            try:
                gpu.open()
            except NoAdapter:
                continue
            return gpu
        return None

    def _find(self, kernel: str | os.PathLike[str]) -> Shader:
        project, db = self._workspace.project, self._workspace.db
        if not isinstance(kernel, str):
            name = db.files.display(os.path.abspath(kernel))
            return shader_of(db, Unit(name, "loose", FileSource(Folder(".", ""), name), ()))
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
    text = f"{place}: {fault.message}" if place else fault.message
    return f"{text}; {fault.hint}" if fault.hint else text
