"""Which dispatches to simulate, and in which order of preference."""

import itertools
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeVar

from wgslbuild.running.capture.contents import Contents, Flow, Known, assemble, computed
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.steps import Kernel, Launch, Upload

T = TypeVar("T")

REPEAT = "repeats with the same pipeline, sizes and uniforms"
SAMPLED = "left out to bound the work for each pipeline (--timeout raises the bound)"

# A small read-only buffer often holds parameters, as a uniform does.
_PARAMETER_BYTES = 256
_MOST_UNIFORM_BYTES = 2**16
_MOST_FOR_A_KERNEL = 512
_MOST_COMPUTED_BYTES = 256 * 2**20
# To get a late repeat's inputs, all before it must be replayed, so repeats are taken from these.
_EARLY_DISPATCHES = 256
_MOST_WITH_OTHER_INTEGERS = 8
_INTEGERS = re.compile(r"\b([iu]32|vec\d[iu])\b")


def choose(
    flow: Flow, folder: Folder, launches: Sequence[Launch], scale: float
) -> tuple[dict[Kernel, list[Launch]], dict[Launch, str]]:
    """Each kernel's candidates, the best first, and why each other dispatch is none."""
    groups: dict[Kernel, dict[Hashable, dict[Hashable, list[Launch]]]] = {}
    for launch in launches:
        by_uniforms = groups.setdefault(launch.kernel, {}).setdefault(launch.sizes, {})
        by_uniforms.setdefault(_parameters(launch, flow.inputs[launch], folder), []).append(launch)
    left_out = dict.fromkeys(launches, REPEAT)
    ranked = []
    for by_sizes in groups.values():
        # Other sizes come before other uniforms, and those before repeats.
        alike = list(_in_turn([_spread(list(g.values())) for g in _spread([*by_sizes.values()])]))
        left_out.update((same[0], SAMPLED) for same in alike)
        early = (
            [r for r in same if r.number < same[0].number + _EARLY_DISPATCHES] for same in alike
        )
        repeats = list(_in_turn([_best_repeats(flow, same) for same in early]))
        ranked.append(
            [*(same[0] for same in alike), *repeats][: int(_MOST_FOR_A_KERNEL * scale) + 1]
        )
    chosen: dict[Kernel, list[Launch]] = {}
    room = _MOST_COMPUTED_BYTES
    for launch in _in_turn(ranked):
        size = sum(piece.end - piece.start for _, piece in computed(flow.inputs[launch]))
        if size <= room or launch.kernel not in chosen:
            room -= min(size, room)
            chosen.setdefault(launch.kernel, []).append(launch)
    return chosen, left_out


def _best_repeats(flow: Flow, same: list[Launch]) -> list[Launch]:
    """The last, and a few to which the host gave other integers, since those may be indices."""
    by_integers: dict[Hashable, Launch] = {}
    for launch in same:
        pairs = zip(launch.kernel.variables, flow.inputs[launch], strict=False)
        integers = (
            (piece.source.data, piece.offset)
            for variable, contents in pairs
            if _INTEGERS.search(variable["wgslType"])
            for piece in contents
            if isinstance(piece.source, Upload)
        )
        by_integers.setdefault(tuple(integers), launch)
    others = _spread(list(by_integers.values()))[:_MOST_WITH_OTHER_INTEGERS]
    return [launch for launch in dict.fromkeys([same[-1], *others]) if launch is not same[0]]


def _parameters(launch: Launch, inputs: list[Contents], folder: Folder) -> Hashable:
    """Equal for dispatches whose uniforms and indirect counts are."""
    kinds = [*(variable["type"] for variable in launch.kernel.variables), "uniform"]
    nothing: Known = {}
    parts: list[Hashable] = []
    for kind, place, contents in zip(kinds, launch.inputs, inputs, strict=False):
        is_computed = any(computed([contents]))
        if kind == "uniform" and is_computed:
            parts.append(contents)
        elif kind == "uniform" or (kind == "read-only-storage" and place.size <= _PARAMETER_BYTES):
            parts.append(
                hash(assemble(contents, min(place.size, _MOST_UNIFORM_BYTES), folder, nothing))
            )
    return tuple(parts)


def _spread(items: list[T]) -> list[T]:
    """The first, the last, and then the others so that any start of the list is evenly spread."""
    rest = sorted(range(1, len(items) - 1), key=lambda index: -(index & -index))
    return [items[index] for index in dict.fromkeys([0, len(items) - 1, *rest])]


def _in_turn(lists: list[list[T]]) -> Iterator[T]:
    rounds = itertools.zip_longest(*lists)
    return (item for item in itertools.chain.from_iterable(rounds) if item is not None)
