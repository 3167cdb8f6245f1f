"""The hooks through which a run can be watched. A run with no observers calls none of them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.program import Dispatch, Program

if TYPE_CHECKING:
    from wgslbuild.running.sim.kernel import Kernel
    from wgslbuild.running.sim.machine import Machine
    from wgslbuild.running.sim.memory import Access, Memory


class Transfer(NamedTuple):
    """A load, a store or an atomic operation that a batch has just made."""

    memory: "Memory"
    accesses: Sequence["Access"]
    """One for each scalar or vector in the value."""
    cell: Array
    component: Array | None
    mask: Array
    writes: bool

    @property
    def site(self) -> Site:
        return self.accesses[0].site

    def pieces(self) -> list[tuple[Array, str, int]]:
        """For each access: its byte offset in the variable, its scalar type, and its size."""
        pieces = []
        for access in self.accesses:
            size = width(access.scalar)
            offset = (self.cell + access.offset) * self.memory.variable.unit
            if self.component is not None:
                offset = offset + self.component * size
            pieces.append((offset, access.scalar, size * (access.components or 1)))
        return pieces


def width(scalar: str) -> int:
    """In bytes."""
    return {"u8": 1, "f16": 2}.get(scalar, 4)


class Observer:
    where: Mapping[str, int] = {}
    """The index of the `command` that is running, and for a dispatch of its `module`."""

    def command(self, program: Program, index: int) -> None:
        """A command is about to run."""
        self.where = {"command": index}
        if isinstance(command := program.commands[index], Dispatch):
            self.where = {"command": index, "module": program.pipelines[command.pipeline].module}

    def batch(self, m: "Machine", kernel: "Kernel") -> None:
        """A batch is about to run."""

    def block(self, m: "Machine", number: int) -> None:
        """A basic block is about to run."""

    def loop(self, m: "Machine", entering: bool) -> None: ...

    def round(self, m: "Machine") -> None:
        """The innermost loop is going back to its start."""

    def transfer(self, m: "Machine", transfer: Transfer) -> None: ...

    def indexed(self, m: "Machine", variable: CompiledVariable, size: int) -> None:
        """So many bytes of an invocation's own large array are accessed at a varying index."""

    def barrier(self, m: "Machine", space: str, site: Site) -> None: ...

    def line(self, m: "Machine", mask: Array, site: Site, values: dict[str, Any]) -> None:
        """A line that is being printed has run. Each of `values` is a type and a value."""

    def result(self) -> Any:
        """What it has seen, as JSON data."""
