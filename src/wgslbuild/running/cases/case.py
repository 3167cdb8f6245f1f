"""What every command needs of a case, whichever kind of file it came from."""

from collections import UserDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from wgslbuild.base.diagnostics import Diagnostic, InputError, Severity
from wgslbuild.building.units.shader import shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.query import Database
from wgslbuild.running.cases import tensors
from wgslbuild.running.cases.comparison import Check
from wgslbuild.running.cases.fields import Field
from wgslbuild.running.executors.protocol import DeviceFault, Skip
from wgslbuild.webgpu.device import Device, Needs
from wgslbuild.webgpu.program import Blobs, Garbage, Program

T = TypeVar("T")

TROUBLE = (Skip, InputError, DeviceFault, MemoryError)
"""The exceptions that end one trial and let the run go on."""
Wants = Callable[[str], bool]
"""Whether a variant, by its name, is to be run."""


class Expected(NamedTuple):
    checks: Sequence[Check] = ()
    lacking: Skip | None = None
    """It is set if some output has no expected values, and then the trial cannot pass."""


@dataclass(frozen=True)
class Trial:
    """One case on one variant: a program, its data, and what its outputs should be."""

    program: Program
    blobs: Blobs
    units: Mapping[str, Unit]
    """The unit of each module, by its WGSL, which is how findings are placed."""
    key: str | None = None
    """A hash of the expected values and tolerances, for the cache.

    With `None`, nothing is expected or cached, and the engines' outputs are compared instead.
    """
    expected: Callable[[], Expected] = Expected
    """It may be slow or raise `TROUBLE`, and is not called if the result is cached."""
    fields: Mapping[str, Sequence[Field]] = field(default_factory=dict)
    """The numbers in each output, for showing them and for comparing engines."""
    needs: Needs = Needs()  # noqa: RUF009
    remarks: Sequence[Diagnostic] = ()
    """Findings about the case itself."""
    params: Mapping[str, Any] = field(default_factory=dict)
    work: Sequence[tuple[str, str, float]] = ()
    """Each metric's name and unit, and the bytes or operations of one run."""
    preferred: bool = False
    """Whether a package's planner would choose this variant."""
    result_hash: str = ""
    """It is equal for variants that take the same types and must give the same numbers."""

    def marked(self, checks: Sequence[Check]) -> Program:
        """Returns the program with each unwritten output full of a value that is not expected."""
        starts = {}
        for resource, numbers, values, _ in checks:
            start = self.program.resources[resource].start
            if isinstance(start, Garbage) and start.pattern == tensors.poison(numbers.dtype):
                starts[resource] = replace(start, pattern=tensors.poison(numbers.dtype, values))
        return self.program.starting_with(starts)


class Attempt(NamedTuple):
    """A variant's trial for each engine that could use it, or the `TROUBLE` in making it."""

    variant: str | None
    """`None` if the trouble came before a variant was chosen."""
    trials: Mapping[str, Trial | Exception]
    entry: str | None = None
    """The entry's key, unless the case is a package's."""
    printed: str = ""
    """What the case's own code printed."""


@dataclass(frozen=True, eq=False)
class Case:
    """A named set of inputs to run. Each kind of case file has a subclass."""

    suite: str
    """The name of its package, or of its `[kernel.NAME]` table."""
    name: str
    file: str
    line: int | None

    def attempts(self, devices: Mapping[str, Device], wants: Wants) -> Iterator[Attempt]:
        """Yields an attempt for each variant that `wants` takes. `devices` are by engine."""
        raise NotImplementedError

    def diagnostic(self, severity: Severity, code: str, message: str, **more: Any) -> Diagnostic:
        return Diagnostic(severity, code, message, self.file, self.line, kernel=self.suite, **more)


@dataclass(frozen=True, eq=False)
class GivenCase(Case):
    """A case whose one trial has already been made."""

    trial: Trial
    printed: str = ""

    def attempts(self, devices: Mapping[str, Device], wants: Wants) -> Iterator[Attempt]:
        yield Attempt(None, dict.fromkeys(devices, self.trial), printed=self.printed)


class LazyBlobs(UserDict[str, Any]):
    """Bytes, or functions that make them only when an executor lacks them, on its own thread."""

    def __getitem__(self, key: str) -> bytes:
        maker = self.data[key]
        return maker if isinstance(maker, bytes) else maker()


def tried(make: Callable[..., T], *arguments: Any) -> T | Exception:
    """Returns what `make` returns, or the `TROUBLE` that it raises."""
    try:
        return make(*arguments)
    except TROUBLE as trouble:
        return trouble


def placed(fault: Exception, db: Database, units: Mapping[str, Unit]) -> Exception:
    """A device's refusal to compile, as an error at the source's line. Other faults are kept."""
    if not (isinstance(fault, DeviceFault) and fault.kind == "compile" and fault.code in units):
        return fault
    shader = shader_of(db, units[fault.code])
    message = f"{shader.name} does not compile: {fault}"
    return InputError.of([shader.diagnostic("error", "test", message, *fault.place or ())])
