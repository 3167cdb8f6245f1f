"""The simulator assumes valid WGSL, so the project's compiler checks each shader first."""

from collections.abc import Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.checks.checker import Checker
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace


class Validator:
    """Compiles shaders with the project's compiler. Close it."""

    def __init__(self, workspace: Workspace) -> None:
        compiler = "naga" if workspace.project.config.engine == "naga" else "dawn"
        self._checker = Checker(replace(workspace.options, shard=None), workspace.db, compiler)

    def start(self, unit: Unit) -> None:
        """Set the compiler to work early, without waiting for it."""
        self._checker.start([unit])

    def validate(self, units: Sequence[Unit]) -> None:
        """Raises `InputError` if one does not compile."""
        checked = [self._checker.wait(started) for started in self._checker.start(units)]
        faults = [fault for unit in checked for fault in unit.diagnostics]
        # Whether a kernel fits a device is for the planner or the session to say.
        errors = [f for f in faults if f.severity == "error" and f.code not in ("limit", "feature")]
        if errors:
            raise InputError.of(errors)

    def close(self) -> None:
        self._checker.close()
