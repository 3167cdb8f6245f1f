"""What the simulator reports, and the ways in which a run can end early."""

from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

from wgslbuild.base.spans import Lines

Triple = tuple[int, int, int]


class Site(NamedTuple):
    """A part of a shader. `start` and `end` are character offsets in `wgsl`."""

    wgsl: str
    start: int
    end: int
    line: int

    @property
    def span(self) -> list[int]:
        """Its place as JSON, without the shader."""
        return [self.start, self.end, self.line]

    @property
    def text(self) -> str:
        text = " ".join(self.wgsl[self.start : self.end].split())
        return text if len(text) <= 60 else f"{text[:57]}..."


class Sites:
    """Makes a shader's sites. Compiled code keeps this, and so lets the syntax tree go."""

    def __init__(self, wgsl: str) -> None:
        self.wgsl = wgsl
        self.lines = Lines.of(wgsl)

    def at(self, start: int, end: int) -> Site:
        return Site(self.wgsl, start, end, self.lines.position(start)[0])


class Invocation(NamedTuple):
    workgroup: Triple
    local: Triple

    def __str__(self) -> str:
        return f"invocation {_short(self.local)} of workgroup {_short(self.workgroup)}"


def _short(triple: Triple) -> str:
    x, y, z = triple
    return str(triple) if z else str((x, y)) if y else str(x)


class Finding(NamedTuple):
    """The first occurrence of a fault, and how often it occurred."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    site: Site
    hint: str | None = None
    variable: str | None = None
    element: int | None = None
    """The index into `variable`."""
    invocation: Invocation | None = None
    related: tuple[tuple[Site, str], ...] = ()
    occurrences: int = 1
    command: int | None = None
    """The index in the program of the first dispatch that shows it."""
    discarded: bool = False
    """It is an out-of-bounds read whose value `select` drops."""


class Findings:
    """Keeps one finding for each key. An error replaces a warning."""

    def __init__(self) -> None:
        self._first: dict[Hashable, Finding] = {}
        self._counts: dict[Hashable, int] = {}
        self.command: int | None = None
        """The one that is running."""

    def add(
        self, key: Hashable, count: int, describe: Callable[[], Finding], error: bool = False
    ) -> None:
        known = self._first.get(key)
        if known is None or (error and known.severity != "error"):
            self._first[key] = describe()._replace(command=self.command)
        self._counts[key] = self._counts.get(key, 0) + int(count)

    def __len__(self) -> int:
        return len(self._first)

    def rewrite(self, key: Hashable, change: Callable[[Finding], Finding]) -> None:
        self._first[key] = change(self._first[key])

    def by_key(self) -> dict[Hashable, Finding]:
        return {
            key: finding._replace(occurrences=self._counts[key])
            for key, finding in self._first.items()
        }


class NotSimulated(Exception):
    """The program is too large, or uses an unsupported construct. The message says which."""


class KernelError(Exception):
    """The kernel is not valid, does not fit its buffers, or does not end."""

    def __init__(self, code: str, message: str, site: Site, hint: str | None = None) -> None:
        super().__init__(code, message, site, hint)
        self.finding = Finding(code, "error", message, site, hint)
        self.proven: list[Finding] = []
        """The faults that the run had found before this ended it."""

    def __str__(self) -> str:
        return self.finding.message
