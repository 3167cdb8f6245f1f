"""The shaders that any file seems to hold, and what keeps each from being built as it stands."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import first_few
from wgslbuild.base.text import line_and_column
from wgslbuild.language.dialects import detect
from wgslbuild.language.dialects.editing import replaced
from wgslbuild.language.dialects.expanding import InputFile
from wgslbuild.language.dialects.hosts import host_language
from wgslbuild.language.dialects.obstacles import (
    CAPTURE,
    INCOMPLETE,
    NAGA_OIL_OBSTACLE,
    UNLISTED_FILE,
    UNLISTED_STRING,
    Obstacle,
    Sighting,
    is_bundle,
)
from wgslbuild.language.wgsl.lexer import without_comments

if TYPE_CHECKING:
    from wgslbuild.language.dialects.hosts.strings import HostString

# An entry point whose words may be spread over several strings, or a Rust macro that holds WGSL.
_SCATTERED = re.compile(
    r"""@(?:compute|vertex|fragment)(?:[\s"'`,+]|\\n|//.{0,200})*+(?:fn\s+\S|@workgroup_size)"""
    r"|\bwgsl!\s*[({]"
)
# The start of a string that the host looks for in some shader, as tests do.
_SOUGHT = re.compile(r"(?:contains?|includes|index_?of|find|match|starts_?with)\(\s*.\Z", re.I)
_MARKUP = re.compile(r"\.(?:html?|vue|svelte|go|java|kt|swift|cs|zig|dart|odin|jl|ipynb)$", re.I)


def shaders_in(file: str, text: str) -> list[Sighting]:
    """Lists the shaders in a file, leaving out code with no entry point."""
    if language := host_language(file):
        return _in_host(file, text, language)
    if _MARKUP.search(file):
        reason = "it is in a language whose strings are not read"
        return _scattered(text, Obstacle(reason, f"move it to a .wgsl file, or {CAPTURE}"))
    if not (entries := detect.count_entry_points(text)):
        return []
    obstacle = foreign_syntax(text)
    if not (obstacle or file.lower().endswith((".wgsl", ".wesl"))):
        hint = f"if the file is all WGSL, name it as a [kernel.NAME]'s 'source'; if not, {CAPTURE}"
        obstacle = Obstacle("its name does not end in .wgsl", hint)
    return [Sighting("", 1, entries, obstacle or UNLISTED_FILE)]


def foreign_syntax(text: str) -> Obstacle | None:
    """What the text has that none of our dialects would expand."""
    if detect.guess_preprocessor([text]) == detect.NAGA_OIL:
        return NAGA_OIL_OBSTACLE
    if detect.is_template(text):
        hint = (
            f"name it as a [kernel.NAME]'s 'template', have a [generator] render it, or {CAPTURE}"
        )
        return Obstacle("it is a Jinja template, or one like it", hint)
    return _holes(detect.placeholders(text))


def string_obstacle(
    string: "HostString", replace: Mapping[str, str], is_completed: bool = False
) -> Obstacle | None:
    """Returns what keeps a string from being built.

    If `is_completed`, the config gives it a dialect or prepends something to it.
    """
    if not string.is_closed:
        return Obstacle("the string is never closed", "close it")
    text = replaced(InputFile("", string.text), replace).text
    unfilled = [hole for hole in string.holes() if not any(hole in key for key in replace)]
    if obstacle := _holes(unfilled) or foreign_syntax(text):
        return obstacle
    if is_completed:
        return None
    if dialect := detect.guess_dialect([text]):
        hint = f'name it in a [kernel.NAME] with dialect = "{dialect}", or {CAPTURE}'
        return Obstacle("it has directives or imports", hint)
    if string.is_patched:
        missing, code = undeclared_names(text), without_comments(text)
        if missing or code.count("{") != code.count("}"):
            return incomplete(missing)
    return None


def incomplete(missing: list[str]) -> Obstacle:
    hint = f"give it the rest with 'prepend' or 'replace', or {CAPTURE}"
    detail = f"it does not declare {', '.join(first_few(missing, 3))}" if missing else ""
    return Obstacle(INCOMPLETE, hint, detail)


def undeclared_names(text: str) -> list[str]:
    from wgslbuild.language.wgsl.calls import BUILTIN_FUNCTIONS
    from wgslbuild.language.wgsl.names import Names
    from wgslbuild.language.wgsl.parser import parse
    from wgslbuild.language.wgsl.predeclared import PLAIN, TEMPLATES

    names = dict.fromkeys(identifier.name for identifier in Names(parse(text)).free)
    known = BUILTIN_FUNCTIONS | TEMPLATES | PLAIN.keys()
    return [name for name in names if name not in known]


def _in_host(file: str, text: str, language: str) -> list[Sighting]:
    from wgslbuild.language.dialects.hosts.strings import read_host

    strings, rest = read_host(text, language)
    found = [
        Sighting(name, string.line, string.entries, string_obstacle(string, {}) or UNLISTED_STRING)
        for name, string in strings.items()
        if string.entries
    ]
    pieces = Obstacle("the host makes it from pieces", CAPTURE)
    found += _scattered(rest, pieces, text)
    if is_bundle(file):
        hint = "check its sources instead, and list it under 'ignore'"
        return [seen._replace(obstacle=Obstacle("it is in a bundle", hint)) for seen in found]
    return found


def _scattered(code: str, obstacle: Obstacle, text: str | None = None) -> list[Sighting]:
    """`text` is the file, if `code` has parts of it blanked."""
    matches = [
        match
        for match in _SCATTERED.finditer(code)
        if not _SOUGHT.search(code, max(match.start() - 40, 0), match.start())
    ]
    if not matches:
        return []
    entries = sum(match[0].startswith("@") for match in matches)
    line = line_and_column(text or code, matches[0].start())[0]
    return [Sighting("", line, max(entries, 1), obstacle)]


def _holes(holes: list[str]) -> Obstacle | None:
    if not holes:
        return None
    hint = f"give each a value under 'replace', or {CAPTURE}"
    shown = [hole if len(hole) <= 60 else f"{hole[:57]}..." for hole in first_few(holes, 4)]
    return Obstacle("it has holes that the host fills", hint, " ".join(", ".join(shown).split()))
