"""Programs made from a recording: all that leads to some outputs, or one dispatch by itself."""

from collections.abc import Iterable
from dataclasses import replace

from wgslbuild.running.capture.contents import Flow, Known, Output, Piece, assemble
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.steps import (
    Download,
    Launch,
    Lost,
    Recording,
    Upload,
    narrowed,
    places_of,
    program_of,
)
from wgslbuild.webgpu.program import (
    Buffer,
    Command,
    Copy,
    Data,
    Program,
    Resource,
    Submit,
)

Parts = dict[Output, tuple[int, int]]
"""The start and end of what is wanted of each output."""


def parts_of(pieces: Iterable[tuple[Output, Piece]]) -> Parts:
    parts: Parts = {}
    for output, piece in pieces:
        start, end = piece.offset, piece.offset + piece.end - piece.start
        known = parts.get(output, (start, end))
        parts[output] = min(start, known[0]) // 4 * 4, -(-max(end, known[1]) // 4) * 4
    return parts


def replay_program(recording: Recording, flow: Flow, parts: Parts) -> Program:
    """The commands that lead to these parts, each of which is copied into an output."""
    needed = set(flow.needed_for(output.launch for output in parts))
    resources = dict(recording.resources)
    backwards: list[Command | Launch | Upload] = []
    used: set[str] = set()
    for step in reversed(recording.steps):
        if isinstance(step, Launch) and step in needed:
            for slot, bound in step.outputs.items():
                if part := parts.get(output := Output(step, slot)):
                    source = narrowed(bound, part[0], part[1] - part[0])
                    resources[name := output_name(output)] = Buffer(source.size)
                    backwards.append(Copy(source, replace(source, resource=name, offset=0)))
        elif isinstance(step, Submit):
            if not (backwards and isinstance(backwards[-1], Launch | Copy)):
                continue
        elif isinstance(step, Launch | Download | Lost) or step.target.resource not in used:
            continue
        backwards.append(step)
        used.update(place.resource for place in places_of(step))
    # Weights would take twice the memory as commands.
    steps = []
    touched: set[str] = set()
    for kept in reversed(backwards):
        if isinstance(kept, Upload) and not (kept.target.resource in touched or kept.target.offset):
            name = kept.target.resource
            resources[name] = replace(resources[name], start=kept.data)
        else:
            steps.append(kept)
        touched.update(place.resource for place in places_of(kept))
    return program_of(steps, resources, list(map(output_name, parts)))


def output_name(output: Output) -> str:
    return f"output {output.slot} of dispatch {output.launch.number}"


def program_alone(
    launch: Launch, flow: Flow, folder: Folder, known: Known
) -> tuple[Program, dict[str, bytes]]:
    """Each input is a resource of its own, named after its index, that starts as it really did."""
    blobs: dict[str, bytes] = {}
    resources: dict[str, Resource] = {}
    places = []
    for index, (place, contents) in enumerate(zip(launch.inputs, flow.inputs[launch], strict=True)):
        size = -(-place.size // 4) * 4
        data = Data.stored_in(blobs, assemble(contents, size, folder, known))
        resources[str(index)] = Buffer(size, data)
        places.append(replace(place, resource=str(index), offset=0))
    counts = launch.workgroups if isinstance(launch.workgroups, tuple) else places.pop()
    alone = replace(launch, bindings=tuple(places), workgroups=counts)
    return program_of([alone], resources, list(map(str, launch.outputs))), blobs
