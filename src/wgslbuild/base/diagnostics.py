"""Findings as data, and the exceptions that carry them to the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from wgslbuild.base.spans import Span

Severity = Literal["error", "warning", "note"]

_FEW_NAMES = 16
_LONGEST_NAME = 200


_JSON_NAMES = {"end_line": "endLine", "end_column": "endColumn"}


class Related(NamedTuple):
    """A related place that a diagnostic concerns, such as an earlier declaration."""

    message: str
    file: str
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One finding. `file`, `line` and `column` (from 1, in characters) are where to edit."""

    severity: Severity
    code: str
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    kernel: str | None = None
    entry: str | None = None
    engine: str | None = None
    variant: str | None = None
    """The `operation/name` of a registry variant, or a package's variant id."""
    hint: str | None = None
    """How to fix it."""
    excerpt: str | None = None
    """The offending line as the compiler saw it; `caret` is the column within it."""
    caret: int | None = None
    params: dict[str, Any] | None = field(default=None, hash=False)
    notes: tuple[str, ...] = ()
    count: int = 1
    """How many variants share this fault. Above one, `kernels` names them."""
    kernels: tuple[str, ...] = ()
    end_line: int | None = None
    end_column: int | None = None
    """Just past the last character at fault."""
    related: tuple[Related, ...] = ()
    variable: str | None = None
    """This and the rest are the simulator's, for the first time that a fault occurred."""
    index: int | None = None
    workgroup: tuple[int, int, int] | None = None
    invocation: tuple[int, int, int] | None = None
    """Within its workgroup."""
    occurrences: int | None = None
    dispatch: int | None = None
    """In a capture, the index of the first dispatch that shows it."""

    @classmethod
    def at(
        cls, span: Span, severity: Severity, code: str, message: str, **fields: Any
    ) -> "Diagnostic":
        return cls(severity, code, message, **span._asdict(), **fields)

    def with_related(self, message: str, span: Span) -> "Diagnostic":
        """The place also goes into `notes`, which is what text output shows."""
        if span.line is None:
            return replace(self, notes=(*self.notes, message))
        notes = (*self.notes, f"{span.file}:{span.line}: {message}")
        return replace(self, notes=notes, related=(*self.related, Related(message, *span)))

    def to_json(self) -> dict[str, Any]:
        data = _members(_MEMBER_NAMES, _VALUES(self))
        if self.related:
            data["related"] = [_members(_RELATED_NAMES, place) for place in self.related]
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Diagnostic":
        fields = _fields(data)
        fields["related"] = tuple(Related(**_fields(place)) for place in data.get("related", ()))
        return cls(**fields)

    def sort_key(self) -> tuple[str, int, int, str, str, str, str]:
        return (
            self.file or "",
            self.line or 0,
            self.column or 0,
            self.code,
            self.kernel or "",
            self.entry or "",
            self.message,
        )


_VALUES = attrgetter(*Diagnostic.__slots__)
_MEMBER_NAMES, _RELATED_NAMES = (
    [_JSON_NAMES.get(name, name) for name in names]
    for names in (Diagnostic.__slots__, Related._fields)
)


def _members(names: list[str], values: Iterable[Any]) -> dict[str, Any]:
    return {
        name: list(value) if type(value) is tuple else value
        for name, value in zip(names, values, strict=True)
        if value is not None and value != ()
    }


def _fields(members: dict[str, Any]) -> dict[str, Any]:
    names = {member: name for name, member in _JSON_NAMES.items()}
    return {names.get(k, k): tuple(v) if type(v) is list else v for k, v in members.items()}


class WgslbuildError(Exception):
    """A fault to show without a traceback. `exit_status` is the command line's."""

    exit_status = 1
    default_code = "input"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        hint: str | None = None,
    ) -> None:
        super().__init__(message)
        self.diagnostics = [
            Diagnostic("error", code or self.default_code, message, file, line, column, hint=hint)
        ]
        self._note_place_and_fix()

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> "WgslbuildError":
        """One exception for several faults, so that a run reports them all."""
        faults = list(diagnostics)
        error = cls(faults[0].message)
        error.diagnostics = faults
        error._note_place_and_fix()
        return error

    def _note_place_and_fix(self) -> None:
        """A program that does not catch the error sees these under its traceback."""
        first = self.diagnostics[0]
        if first.file:
            self.add_note(f"  in: {first.file}" + (f":{first.line}" if first.line else ""))
        if first.hint:
            self.add_note(f"  fix: {first.hint}")


class InputError(WgslbuildError):
    """An error in the user's kernels or other files."""


class TransientError(InputError):
    """An error that may not recur, such as a timeout. It is never cached."""


class ConfigError(WgslbuildError):
    """The command line or the configuration is wrong."""

    exit_status = 2
    default_code = "config"


class UnavailableError(WgslbuildError):
    """A check that was asked for could not run."""

    exit_status = 3
    default_code = "unavailable"


def suggest(word: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest of `known`, or lists them when they are few.

    It compares `word` with every name. For many words and many names, use one `Suggester`.
    """
    import difflib

    names = sorted(known)
    # difflib takes time quadratic in a word's length, and nobody mistypes one so long.
    by_folded = {name.casefold()[:_LONGEST_NAME]: name for name in names}
    if nearest := difflib.get_close_matches(word.casefold()[:_LONGEST_NAME], by_folded, n=1):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    return f"choose from: {', '.join(names)}" if 0 < len(names) <= _FEW_NAMES else None


class Suggester:
    """Does what `suggest` does for many words, in a time that does not grow with the names.

    A typo leaves the start or the end of a name intact. So a word is compared only with its
    neighbours in two sorted lists: of the names, and of the names spelt backwards.
    """

    def __init__(self, known: Iterable[str]) -> None:
        self._known = known

    @cached_property
    def _sorted(self) -> dict[int, list[tuple[str, str]]]:
        names = list(self._known)
        return {step: sorted((name.casefold()[::step], name) for name in names) for step in (1, -1)}

    def hint(self, word: str) -> str | None:
        import bisect

        if len(self._sorted[1]) <= 2 * _FEW_NAMES:
            return suggest(word, (name for _, name in self._sorted[1]))
        neighbours: set[str] = set()
        for step, names in self._sorted.items():
            middle = bisect.bisect(names, (word.casefold()[::step],))
            neighbours.update(name for _, name in names[max(middle - 3, 0) : middle + 3])
        hint = suggest(word, neighbours)
        return hint if hint and hint.startswith("did you mean") else None


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count} {noun if count == 1 else many or noun + 's'}"


def first_few(items: Sequence[str], most: int) -> list[str]:
    """The first `most` items, then one such as "and 3 more" if any were left out."""
    more = len(items) - most
    return [*items[:most], f"and {more} more"] if more > 0 else list(items)


def with_ellipsis(items: Sequence[str], most: int) -> list[str]:
    """The first `most` items, then "..." if any were left out."""
    return [*items[:most], "..."] if len(items) > most else list(items)
