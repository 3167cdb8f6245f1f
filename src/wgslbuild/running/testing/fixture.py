"""What the `run_kernel` fixture gives a test: the project's kernels, and a device to run them."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pytest

from wgslbuild.base.codes import SIMULATOR_CODES
from wgslbuild.base.diagnostics import Diagnostic, InputError, WgslbuildError
from wgslbuild.building.checks.accepted import set_aside_accepted
from wgslbuild.building.engines.protocol import INSTALL_HINT
from wgslbuild.building.units.shader import Shader, shader_of
from wgslbuild.building.units.sources import FileSource, IncludeFolder
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.options import Options
from wgslbuild.language.wgsl.facts import Constants
from wgslbuild.running.cases import packing, tensors
from wgslbuild.running.cases.binding import Binder, Extent, extent
from wgslbuild.running.cases.case import GivenCase, Trial
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.cases.lookup import listed_kernel
from wgslbuild.running.cases.tensors import Array
from wgslbuild.running.cases.variants import (
    KernelVariant,
    compute_entries,
    default_entry,
    reflected,
)
from wgslbuild.running.executors.pool import Engines, engines_for, no_adapter
from wgslbuild.running.executors.protocol import SIMULATOR, Skip
from wgslbuild.running.testing.findings import merge_findings
from wgslbuild.running.testing.judge import judge
from wgslbuild.running.testing.session import Session
from wgslbuild.running.testing.summary import FALLBACK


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
        self._opened: list[Session] = []

    def __call__(
        self,
        kernel: str | os.PathLike[str],
        entry: str | None = None,
        *,
        workgroups: Extent | None = None,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Extent] | None = None,
        constants: Constants | None = None,
        garbage: Mapping[str, Extent] | None = None,
    ) -> dict[str, Array]:
        """`kernel` is a name under `out/wgsl/`, or a `Path` to any WGSL file."""
        __tracebackhide__ = True
        inputs, outputs = inputs or {}, outputs or {}
        try:
            shader = self._find(kernel)
            if (session := self._session) is None:
                (fault,) = no_adapter([self._engine]).diagnostics
                pytest.skip(f"{fault.message}: {fault.hint}")
            binder = Binder(_variant(shader, entry, constants))
            wanted, overflows = _bind(binder, inputs, outputs, garbage or {})
            for problem in overflows:
                warnings.warn(KernelWarning(f"{kernel}: {problem}"), stacklevel=2)
            data = self._run(session, binder.trial(workgroups, wanted), shader)
        except Skip as reason:
            pytest.skip(f"{kernel}: {reason}")
        except WgslbuildError as error:
            faults = error.diagnostics
        else:
            arrays = {name: field.read(data[name]).copy() for name, field in wanted.items()}
            for name in outputs:
                _assert_written(name, arrays[name])
            return arrays
        pytest.fail("\n".join(map(_as_text, faults)))

    def close(self) -> None:
        for session in self._opened:
            session.close()

    @cached_property
    def _session(self) -> Session | None:
        """A session on the first engine that can run kernels here."""
        workspace = self._workspace
        profile = workspace.project.chosen[0] if workspace.options.profiles else None
        for engine in engines_for(self._engine):
            engines = Engines([engine], profile, workspace.options.timeout)
            self._opened.append(session := Session(workspace, engines, keep_outputs=True))
            if engines.adapters:
                if engine == SIMULATOR != self._engine:
                    self._notify(KernelWarning(f"{FALLBACK}; {INSTALL_HINT}"))
                return session
        return None

    def _run(self, session: Session, trial: Trial, shader: Shader) -> dict[str, bytes]:
        db, project = self._workspace.db, self._workspace.project
        is_chosen = self._engine == SIMULATOR
        (result,) = session.results([GivenCase(shader.name, "", shader.unit.file, None, trial)])
        rules = session.rules._replace(findings_fail=is_chosen or project.config.findings_fail)
        outcome = judge([result], rules)
        findings, _ = set_aside_accepted(db, project, merge_findings(outcome.findings))
        if outcome.status == "skipped":
            raise Skip(result.message or "")
        if outcome.status == "failed":
            raise InputError.of(result.errors or findings)
        for finding in findings:
            (warnings.warn if is_chosen else self._notify)(KernelWarning(_as_text(finding)))
        return {name: output.data for name, output in result.outputs.items()}

    def _find(self, kernel: str | os.PathLike[str]) -> Shader:
        db = self._workspace.db
        if isinstance(kernel, str):
            return shader_of(db, listed_kernel(self._workspace, kernel))
        name = db.files.display(os.path.abspath(kernel))
        return shader_of(db, Unit(name, "loose", FileSource(IncludeFolder(".", ""), name), ()))


def _variant(shader: Shader, entry: str | None, constants: Constants | None) -> KernelVariant:
    reflected(shader)
    entry, names = entry or default_entry(shader) or "main", compute_entries(shader)
    if entry not in names:
        raise packing.unknown(f"{shader.name} has no compute entry", entry, names)
    if constants is None:
        constants = next(iter(shader.unit.constants_of(entry)), {})
    return KernelVariant(shader, entry, {name: float(value) for name, value in constants.items()})


def _bind(
    binder: Binder,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Extent],
    garbage: Mapping[str, Extent],
) -> tuple[dict[str, Field], list[str]]:
    """The arrays to read back, and a sentence on each input that overflows its type."""
    names = [binder.binding(name)["name"] for name in (*inputs, *outputs, *garbage)]
    for name in (binding for binding in binder.missing if names.count(binding) != 1):
        raise ValueError(f"give the binding '{name}' once: in inputs or in outputs")
    wanted: dict[str, Field] = {}
    overflows: list[str] = []
    for name, value in inputs.items():
        layout = binder.give(name, value)
        overflows += layout.overflows if layout else ()
        if name in binder.writable and not layout:
            (wanted[name],) = binder.fields(name)
        elif name in binder.writable and layout and not isinstance(value, Mapping | bytes):
            array, scalar = np.asarray(value), binder.scalar_type(name)
            if array.dtype.names:
                wanted[name] = Field(name, array.dtype, array.shape)
            elif scalar is not None:
                wanted[name] = Field(name, layout.parts[0].stored.dtype, array.shape)
    for name, shape in {**outputs, **garbage}.items():
        if name not in binder.writable:
            raise ValueError(f"'{name}' is read-only: give it in inputs")
        if name not in binder.handles and binder.scalar_type(name) is None:
            advice = "give a structured array in inputs"
            raise ValueError(f"'{name}' holds structs or padding: {advice}")
        binder.leave(name, "unwritten" if name in outputs else "garbage", shape)
        wanted[name] = binder.fields(name)[0]._replace(shape=extent(shape), strides=None)
    return {name: wanted[name] for name in binder.bindings if name in wanted}, overflows


def _assert_written(name: str, array: Array) -> None:
    unwritten = tensors.is_poison(array, tensors.poison(array.dtype))
    if unwritten.any():
        first = np.argwhere(unwritten)[0].tolist()
        raise AssertionError(
            f"{unwritten.sum()} of the {array.size} elements of '{name}' were never written, "
            f"the first at {first}"
        )


def _as_text(fault: Diagnostic) -> str:
    place = ":".join(str(part) for part in (fault.file, fault.line) if part)
    code = fault.code if fault.code in SIMULATOR_CODES else ""
    text = ": ".join(filter(None, (place, code, fault.message)))
    return "; ".join(filter(None, (text, *fault.notes, fault.hint)))
