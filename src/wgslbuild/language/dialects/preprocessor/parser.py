"""A file as a flat list of instructions, made once and run for every variant."""

import functools
import re
from collections.abc import Iterator

from wgslbuild.base.diagnostics import Diagnostic, suggest
from wgslbuild.language.dialects.expanding import InputFile
from wgslbuild.language.dialects.preprocessor import settings
from wgslbuild.language.dialects.preprocessor.settings import PreprocessorSettings

_OPENERS = ("if", "ifdef", "ifndef")
_ALTERNATIVES = ("elif", "elifdef", "elifndef", "else")
_CONTINUATION = re.compile(r"\\[ \t\f\v]*(?=\n|\Z)")
_IMPORT_NAME = re.compile(r"\s*(\w*)")
_NAME_AND_MORE = re.compile(r"[(!]|\w+(?:[=;,&|]|/[/*])")
_CACHED_FILES = 256


class PlainLines:
    """Lines with no directive among them."""

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end
        self.words: dict[str, list[int]] | None = None
        """Where each word starts. Filled in on first use, since much text is never active."""


class DirectiveLine:
    def __init__(self, name: str, argument: str, start: int, value: str = "") -> None:
        self.name = name
        self.argument = argument
        """A macro's name, a file's name or a condition."""
        self.value = value
        """For `#define`."""
        self.start = start


class BranchLine(DirectiveLine):
    """`#if`, `#elif`, `#else` and the like. If it is false, continue at `otherwise`."""

    otherwise = 0


class Jump:
    """Ends a branch that was taken, and leads past the `#endif`."""

    target = 0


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
            conditional.jumps.append(Jump())
            instructions += (conditional.jumps[-1], branch)
            conditional.last.otherwise = len(instructions) - 1
            conditional.last = branch
    if open_conditionals:
        opener = open_conditionals[-1].opener
        raise program.error(opener.start, f"#{opener.name} is not closed", "add an #endif")
    return program


def _scan(
    rules: PreprocessorSettings, source: InstructionList
) -> Iterator[PlainLines | DirectiveLine]:
    text = source.text
    position = 0
    for match in rules.directive.finditer(text):
        name, start = match["name"], text.index("#", match.start())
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
            position = imported.end()
        else:
            if position < match.start():
                yield PlainLines(position, match.start())
            rest = _CONTINUATION.sub("", match["rest"]) if rules is settings.GGML else match["rest"]
            yield (directive := _directive(name, rest.strip(), source, start))
            if trap := _trap(directive, rules):
                source.warnings.append(source.warning(start, *trap))
            position = match.end() + 1
    if position < len(text):
        yield PlainLines(position, len(text))


def _directive(name: str, rest: str, source: InputFile, start: int) -> DirectiveLine:
    if name in ("if", "elif", "else", "endif"):
        return DirectiveLine(name, rest, start)
    if not rest:
        raise source.error(start, f"#{name} needs a name")
    if name == "include":
        quoted = re.match(r'"([^"]+)"', rest)
        return DirectiveLine(name, quoted[1] if quoted else rest, start)
    first, *value = rest.split(maxsplit=1)
    return DirectiveLine(name, first, start, "".join(value))


def _trap(directive: DirectiveLine, rules: PreprocessorSettings) -> tuple[str, str] | None:
    """A message and a hint, for a directive that would mean something else in C."""
    name, argument = directive.name, directive.argument
    if name == "define" and re.match(r"\w+\(", argument):
        hint = "write a function instead: this #define has no effect"
        return f"{rules.name} has no macros with parameters", hint
    if name == "else" and argument.startswith("if"):
        return f"{rules.name} ignores the condition after #else", "put it on a line of its own"
    if name.endswith("def") and re.match(r"&&|\|\|", directive.value):
        return f"#{name} reads only the first name", "test one name at a time"
    if (name == "define" or name.endswith("def")) and _NAME_AND_MORE.match(argument):
        hint = "write the bare name, and a space before anything that follows"
        return f"{rules.name} reads all of '{argument}' as the name", hint
    return None


def _hint_for_unknown(name: str, rules: PreprocessorSettings) -> str | None:
    if others := [other.name for other in settings.ALL if name in other.directives]:
        return f"it belongs to the dialect {' or '.join(others)}"
    return suggest(f"#{name}", (f"#{known}" for known in rules.directives - {"#"}))
