"""Runs parsed files for one set of defines."""

import posixpath

from wgslbuild.base.bounds import MAX_INCLUDE_DEPTH, MAX_MACRO_DEPTH, MAX_RENDERED_CHARACTERS
from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.paths import path_fault
from wgslbuild.language.dialects import Params, Read
from wgslbuild.language.dialects.expanding import (
    ExpandedOutput,
    InputFile,
    parameter_text,
    too_long,
)
from wgslbuild.language.dialects.preprocessor.conditions import (
    ConditionError,
    evaluate,
    first_ignored,
)
from wgslbuild.language.dialects.preprocessor.parser import (
    BranchLine,
    DirectiveLine,
    InstructionList,
    Jump,
    PlainLines,
    parse,
)
from wgslbuild.language.dialects.preprocessor.settings import GPP, PreprocessorSettings


class Expander:
    def __init__(self, rules: PreprocessorSettings, read: Read, output: ExpandedOutput) -> None:
        self._rules = rules
        self._read = read
        self._output = output
        self._macros: dict[str, str] = {}
        self._fixed: frozenset[str] = frozenset()
        # Each macro's expansion, in text and in a condition. Kept until any macro changes.
        self._texts: dict[str, str] = {}
        self._numbers: dict[str, int] = {}
        self._open_files: list[str] = []
        self._open_macros: list[str] = []
        self._warnings: dict[Diagnostic, None] = {}
        self._seen: set[InstructionList] = set()
        self._last_ifdef_held = False

    def run(self, file: str, params: Params) -> tuple[Diagnostic, ...]:
        """Writes the output, and returns the warnings."""
        text = self._read(file)
        if text is None:
            raise InputError("there is no such file", file=file)
        program = parse(self._rules, file, text)
        for name, value in params.items():
            if value is not False:
                self._macros[name] = "" if value is True else parameter_text(name, value, program)
        if self._rules.host_wins:
            self._fixed = frozenset(self._macros)
            self._macros = {name: value.strip() for name, value in self._macros.items()}
        self._run(program)
        return tuple(self._warnings)

    def _run(self, program: InstructionList) -> None:
        self._open_files.append(program.file)
        if program not in self._seen:
            self._seen.add(program)
            self._warnings |= dict.fromkeys(program.warnings)
        instructions = program.instructions
        index, end = 0, len(instructions)
        while index < end:
            instruction = instructions[index]
            index += 1
            if isinstance(instruction, PlainLines):
                self._write(instruction, program)
            elif isinstance(instruction, BranchLine):
                if not (holds := self._holds(instruction, program)):
                    index = instruction.otherwise
                if instruction.name.startswith("if"):
                    self._last_ifdef_held = holds
            elif isinstance(instruction, Jump):
                if self._rules is GPP and not self._last_ifdef_held:
                    self._warn_of_second_branch(instruction.skipped, program)
                index = instruction.target
            elif instruction.name == "include":
                included = self._included(instruction, program)
                self._output.step(program, instruction.start, 1 + len(included.instructions))
                self._run(included)
            elif instruction.argument not in self._fixed:
                self._texts.clear()
                self._numbers.clear()
                if instruction.name == "define":
                    self._macros[instruction.argument] = instruction.value
                else:
                    self._macros.pop(instruction.argument, None)
        self._open_files.pop()

    def _holds(self, branch: BranchLine, source: InputFile) -> bool:
        if branch.name in ("ifdef", "elifdef"):
            return branch.argument in self._macros
        if branch.name in ("ifndef", "elifndef"):
            return branch.argument not in self._macros
        if branch.name == "else":
            return True
        return self._evaluate(branch.argument, source, branch.start) != 0

    def _warn_of_second_branch(self, skipped: BranchLine, source: InputFile) -> None:
        """gpp remembers only whether the last `#ifdef` held, so it may take a later branch too."""
        branch = skipped.next_branch
        while branch and not self._holds(branch, source):
            branch = branch.next_branch
        if branch:
            message = f"gpp takes this #{branch.name} as well as an earlier branch"
            hint = "nest an #ifdef in an #else instead of using #elifdef"
            self._warnings[source.warning(branch.start, message, hint)] = None

    def _included(self, directive: DirectiveLine, source: InputFile) -> InstructionList:
        name = posixpath.normpath(directive.argument.replace("\\", "/"))
        start = directive.start
        if fault := path_fault(name):
            raise source.error(start, f"the path '{directive.argument}' {fault}")
        if name in self._open_files:
            raise source.error(
                start, f"the includes form a cycle: {_cycle(self._open_files, name)}"
            )
        if len(self._open_files) > MAX_INCLUDE_DEPTH:
            raise source.error(start, f"includes nest deeper than {MAX_INCLUDE_DEPTH} levels")
        text = self._read(name)
        if text is None:
            hint = "names are relative to the kernels folder"
            folder = posixpath.dirname(self._open_files[0])
            if folder and self._read(f"{folder}/{name}") is not None:
                hint += f": to search '{folder}' instead, list it under paths.kernels"
            raise source.error(start, f"there is no file '{name}'", hint)
        return parse(self._rules, name, text)

    def _write(self, text: PlainLines, source: InputFile) -> None:
        word = self._rules.word
        if not (word and (used := self._macros.keys() & text.words(word, source))):
            self._output.copy(source, text.start, text.end)
            return
        uses = text.uses(word, source, frozenset(used))
        texts, length = dict.fromkeys(uses.first, ""), 0
        for name, start in uses.first.items():
            texts[name] = self._text_of(name, source, start)
            if (length := length + len(texts[name])) > MAX_RENDERED_CHARACTERS:
                break  # the output finds where it gets too long
        self._output.substitute(source, text.start, uses.parts, texts)
        line_end = 0
        for start in uses.starts if self._rules is GPP else ():
            if start > line_end:
                line_end = source.text.index("\n", start)
                line = source.text[source.text.rfind("\n", 0, start) + 1 : line_end]
                self._warn_of_missed_macros(line, {}, source, start)

    def _warn_of_missed_macros(
        self, text: str, earlier: dict[str, None], source: InputFile, offset: int
    ) -> None:
        """gpp looks only at the first place in a line that spells a macro, even within a word."""
        assert self._rules.word
        for word in self._rules.word.findall(text.partition("//")[0]):
            if word not in self._macros:
                earlier[word] = None
                continue
            self._output.step(source, offset)
            if word in " ".join(earlier):
                longer = next(other for other in earlier if word in other)
                message = f"gpp does not replace '{word}' after '{longer}' on the same line"
                hint = "rename one of them, or break the line between them"
                self._warnings[source.warning(offset, message, hint)] = None
            self._warn_of_missed_macros(self._macros[word], earlier, source, offset)

    def _text_of(self, name: str, source: InputFile, offset: int) -> str:
        if name not in self._texts:
            assert self._rules.word
            self._enter(name, source, offset)
            parts = self._rules.word.split(self._macros[name])
            self._output.step(source, offset, len(parts))
            length = 0
            for index in range(1, len(parts), 2):
                if parts[index] in self._macros:
                    parts[index] = self._text_of(parts[index], source, offset)
                    length += len(parts[index])
                    if length > MAX_RENDERED_CHARACTERS:
                        raise too_long(source, offset)
            self._texts[name] = "".join(parts)
            self._open_macros.pop()
        return self._texts[name]

    def _evaluate(self, condition: str, source: InputFile, offset: int) -> int:
        try:
            if "//" in condition or "/*" in condition:
                message = "ggml reads a comment in a condition as a division"
                hint = "move the comment to a line of its own"
                self._warnings[source.warning(offset, message, hint)] = None
            elif token := first_ignored(condition):
                message = f"ggml stops reading '{condition}' at '{token}', and ignores the rest"
                hint = "a condition takes decimal integers with no suffix, and no '&', '|' or '?'"
                self._warnings[source.warning(offset, message, hint)] = None
            return evaluate(
                condition, self._macros, lambda name: self._number_of(name, source, offset)
            )
        except ConditionError as error:
            raise source.error(offset, str(error)) from None

    def _number_of(self, name: str, source: InputFile, offset: int) -> int:
        self._output.step(source, offset)
        if not self._macros.get(name):
            return name in self._macros
        if name not in self._numbers:
            self._enter(name, source, offset)
            self._numbers[name] = self._evaluate(self._macros[name], source, offset)
            self._open_macros.pop()
        return self._numbers[name]

    def _enter(self, name: str, source: InputFile, offset: int) -> None:
        if name in self._open_macros:
            raise source.error(
                offset, f"the macros form a cycle: {_cycle(self._open_macros, name)}"
            )
        if len(self._open_macros) >= MAX_MACRO_DEPTH:
            raise source.error(offset, f"macros nest deeper than {MAX_MACRO_DEPTH} levels")
        self._open_macros.append(name)


def _cycle(open_names: list[str], name: str) -> str:
    return " -> ".join([*open_names[open_names.index(name) :], name])
