"""A host file's WGSL strings: the literals that make up each, and the name that it goes by."""

import functools
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from wgslbuild.base.spans import Lines
from wgslbuild.language.dialects.detect import count_entry_points
from wgslbuild.language.dialects.hosts.literals import Literal, scan
from wgslbuild.language.dialects.hosts.values import Part, parts_of
from wgslbuild.language.wgsl.lexer import without_comments

_WGSL = re.compile(r"(?<![A-Za-z_])(?:fn|struct|const|var|alias|override|enable)\b")
_NEARBY = 300

# In the code that these are matched against, each literal is a run of quotation marks.
# First, what joins a literal to another or to a simple value, such as `+ size(n) +`.
_OPERAND = r"(?:[\w$.]|::|->|\[[^\[\]\"]*+\]|\([^()\"]*+\)){1,80}+"
_PLUS = r"[\s\\]*+(?:\+|<<)[\s\\]*+"
_BETWEEN = re.compile(rf"{_PLUS}(?:({_OPERAND}){_PLUS})?")
_MACRO = re.compile(r"[\s\\]*+([A-Z_]\w*+(?:\(\w*\))?)[\s\\]*+")
_OPERAND_BEFORE = re.compile(rf"(?:(?<![\w$.])({_OPERAND})\s*+)?(?:\+=?|<<)[\s\\]*+\Z")
_OPERAND_AFTER = re.compile(rf"(?:\.to_(?:owned|string)\(\))?{_PLUS}&?({_OPERAND})?")

# Formatting makes `{n}` a hole: `format!("...")`, `"...".format()`, or either by a variable's name.
_FORMAT_CALL = re.compile(r"\b(?:format\w*!?\s*[({]|write\w*!\s*\([^(),]*,)\s*\Z")
_FORMAT_METHOD = re.compile(r"[\s)]*\.format(?:_map)?\(")
_FORMATTED_NAMES = re.compile(r"\b\w++(?=\.format(?:_map)?\()|(?<=::format\()\w+")

# Signs that the host edits a string or joins it to others: after it, before it, and by its name.
_PATCHED = re.compile(r"[\s)]*(?:%|\.(?:replace|concat|split))")
_COLLECTED = re.compile(
    r'(?:\b(?:push\w*|append|\w*printf|write\w*!?|concat!?)\s*\([^();]*|\[[\s",]*)\Z'
)
_JOINED_NAMES = re.compile(
    r"\b\w++\s*+(?:[+%]|\.(?:replace|concat|split))|\+=?\s*+&?\w+"
    r"|\b(?:format\w*|concat\w*|replace\w*|join|push_str)!?\((?:[^()]++|\([^()]*+\)){0,20}+"
    r"|\[[\w\s,]++\]\.join"
)

# `name =`, `name: Type =`, `name[] =`, `name:`, C++'s `name{` or `#define name`.
_NAME = re.compile(
    r"(?<![\w$:])(?:(\w++)\$?\s*+(?:(?::[^=,(){};:\n]*+|\[\w*\]\s*+)?\+?=(?![=>])|:(?!:)|\{(?=\s*\Z))"
    r"|define\s+(\w+))"
)
_FUNCTION = re.compile(r"\b(?:function|def|fn)\s+(\w+)")


class HostString(NamedTuple):
    parts: tuple[Part, ...]
    line: int
    entries: int
    is_closed: bool
    is_patched: bool
    """Whether the host seems to change it or add to it, so that it may be no whole shader."""

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    def holes(self) -> list[str]:
        """Lists the string's holes, except those in WGSL's comments."""
        texts = _masked(self.parts)
        code = without_comments("".join(texts))
        placed = zip(self.parts, accumulate(map(len, texts), initial=0), strict=False)
        return list(dict.fromkeys(p.text for p, at in placed if p.is_hole and code[at] == "$"))


class HostFile(NamedTuple):
    strings: dict[str, HostString]
    """By name. Those with no entry point are here so that others can `prepend` them."""
    rest: str
    """The file, with its comments and these strings blanked."""


@functools.lru_cache(maxsize=8)
def read_host(text: str, language: str) -> HostFile:
    return _Reader(text, language).read()


