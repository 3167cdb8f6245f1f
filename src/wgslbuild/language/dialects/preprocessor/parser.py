"""A file as a flat list of instructions, made once and run for every variant."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, suggest
from wgslbuild.language.dialects.expanding import InputFile
from wgslbuild.language.dialects.preprocessor import settings, traps
from wgslbuild.language.dialects.preprocessor.settings import PreprocessorSettings

_OPENERS = ("if", "ifdef", "ifndef")
_ALTERNATIVES = ("elif", "elifdef", "elifndef", "else")
_CONTINUATION = re.compile(r"\\[ \t\f\v]*(?=\n|\Z)")
_IMPORT_NAME = re.compile(r"\s*(\w*)")
_CACHED_FILES = 256


class MacroUses(NamedTuple):
    parts: list[str]
    """The text, split so that every second part is a macro's name."""
    starts: list[int]
    """Of those names."""
    first: dict[str, int]
    """Where each macro is first used, in that order."""


class PlainLines:
    """A run of lines with no directive among them. Much text is never active, or never searched."""

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end
        self._words: set[str] | None = None
        self._last_uses: tuple[frozenset[str], MacroUses] | None = None

    def words(self, word: re.Pattern[str], source: InputFile) -> set[str]:
        if self._words is None:
            self._words = set(word.findall(source.text, self.start, self.end))
        return self._words

    def uses(self, word: re.Pattern[str], source: InputFile, macros: frozenset[str]) -> MacroUses:
        """Variants mostly differ in their macros' values, so the last answer is kept."""
        if (last := self._last_uses) and last[0] == macros:
            return last[1]
        uses, position = MacroUses([], [], {}), self.start
        for match in word.finditer(source.text, self.start, self.end):
            if (name := match[0]) in macros:
                uses.parts.extend((source.text[position : match.start()], name))
                uses.starts.append(match.start())
                uses.first.setdefault(name, match.start())
                position = match.end()
        uses.parts.append(source.text[position : self.end])
        self._last_uses = macros, uses
        return uses


class DirectiveLine:
    def __init__(self, name: str, argument: str, start: int, value: str = "") -> None:
        self.name = name
        self.argument = argument
        """A macro's name, a file's name or a condition."""
        self.value = value
        """For `#define`."""
        self.start = start


class BranchLine(DirectiveLine):
    """A line such as `#if`, `#elif` or `#else`.

    If it is false, expansion continues at `otherwise`.
    """

    otherwise = 0
    next_branch: "BranchLine | None" = None


class Jump:
    """Ends a branch that was taken, and leads past the `#endif`."""

    target = 0

    def __init__(self, skipped: BranchLine) -> None:
        self.skipped = skipped
        """The first of the branches that it leads past."""


Instruction = PlainLines | DirectiveLine | Jump


class InstructionList(InputFile):
    def __init__(self, file: str, text: str) -> None:
        super().__init__(file, text)
        self.instructions: list[Instruction] = []
        self.warnings: list[Diagnostic] = []


class _OpenIf:
    """An `#if` whose `#endif` is still to come."""

    def __init__(self, opener: BranchLine) -> None:
        self.opener = opener
        self.last = opener
        self.jumps: list[Jump] = []


@functools.lru_cache(maxsize=_CACHED_FILES)
def parse(rules: PreprocessorSettings, file: str, text: str) -> InstructionList:
    # Every line of the output ends in a line feed, even an included file's last.
    program = InstructionList(file, text if text.endswith("\n") or not text else text + "\n")
    instructions = program.instructions
    open_conditionals: list[_OpenIf] = []
    for item in _scan(rules, program):
        if isinstance(item, PlainLines) or item.name not in (*_OPENERS, *_ALTERNATIVES, "endif"):
            instructions.append(item)
            continue
        branch = BranchLine(item.name, item.argument, item.start)
        if item.name in _OPENERS:
            open_conditionals.append(_OpenIf(branch))
            instructions.append(branch)
            continue
        if not open_conditionals:
            raise program.error(item.start, f"#{item.name} has no #if or #ifdef before it")
        conditional = open_conditionals[-1]
        if item.name == "endif":
            conditional.last.otherwise = len(instructions)
            for jump in open_conditionals.pop().jumps:
                jump.target = len(instructions)
        elif conditional.last.name == "else":
            raise program.error(item.start, f"#{item.name} comes after #else")
        else:
            conditional.jumps.append(Jump(branch))
            instructions += (conditional.jumps[-1], branch)
            conditional.last.otherwise = len(instructions) - 1
            conditional.last.next_branch = branch
            conditional.last = branch
    if open_conditionals:
        opener = open_conditionals[-1].opener
        raise program.error(opener.start, f"#{opener.name} is not closed", "add an #endif")
    return program


def _scan(
    rules: PreprocessorSettings, source: InstructionList
) -> Iterator[PlainLines | DirectiveLine]:
    text = source.text
    position = searched = depth = 0
    while match := rules.directive.search(text, searched):
        searched = match.end()
        if (name := match["name"]) is None:
            continue
        start = text.index("#", match.start())
        line_start = max(position, text.rfind("\n", position, start) + 1)
        before = text[line_start:start]
        if trap := traps.in_placement(rules, name, before, depth > 0):
            source.warnings.append(source.warning(start, *trap))
        if before.strip() and name != "import":
            continue
        if name not in rules.directives:
            hint = _hint_for_unknown(name, rules)
            raise source.error(start, f"{rules.name} has no directive '#{name}'", hint)
        # These three keep the rest of their line, and lose only a part of it.
        if name in ("enable", "#"):
            yield PlainLines(position, start)
            position = start + 1
        elif name == "import":
            imported = _IMPORT_NAME.match(text, match.start("rest"), match.end())
            assert imported
            if not imported[1]:
                raise source.error(start, "#import needs a name")
            yield PlainLines(position, start)
            yield DirectiveLine("include", f"shared/{imported[1]}.wgsl", start)
            position = searched = imported.end()
        else:
            if position < line_start:
                yield PlainLines(position, line_start)
            rest = _CONTINUATION.sub("", match["rest"]) if rules is settings.GGML else match["rest"]
            yield _directive(rules, name, rest, source, start)
            if trap := traps.in_arguments(rules, name, rest):
                source.warnings.append(source.warning(start, *trap))
            depth += (name in _OPENERS) - (name == "endif")
            position = match.end() + 1
    if position < len(text):
        yield PlainLines(position, len(text))


def _directive(
    rules: PreprocessorSettings, name: str, rest: str, source: InputFile, start: int
) -> DirectiveLine:
    words = rest.strip()
    if name in ("if", "elif", "else", "endif"):
        return DirectiveLine(name, words, start)
    if not words:
        raise source.error(start, f"#{name} needs a name")
    if name == "include":
        quoted = re.match(r'"([^"]+)"', words)
        return DirectiveLine(name, quoted[1] if quoted else words, start)
    if rules is settings.GGML:
        first, *value = words.split(maxsplit=1)
        return DirectiveLine(name, first, start, "".join(value))
    if name == "define":
        first, *value = re.split(r"\s", rest.lstrip(), maxsplit=1)
        return DirectiveLine(name, first, start, "".join(value))
    return DirectiveLine(name, rest.lstrip() if rules is settings.GPP else words, start)


def _hint_for_unknown(name: str, rules: PreprocessorSettings) -> str | None:
    if others := [other.name for other in settings.ALL if name in other.directives]:
        return f"it belongs to the dialect {' or '.join(others)}"
    return suggest(f"#{name}", (f"#{known}" for known in rules.directives - {"#"}))
