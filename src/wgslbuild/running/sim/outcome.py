"""The findings that need a run's end: what reached its outputs, and what never was written."""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from wgslbuild.running.sim.findings import Finding, Site
from wgslbuild.running.sim.machine import Log
from wgslbuild.running.sim.memory import ByteBlock
from wgslbuild.running.sim.values import Array
from wgslbuild.running.sim.variables import CompiledVariable
from wgslbuild.webgpu.program import Program, Unwritten

_PART = 2**20


class Writer(NamedTuple):
    """The last variable that could write a buffer."""

    variable: CompiledVariable
    offset: int
    size: int
    command: int


def output_findings(
    program: Program,
    log: Log,
    outputs: Mapping[str, ByteBlock],
    writers: Mapping[str, Writer],
    entry: Site | None,
) -> dict[Hashable, Finding]:
    """All of a run's findings. `entry` is the last entry point that ran."""
    findings, suspects = log.findings.by_key(), log.suspects.by_key()
    reached: set[Hashable] = set()
    for name, block in outputs.items():
        writer = writers.get(name)
        must_be_filled = isinstance(program.resources[name].start, Unwritten)
        if must_be_filled and (finding := _unwritten(name, block, writer, entry)):
            findings["unwritten", name] = finding
        for origin, first in _first_places(block.origins):
            for fault in log.tracer.faults(origin) - reached:
                reached.add(fault)
                if not (suspect := suspects.get(fault)):
                    continue
                if writer:
                    place, element = writer.variable.describe(max(2 * first - writer.offset, 0))
                    findings[fault] = _harms(
                        suspect, f"reaches `{place}`", writer.variable, element
                    )
                else:
                    findings[fault] = _harms(suspect, "is copied to an output")
    for fault, variable in log.guards.items():
        if fault not in reached and (suspect := suspects.get(fault)):
            effect = f"decides whether `{variable.name}` is written"
            findings[fault] = _harms(suspect, effect, variable)
        reached.add(fault)
    for key in (log.tracer.discarded - reached) & findings.keys():
        findings[key] = findings[key]._replace(
            severity="warning",
            message=f"{findings[key].message}; `select` discards the value",
            hint="clamp the index: `select` evaluates both of its values",
            discarded=True,
        )
    return findings


def _unwritten(
    name: str, block: ByteBlock, writer: Writer | None, entry: Site | None
) -> Finding | None:
    if block.unwritten is None or not np.count_nonzero(block.unwritten):
        return None
    hint = "check the dispatch's size and the kernel's indices"
    if writer is None:
        message = f"nothing writes the output `{name}`"
        return entry and Finding("unwritten", "error", message, entry, hint, name)
    variable, offset, size, command = writer
    flags = block.unwritten[offset // 2 : (offset + size) // 2]
    count, first_offset = variable.left_unwritten(flags, size)
    if not count:
        return None
    first, element = variable.describe(first_offset)
    others = f", nor {count - 1:,} more of its numbers" if count > 1 else ""
    message, site = f"nothing writes `{first}`{others}", variable.first_store or variable.site
    finding = Finding("unwritten", "error", message, site, hint, variable.name, element)
    return finding._replace(occurrences=count, command=command)


def _first_places(origins: Array | None) -> Iterator[tuple[Array, int]]:
    """Each distinct origin and its first index. It searches in chunks, to save memory."""
    if origins is None:
        return
    for start in range(0, len(origins), _PART):
        present, places = np.unique(origins[start : start + _PART], return_index=True)
        yield from zip(present, (start + places).tolist(), strict=True)


def _harms(
    suspect: Finding,
    effect: str,
    variable: CompiledVariable | None = None,
    element: int | None = None,
) -> Finding:
    finding = suspect._replace(message=f"{suspect.message}, and the value {effect}")
    if variable is None:
        return finding
    written = variable.first_store or variable.site, f"`{variable.name}` is written here"
    return finding._replace(variable=variable.name, element=element, related=(written,))
