"""For `init`: which of a repository's shaders can be built as they stand, and why others cannot."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, plural, with_ellipsis
from wgslbuild.base.paths import is_wesl
from wgslbuild.inputs.db.files import Files, join
from wgslbuild.language.dialects import detect, sightings
from wgslbuild.language.dialects.hosts import host_language, split_source
from wgslbuild.language.dialects.hosts.strings import HostString, read_host
from wgslbuild.language.dialects.obstacles import UNLISTED_FILE, UNLISTED_STRING, Obstacle
from wgslbuild.language.dialects.wesl import Wesl
from wgslbuild.language.dialects.wesl.packages import Site
from wgslbuild.language.wgsl.lexer import without_comments

Search = Callable[[Callable[[str], bool]], dict[str, str]]
"""Gives the text of each host file that passes a test, by name."""

_DECLARATION = re.compile(r"\b(?:fn|struct|const|override|alias|var(?:<[\w, ]*+>)?)\s+(\w+)")
_REPLACED = re.compile(r"""replace\w*+\(\s*+(?:\w++,\s*+)?(?:["'`]|/(?:\\b)?)(\w+)""")
_MOST_NAMED = 3

NEEDS_VALUES = Obstacle(
    "it needs flags or constants from its host",
    "name it in a [kernel.NAME] with 'params', and fill in any [wesl.constants]",
)


class Triage(NamedTuple):
    """A shader is named by its file, or as `app.js#blur`."""

    strings: list[str]
    """Those that can be built."""
    held: dict[str, Obstacle]
    prepend: dict[str, str]
    """By shader file: the only fragment that declares all the names that it lacks."""

    def findings(self) -> Iterator[str]:
        if self.strings:
            yield f"found {plural(len(self.strings), 'shader')} in strings: {_files(self.strings)}"
        by_reason: dict[tuple[str, str], list[str]] = {}
        for name, (reason, hint, _) in self.held.items():
            by_reason.setdefault((reason, hint), []).append(name)
        for (reason, hint), names in by_reason.items():
            yield f"will not check {plural(len(names), 'shader')} in {_files(names)}: {reason}"
            yield f"  to check it: {hint}"


def triage(
    shader_files: Mapping[str, str], others: Mapping[str, str], fragments: list[str], hosts: Search
) -> Triage:
    """The texts are by file. `fragments` are the shader files that nothing is known to use."""
    held: dict[str, Obstacle] = {}
    whole: dict[str, str] = {}
    for file, text in {**shader_files, **others}.items():
        for string, _, _, obstacle in sightings.shaders_in(file, text):
            name = f"{file}#{string}" if string else file
            if obstacle not in (UNLISTED_FILE, UNLISTED_STRING):
                held[name] = obstacle
            else:
                whole[name] = _strings(file, text)[string].text if string else text
    lacking = {
        name: missing
        for name, text in whole.items()
        if not (is_wesl(name) or detect.guess_dialect([text]))
        if (missing := sightings.undeclared_names(text))
    }
    # A name that nothing declares is a mistake, which the build will report.
    declaring: dict[str, set[str]] = {}
    for fragment in fragments:
        for word in _declared(shader_files[fragment]):
            declaring.setdefault(word, set()).add(fragment)
    by_host = _declared_by_hosts({word for words in lacking.values() for word in words}, hosts)
    prepend = {}
    for name, missing in lacking.items():
        sources = {fragment for word in missing for fragment in declaring.get(word, ())}
        if len(sources) == 1 and name in shader_files and by_host.isdisjoint(missing):
            prepend[name] = sources.pop()
        elif sources or not by_host.isdisjoint(missing):
            held[name] = sightings.incomplete(missing)
    return Triage([n for n in whole if n not in held and n not in shader_files], held, prepend)


def lacks_host_values(files: Files, name: str, folder: str, crates: Mapping[str, str]) -> bool:
    """Whether a WESL root in a kernels folder links only with flags or constants from its host."""
    top = files.path(folder.rstrip("/") or ".")

    def read(module: str) -> str | None:
        path = os.path.normpath(join(top, module))
        return None if files.read(path) is None else files.text(path)

    packages = [(crate, posixpath.relpath(path, folder or ".")) for crate, path in crates.items()]
    wesl = Wesl(packages, Site(top, files.root, files.real_path))
    try:
        return not detect.count_entry_points(wesl.expand(name[len(folder) :], {}, read).text)
    except InputError as error:  # any other fault is for the build to report
        return str(error).endswith(("has no value", "with these flags"))


def _strings(file: str, text: str) -> dict[str, HostString]:
    return read_host(text, host_language(file) or "").strings


def _declared_by_hosts(words: set[str], hosts: Search) -> set[str]:
    """The names that hosts replace, or declare in a string with no entry point."""

    def mentions_one(text: str) -> bool:
        return not words.isdisjoint(_DECLARATION.findall(text) + _REPLACED.findall(text))

    texts = hosts(mentions_one).items() if words else ()
    strings = (string for file, text in texts for string in _strings(file, text).values())
    declared = {word for s in strings if not s.entries for word in _declared(s.text)}
    return declared.union(*(_REPLACED.findall(text) for _, text in texts))


def _declared(text: str) -> Iterator[str]:
    """Yields the names declared at module scope.

    The text may be only a part of a declaration, so it is not parsed.
    """
    depth = 0
    for token in re.finditer(rf"[{{}}]|{_DECLARATION.pattern}", without_comments(text)):
        if token[1] and depth == 0:
            yield token[1]
        depth += {"{": 1, "}": -1}.get(token[0], 0)


def _files(names: list[str]) -> str:
    files = list(dict.fromkeys(split_source(name)[0] for name in names))
    return ", ".join(with_ellipsis(files, _MOST_NAMED))
