"""A kernel: one module of normalised WGSL, and the way back to where its user edits it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, Severity
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.text import line_at
from wgslbuild.base.webgpu import Profile
from wgslbuild.wgsl.facts import Constants

EVERY_ENTRY = "*"


class Place(NamedTuple):
    file: str
    line: int | None = None
    column: int | None = None


@dataclass(slots=True, eq=False)
class Kernel:
    """A session gets the same object again only if its sources and settings are the same."""

    name: str
    """Its path under `out/wgsl/`."""
    text: str
    file: str
    """The WGSL file or the template, as messages show it."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """The sha256 of each text that it came from, by `kernels/NAME` or `templates/NAME`."""
    group: str | None = None
    """The name of its `[kernel.NAME]` table."""
    params: dict[str, Any] | None = None
    requires: Profile | None = None
    wanted: tuple[str, ...] | None = None
    """The entry points to build, or `None` for all."""
    constant_sets: Mapping[str, list[Constants]] = field(default_factory=dict)
    """By entry point, or `EVERY_ENTRY`. An entry with none is checked with its defaults."""
    locate: Callable[[int, int], Place] | None = None
    """For rendered text: where a line and column of `text` came from."""
    locate_constants: Callable[[str], Place] | None = None
    """Where an entry point's pipeline constants are listed."""
    text_hash: str = ""

    def __post_init__(self) -> None:
        self.text_hash = self.text_hash or content_hash(self.text.encode())

    def sets_of(self, entry: str) -> list[Constants]:
        return self.constant_sets.get(entry) or self.constant_sets.get(EVERY_ENTRY) or []

    def place(self, line: int | None, column: int | None = None) -> Place:
        if line is None or self.locate is None:
            return Place(self.file, line, column)
        found = self.locate(line, column or 1)
        return found if column else found._replace(column=None)

    def diagnostic(
        self,
        severity: Severity,
        code: str,
        message: str,
        line: int | None = None,
        column: int | None = None,
        **fields: Any,
    ) -> Diagnostic:
        """A finding at a place in `text`, shown where the user edits."""
        return Diagnostic(
            severity,
            code,
            message,
            *self.place(line, column),
            kernel=self.name,
            excerpt=line_at(self.text, line) if line else None,
            caret=column,
            params=self.params or None,
            **fields,
        )
