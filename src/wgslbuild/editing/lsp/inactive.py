"""The lines of a file that no variant renders."""

import itertools
import re
from collections.abc import Iterator

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.paths import is_wesl
from wgslbuild.building.checks.checker import Checked
from wgslbuild.editing.lsp.document import ProjectFile
from wgslbuild.editing.lsp.outline import bare_code
from wgslbuild.language.dialects.blanking import CAPTURED, SHARED_DIRECTIVE

INACTIVE = "inactive"


class InactiveLines:
    def __init__(self, document: ProjectFile) -> None:
        self._document = document
        self._name = document.name
        self._lines = bare_code(document.db, self._name).split("\n")
        self._rendered: set[int] = set()
        self._is_known = False
        self._unseen = {n for n, line in enumerate(self._lines, 1) if re.search(r"\w", line)}
        text, lines = document.text
        for match in CAPTURED.finditer(text):
            first, last = (lines.position(offset)[0] for offset in match.span())
            self._unseen -= {*range(first, last + 1)}
        if is_wesl(self._name):
            self._unseen = {
                n for n in self._unseen if not SHARED_DIRECTIVE.match(self._lines[n - 1])
            }

    def add(self, checked: Checked) -> None:
        """Source maps are made only until every line has been seen."""
        if not self._unseen:
            return
        source_map = checked.shader and checked.shader.source_map()
        if not (source_map and source_map.pieces):  # it might have rendered any line
            self._unseen.clear()
            return
        self._is_known = True
        name = self._document.name_in(source_map)
        own = source_map._replace(pieces=[p for p in source_map.pieces if p.file == name])
        self._rendered.update(line for _, line in own.lines_used())
        self._unseen -= self._rendered

    def diagnostics(self) -> Iterator[Diagnostic]:
        if not (self._is_known and self._unseen):
            return
        with_code = (n for n, line in enumerate(self._lines, 1) if line.strip())
        for _, group in itertools.groupby(with_code, self._is_left_out):
            run = list(group)
            if not self._unseen.isdisjoint(run):
                end = run[-1], len(self._lines[run[-1] - 1]) + 1
                yield Diagnostic(
                    "note",
                    INACTIVE,
                    "no variant renders this, so it is not checked",
                    self._name,
                    run[0],
                    1,
                    end_line=end[0],
                    end_column=end[1],
                )

    def _is_left_out(self, line: int) -> bool:
        is_punctuation = not re.search(r"\w", self._lines[line - 1])
        return line in self._unseen or (is_punctuation and line not in self._rendered)
