"""How many shaders executed the statements of each source line, on the simulator."""

from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet

from wgslbuild.building.units.shader import Shader
from wgslbuild.building.workspace.coverage.rendered import Counts
from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.parser import parse

_NEVER_RUN = tree.Block | tree.Continuing | tree.ConstAssert


def executed_lines(runs: Iterable[tuple[Shader, AbstractSet[int]]]) -> Counts:
    """Each shader comes with the lines of its own text that ran."""
    counts: Counts = {}
    for shader, ran in runs:
        source_map = shader.source_map()
        hits: dict[tuple[str, int], bool] = {}
        for start in _statements(shader.text):
            if (span := source_map.to_source(start, start + 1)) and span.line:
                place = span.file, span.line
                hits[place] = hits.get(place, False) or shader.lines.position(start)[0] in ran
        for (file, line), hit in hits.items():
            lines = counts.setdefault(file, {})
            lines[line] = lines.get(line, 0) + hit
    return counts


def _statements(wgsl: str) -> Iterator[int]:
    for node in tree.walk(parse(wgsl)):
        for statement in node.statements if isinstance(node, tree.Block) else ():
            if not isinstance(statement, _NEVER_RUN):
                yield statement.start