class _Reader:
    def __init__(self, text: str, language: str) -> None:
        self._text = text
        self._language = language
        self._lines = Lines.of(text)
        tokens = list(scan(text, language))
        self._literals = [token for token in tokens if isinstance(token, Literal)]
        self._unread = [token[:2] for token in tokens if not isinstance(token, Literal)]
        self._code = _filled(
            _filled(text, self._unread, " "), [literal[:2] for literal in self._literals], '"'
        )
        self._functions = [(m.start(), m[1]) for m in _FUNCTION.finditer(self._code)]
        self._formatted = set(_FORMATTED_NAMES.findall(self._code))
        self._joined = set(re.findall(r"\w+", " ".join(_JOINED_NAMES.findall(self._code))))
        self._joined.update(
            re.findall(r"\$\{(\w++)\}" if language == "javascript" else r"\{(\w++)\}", text)
        )

    def read(self) -> HostFile:
        found = []
        for chain, is_bracketed in self._chains():
            start, end = chain[0].start, chain[-1].end
            if not _WGSL.search(self._text[start:end].replace("\\n", " ").replace("\\t", " ")):
                continue
            before = self._code[max(start - _NEARBY, 0) : start]
            starts_line = not before.replace("\\\n", "").rpartition("\n")[2].strip()
            if self._language == "python" and starts_line and not is_bracketed:
                self._unread.append((start, end))  # a docstring
                continue
            name = self._name(before, start)
            string = self._string(chain, name, before)
            found.append((name, string))
            if string.entries:
                self._unread.append((start, end))
        strings: dict[str, HostString] = {}
        taken: Counter[str] = Counter()
        # Shaders choose first, so that another string's name cannot change theirs.
        for name, string in sorted(found, key=lambda item: not item[1].entries):
            taken[name.lower()] += 1
            nth = taken[name.lower()]
            strings[name if nth == 1 else f"{name}-{nth}"] = string
        return HostFile(strings, _filled(self._text, sorted(self._unread), " "))

    def _chains(self) -> Iterator[tuple[list[Literal], bool]]:
        """The literals that one expression joins, and whether that is inside brackets."""
        chain: list[Literal] = []
        depth = position = 0
        for literal in self._literals:
            gap = self._code[position : literal.start]
            if chain and not self._joins(chain[0], gap, depth > 0):
                yield chain, depth > 0
                chain = []
            depth += sum(map(gap.count, "([{")) - sum(map(gap.count, ")]}"))
            chain.append(literal)
            position = literal.end
        if chain:
            yield chain, depth > 0

    def _joins(self, first: Literal, gap: str, is_bracketed: bool) -> bool:
        bare = gap.replace("\\\n", "")
        if self._language == "c++" and (not bare.strip() or _MACRO.fullmatch(gap)):
            return True
        if self._language == "python" and not bare.strip():
            return is_bracketed or "\n" not in bare
        if self._language == "rust" and gap.strip() == ",":
            before = self._code[max(first.start - _NEARBY, 0) : first.start]
            return before.rstrip().endswith("concat!(")
        return bool(_BETWEEN.fullmatch(gap))

    def _name(self, before: str, start: int) -> str:
        """The variable or property that it is assigned to, or else the function that it is in."""
        for _ in range(2):
            before = re.sub(r"\([^()]*\)", " ", before)
        statement = "\n".join(before.rpartition(";")[2].rstrip().split("\n")[-2:])
        names = [match[1] or match[2] for match in _NAME.finditer(statement)]
        if names and not re.search(r"\b(?:return|def|function|fn)\b[^=:]*\Z", statement):
            return names[-1][:100]
        place = bisect(self._functions, (start, ""))
        return self._functions[place - 1][1][:100] if place else "shader"

    def _string(self, chain: list[Literal], name: str, before: str) -> HostString:
        code, start, end = self._code, chain[0].start, chain[-1].end
        has_fields = self._language != "javascript" and bool(
            name in self._formatted
            or _FORMAT_CALL.search(before)
            or _FORMAT_METHOD.match(code, end)
        )
        parts: list[Part] = []
        if operand := _OPERAND_BEFORE.search(before):
            parts.append(_hole(operand[1], start - len(operand[0]), start))
        position = start
        for literal in chain:
            gap = code[position : literal.start]
            if (operand := _BETWEEN.fullmatch(gap) or _MACRO.fullmatch(gap)) and operand[1]:
                parts.append(_hole(operand[1], position, literal.start))
            literal = literal._replace(has_fields=literal.has_fields or has_fields)
            parts += (part for part in parts_of(self._text, literal, self._language) if part.text)
            position = literal.end
        if operand := _OPERAND_AFTER.match(code, end):
            parts.append(_hole(operand[1], *operand.span()))
        text = "".join(_masked(parts))
        is_patched = name in self._joined or _PATCHED.match(code, end) or _COLLECTED.search(before)
        entries = count_entry_points(text) if "{" in text else 0
        is_closed = all(literal.body_end < literal.end for literal in chain)
        line = self._lines.position(start)[0]
        return HostString(tuple(parts), line, entries, is_closed, bool(is_patched))


def _masked(parts: Iterable[Part]) -> list[str]:
    """Each part's text, with `$` for a hole, whose code may look like a comment."""
    return ["$" if part.is_hole else part.text for part in parts]


def _hole(operand: str | None, start: int, end: int) -> Part:
    """Makes the hole for a value that is joined to a literal, spelt as in a JavaScript template."""
    return Part(f"${{{operand or '...'}}}", start, end, is_hole=True)


def _filled(text: str, spans: list[tuple[int, int]], filler: str) -> str:
    """Replaces each character of the spans, which are in order, with `filler`."""
    parts: list[str] = []
    position = 0
    for start, end in spans:
        parts += text[position:start], filler * len(text[max(start, position) : end])
        position = max(position, end)
    return "".join(parts) + text[position:]
