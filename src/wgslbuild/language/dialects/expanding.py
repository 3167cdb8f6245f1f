"""What the preprocessor and the WESL linker share: errors with positions, limits and output."""

import time
from collections.abc import Mapping
from functools import cached_property

from wgslbuild.base.bounds import MAX_RENDER_SECONDS, MAX_RENDERED_CHARACTERS
from wgslbuild.base.diagnostics import Diagnostic, InputError, TransientError
from wgslbuild.base.spans import Lines, MapBuilder, SourceMap
from wgslbuild.base.text import normalise_newlines

_STEPS_BETWEEN_CLOCK_READS = 100


class InputFile:
    """A file's name and text."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text

    @cached_property
    def lines(self) -> Lines:
        return Lines.of(self.text)

    def error(
        self,
        offset: int,
        message: str,
        hint: str | None = None,
        *,
        code: str = "template",
        transient: bool = False,
    ) -> InputError:
        line, column = self.lines.position(offset)
        kind = TransientError if transient else InputError
        return kind(message, code=code, file=self.file, line=line, column=column, hint=hint)

    def warning(self, offset: int, message: str, hint: str | None = None) -> Diagnostic:
        line, column = self.lines.position(offset)
        return Diagnostic("warning", "template", message, self.file, line, column, hint=hint)


class ExpandedOutput:
    """The expanded text as it grows, within the limits on size and time."""

    def __init__(self, with_map: bool) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._texts: dict[str, str] = {}
        self._map = MapBuilder(self._texts.__getitem__) if with_map else None
        self._steps = 0
        self._deadline: float | None = None

    def copy(self, source: InputFile, start: int, end: int) -> None:
        self._append(source.text[start:end], source, start)
        if self._map:
            self._texts[source.file] = source.text
            self._map.copy(source.file, start, end)

    def replace(self, text: str, source: InputFile, start: int, end: int) -> None:
        """Adds text that stands for this part of the source."""
        self._append(text, source, start)
        if self._map:
            self._texts[source.file] = source.text
            self._map.replace(len(text), source.file, start, end)

    def substitute(
        self, source: InputFile, start: int, parts: list[str], texts: Mapping[str, str]
    ) -> None:
        """Adds the source's `parts` from `start` on, with every second one looked up in `texts`."""
        added = parts.copy()
        added[1::2] = map(texts.__getitem__, parts[1::2])
        length = self._length + sum(map(len, added))
        if self._map is None and length <= MAX_RENDERED_CHARACTERS:
            self._parts += added
            self._length = length
            return
        for index, part in enumerate(parts):
            if index % 2:
                self.replace(added[index], source, start, start + len(part))
            else:
                self.copy(source, start, start + len(part))
            start += len(part)

    def step(self, source: InputFile, offset: int, count: int = 1) -> None:
        """Call this for work that may repeat without adding any text."""
        self._steps += count
        if self._steps >= _STEPS_BETWEEN_CLOCK_READS:
            self._steps = 0
            now = time.thread_time()
            self._deadline = self._deadline or now + MAX_RENDER_SECONDS
            if now > self._deadline:
                message = f"expanding is over the limit of {MAX_RENDER_SECONDS:g} s"
                raise source.error(offset, message, transient=True)

    def text(self) -> str:
        return "".join(self._parts)

    def source_map(self) -> SourceMap:
        assert self._map
        return self._map.finish()

    def _append(self, text: str, source: InputFile, offset: int) -> None:
        self._parts.append(text)
        self._length += len(text)
        if self._length > MAX_RENDERED_CHARACTERS:
            raise too_long(source, offset)


def too_long(source: InputFile, offset: int) -> InputError:
    limit = f"{MAX_RENDERED_CHARACTERS:,} characters"
    return source.error(offset, f"the text is over the limit of {limit}")


def parameter_text(name: str, value: object, source: InputFile) -> str:
    """The text of a parameter that is not a boolean."""
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, str):
        return normalise_newlines(value)
    raise source.error(0, f"the parameter '{name}' must be true, false, a number or a string")
