"""How many shaders render each line of a template, or of a file in another dialect."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from wgslbuild.base.spans import Lines
from wgslbuild.building.units.shader import Shader, expand
from wgslbuild.building.units.sources import FileSource, string_of
from wgslbuild.inputs.db.query import Database
from wgslbuild.language.dialects.blanking import CAPTURED, SHARED_DIRECTIVE, without_directives

Counts = dict[str, dict[int, int]]
"""By file and line."""

_GUARD = re.compile(r"\{\{[-+]?\s*raise_exception\(")
_INCLUDE = re.compile(
    r"""(?:\{%[-+]?|^[ \t]*#)[ \t]*include\s*["']([^"'\n]+)["']\s*(?:[-+]?%\}|$)""", re.M
)


def files_of(shader: Shader) -> list[str]:
    """The sources that a file or a variant was expanded from."""
    files = shader.db.files
    return [
        name
        for name in expand.files_read(shader.db, shader.unit)
        if files.type_of(files.path(name)) == "file"
    ]


def rendered_lines(db: Database, shaders: Sequence[Shader]) -> Counts:
    """Only lines that have code of their own are counted."""
    used: dict[str, Counter[int]] = {}
    unknown: set[str] = set()
    for shader in shaders:
        source = shader.unit.source
        if isinstance(source, FileSource) and source.dialect != "wgsl" and not string_of(source):
            files = files_of(shader)
        elif shader.unit.origin == "pass":
            files = [source.file]
        else:
            continue
        source_map = shader.source_map()
        if not source_map.pieces:
            unknown.update(files)
        for file in files:
            used.setdefault(file, Counter())
        for file, line in set(source_map.lines_used()):
            used.setdefault(file, Counter())[line] += 1
    # A file outside the project is a library, of which nobody uses all.
    texts = {
        file: db.files.text(db.files.path(file))
        for file in used
        if not (file.startswith("../") or os.path.isabs(file) or "node_modules/" in file)
    }
    words = Counter(word for text in texts.values() for word in re.findall(r"\w+", text))
    return {
        file: _count(file, text, used[file], words, used)
        for file, text in texts.items()
        if file not in unknown
    }


def _count(
    file: str, text: str, used: Counter[int], words: Counter[str], read: Iterable[str]
) -> dict[int, int]:
    lines, is_wesl = Lines.of(text), file.lower().endswith(".wesl")
    counts = {
        number: used[number]
        for number, code in enumerate(without_directives(text).split("\n"), 1)
        if re.search(r"\w", code) and not (is_wesl and SHARED_DIRECTIVE.match(code))
    }
    for guard in _GUARD.finditer(text):
        counts.pop(lines.position(guard.start())[0], None)
    for block in CAPTURED.finditer(text):
        inside = range(lines.position(block.start())[0], lines.position(block.end())[0] + 1)
        if words[block["name"]] > 1 and not any(counts.get(number) for number in inside):
            counts = {number: count for number, count in counts.items() if number not in inside}
    for include in _INCLUDE.finditer(text):
        name = os.path.basename(include[1])
        if not any(os.path.basename(other) == name for other in read):
            counts.setdefault(lines.position(include.start(1))[0], 0)
    return counts
