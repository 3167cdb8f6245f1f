"""What the `run_kernel` fixture gives a test: the project's kernels, and a device to run them."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pytest

from wgslbuild.base.diagnostics import Diagnostic, WgslbuildError, suggest
from wgslbuild.project.options import Options
from wgslbuild.project.project import load_registry
from wgslbuild.run.eligibility import Skip
from wgslbuild.run.entries import Extent, run_entry
from wgslbuild.run.gpu import Gpu, NoAdapter
from wgslbuild.run.protocol import DeviceFault
from wgslbuild.run.targets import engines_for, no_adapter
from wgslbuild.run.tensors import Array
from wgslbuild.units.collect import Sources, collect_sources
from wgslbuild.units.kernel import Kernel
from wgslbuild.units.scan import kernel_name
from wgslbuild.wgsl.errors import ReflectionError
from wgslbuild.wgsl.facts import Constants
from wgslbuild.workspace.context import Context
from wgslbuild.workspace.session import Session


class KernelRunner:
    """Templates are rendered from their sources, so no build has to run first."""

    def __init__(self, project: os.PathLike[str], engine: str, profile: str | None) -> None:
        profiles = (profile,) if profile else ()
        self._session = Session(Options(project=os.fspath(project), profiles=profiles), False)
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
            found = self._find(kernel)
            if (gpu := self._gpu) is None:
                (fault,) = no_adapter(self._engines).diagnostics
                pytest.skip(f"{fault.message}: {fault.hint}")
            return run_entry(gpu, found, entry, workgroups, inputs or {}, outputs or {}, constants)
        except Skip as reason:
            pytest.skip(f"{kernel}: {reason}")
        except WgslbuildError as error:
            faults = error.diagnostics
        except ReflectionError as error:
            faults = [found.diagnostic("error", "wgsl", error.message, error.line, error.column)]
        except DeviceFault as error:
            faults = [found.diagnostic("error", "test", str(error), *error.place or ())]
        pytest.fail("\n".join(map(_as_text, faults)))

    def close(self) -> None:
        for gpu in self._opened:
            gpu.close()

    @cached_property
    def _context(self) -> Context:
        return self._session.begin()

    @cached_property
    def _sources(self) -> Sources:
        project, files, steps = self._context.project, self._context.files, self._context.steps
        return collect_sources(project, load_registry(project, files, steps), files, steps)

    @cached_property
    def _gpu(self) -> Gpu | None:
        profile = self._context.project.chosen[0] if self._context.options.profiles else None
        for engine in self._engines:
            self._opened.append(gpu := Gpu(engine, profile))
            try:
                gpu.open()
            except NoAdapter:
                continue
            return gpu
        return None

    def _find(self, kernel: str | os.PathLike[str]) -> Kernel:
        if not isinstance(kernel, str):
            path = os.path.abspath(kernel)
            shown = self._context.files.display(path)
            return Kernel(shown, self._context.files.text(path), shown)
        kernels = {each.name: each for each in self._sources.kernels}
        if found := kernels.get(kernel_name(kernel)):
            return found
        if errors := [each for each in self._sources.diagnostics if each.severity == "error"]:
            raise WgslbuildError.of(errors)
        raise WgslbuildError(f"the project has no kernel '{kernel}'", hint=suggest(kernel, kernels))


def _as_text(fault: Diagnostic) -> str:
    place = ":".join(str(part) for part in (fault.file, fault.line) if part)
    return f"{place}: " * bool(place) + fault.message + f"; {fault.hint}" * bool(fault.hint)
