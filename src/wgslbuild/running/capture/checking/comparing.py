"""Whether an engine's replay gives what the application read back."""

from collections.abc import Collection
from typing import NamedTuple

from wgslbuild.running.capture.contents import Flow, Known, computed, known_part
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.steps import Kernel, Recording, program_of
from wgslbuild.running.cases.captured import ReadBack, fields_of
from wgslbuild.running.cases.case import Trial
from wgslbuild.running.testing.outputs import difference


class Compared(NamedTuple):
    downloads: set[int]
    """The indices of those of which every computed byte was compared."""
    mismatches: list[tuple[int, int, int, str]]
    """The download's index, the dispatch's number, its slot, and the difference in words."""


def compare(
    recording: Recording,
    flow: Flow,
    folder: Folder,
    engine: str,
    known: Known,
    unordered: Collection[Kernel],
) -> Compared:
    """What depends on an `unordered` kernel may differ for a reason that a finding gives."""
    compared = Compared(set(), [])
    settled: set[tuple[Kernel, int]] = set()
    for index, (download, contents) in enumerate(flow.downloads):
        is_whole = True
        for output, piece in computed([contents]):
            read_back = ReadBack(download, output, piece)
            replayed, recorded = known_part(piece, known), read_back.recorded(folder)
            is_whole &= replayed is not None
            key = output.launch.kernel, output.slot
            if replayed is None or replayed == recorded or key in settled:
                continue
            upstream = flow.needed_for([output.launch])
            if any(launch.kernel in unordered for launch in upstream):
                settled.add(key)
                is_whole = False
                continue
            program = program_of(
                {one.kernel: one for one in upstream}.values(), recording.resources
            )
            trial = Trial(program, {}, {}, fields={"": fields_of(output)})
            runs = {"the recorded device": recorded, engine: bytes(replayed)}
            placed = {name: {"": read_back.in_binding(data)} for name, data in runs.items()}
            if words := difference(trial, placed):
                settled.add(key)
                compared.mismatches.append((index, output.launch.number, output.slot, words))
        if is_whole:
            compared.downloads.add(index)
    return compared
