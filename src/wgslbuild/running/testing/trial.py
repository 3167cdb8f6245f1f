"""What the tester needs of a case, whether it is a package's or an ordinary kernel's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from wgslbuild.building.units.unit import Unit
from wgslbuild.running.outcomes import Outcome
from wgslbuild.running.protocol import Adapter
from wgslbuild.running.references import NoReference
from wgslbuild.webgpu.device import Device
from wgslbuild.webgpu.program import Program


class Loaded(NamedTuple):
    job: Program
    inputs: Mapping[str, bytes]
    check: Callable[[Mapping[str, bytes]], str | None] | None
    """From the outputs to what is wrong with them. `None` if nothing is expected of them."""


class Trial(Protocol):
    """One case on one variant. All but `outcome` may raise `TROUBLE`."""

    @property
    def outcome(self) -> Outcome: ...

    def hashes(self) -> tuple[str, str]:
        """Of the job, and of the data with its tolerances."""

    def lacking(self) -> NoReference | None:
        """Why some output has no expected values."""

    def load(self) -> Loaded:
        """It is not called if the result is stored."""

    def units(self) -> dict[str, Unit]:
        """By their WGSL."""

    def errors_placed(self) -> AbstractContextManager[None]:
        """Turns a device's refusal to compile into an error at the source's line."""


class TestCase(Protocol):
    @property
    def name(self) -> str: ...

    def trials(
        self, adapter: Adapter, profile: Device | None, wants: Callable[[str], bool]
    ) -> Iterator[Outcome | Trial]:
        """For each variant that `wants` takes: its trial, or the outcome if it cannot run."""


class Suite(NamedTuple):
    name: str
    """Of a package, or of a `[kernel.NAME]` table."""
    file: str
    variants: Sequence[str]
    cases: Sequence[TestCase]
