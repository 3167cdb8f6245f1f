"""A capture as a kernel's case: its present text replaces the recorded one."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.workspace import Workspace
from wgslbuild.running.capture.contents import Flow, Output, Piece, computed
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.programs import output_name, replay_program
from wgslbuild.running.capture.reader import read_recording
from wgslbuild.running.capture.shaders import Shaders
from wgslbuild.running.capture.steps import Download, Launch, RecordedModule, Recording
from wgslbuild.running.cases.case import Attempt, Case, Expected, Trial, Wants, tried
from wgslbuild.running.cases.comparison import Check, Tolerance
from wgslbuild.running.cases.fields import Field, declared_fields
from wgslbuild.running.cases.textures import texel_field
from wgslbuild.running.cases.variants import KernelVariant, variants_of
from wgslbuild.running.executors.protocol import Skip
from wgslbuild.running.sim.findings import Finding, KernelError, NotSimulated
from wgslbuild.running.sim.simulator import simulate
from wgslbuild.webgpu.device import Device, Needs
from wgslbuild.webgpu.program import Program, TextureView

# The recording was made on another device, often through many kernels.
_TOLERANCE, _COARSE_TOLERANCE = 1e-4, 1e-2
_MOST_COMPARED_BYTES = 256 * 2**20
_LEAST_LIKENESS = 0.6


class ReadBack(NamedTuple):
    """A part of a dispatch's output that the application read back."""

    download: Download
    output: Output
    piece: Piece

    def recorded(self, folder: Folder) -> bytes:
        size = self.piece.end - self.piece.start
        return folder.part(self.download.data.key, self.piece.start, size).ljust(size, b"\0")

    def in_binding(self, data: bytes) -> bytes:
        """The part at its place in the binding, with zeros around it."""
        return (bytes(self.piece.offset) + data).ljust(self.output.size, b"\0")


def leaves_results_open(finding: Finding) -> bool:
    """Whether devices may rightly give different results for a kernel with this finding."""
    if finding.code in ("race", "subgroup-size", "out-of-bounds"):
        return finding.severity == "error"
    return finding.code in ("atomic-order", "non-finite")


def fields_of(output: Output) -> list[Field]:
    kernel = output.launch.kernel
    variable, facts = kernel.variables[output.slot], kernel.module.shader.facts
    assert facts
    if isinstance(view := output.launch.bindings[output.slot], TextureView):
        return [texel_field(view)._replace(name=variable["name"])]
    shape = variable.get("shape")
    return list(declared_fields(variable["name"], shape, facts["structs"], output.size))


@dataclass(frozen=True, eq=False)
class CapturedCase(Case):
    workspace: Workspace
    folder: Folder
    recorded: Recording
    replacements: Mapping[str, Shader]
    """The shader that replaces each recorded module, by that module's text."""

    def attempts(self, devices: Mapping[str, Device], wants: Wants) -> Iterator[Attempt]:
        for text, shader in self.replacements.items():
            recording = read_recording(
                self.folder, Shaders(self.workspace, self.folder, {text: shader})
            )
            flow = Flow(recording)
            own = [launch for launch in flow.inputs if launch.kernel.module.shader is shader]
            if wants((variant := _variant(shader, own)).name):
                trial = tried(self._trial, recording, flow, own, shader)
                yield Attempt(variant.name, dict.fromkeys(devices, trial), variant.key)

    def _trial(self, recording: Recording, flow: Flow, own: list[Launch], shader: Shader) -> Trial:
        self._require_fit(recording, own, shader)
        blocked, affected = flow.blocked(lambda _: None), set(own)
        for launch in flow.inputs:
            affected.update([launch] if not affected.isdisjoint(flow.producers(launch)) else ())
        if not (runnable := [launch for launch in own if launch not in blocked]):
            raise Skip(f"its dispatches depend on {blocked[own[0]]}")
        read_backs = _read_backs(flow, affected - blocked.keys())
        seen = {launch.kernel for launch in flow.needed_for(o.launch for o in read_backs)}
        firsts = {launch.kernel: launch for launch in reversed(runnable)}
        unread = self._recorded_twins([one for one in firsts.values() if one.kernel not in seen])
        parts = {then: (0, then.size) for then in unread.values()}
        original = replay_program(self.recorded, Flow(self.recorded), parts) if unread else None

        @functools.cache
        def expected() -> Expected:
            checks, lacking = self._simulated(original, unread) if original else Expected()
            for output, some in read_backs.items():
                recorded = ((one.piece.offset, one.recorded(self.folder)) for one in some)
                checks = [*checks, *_checks(output, recorded)]
            return Expected(checks, lacking)

        key = [
            (output_name(output), one.download.data, one.piece[:2], one.piece.offset)
            for output, some in read_backs.items()
            for one in some
        ]
        outputs = [*read_backs, *unread]
        program = replay_program(recording, flow, {output: (0, output.size) for output in outputs})
        shaders = {module.shader.text: module.shader for module in recording.modules.values()}
        used = [shaders[module.code] for module in program.modules]
        features = (
            f for one in used for _, entry in one.entry_facts() for f in entry["requiredFeatures"]
        )
        return Trial(
            program,
            self.folder,
            {one.text: one.unit for one in used},
            content_hash(repr((key, original and original.digest)).encode()),
            expected,
            {output_name(output): fields_of(output) for output in outputs},
            Needs(frozenset(features)),
        )

    def _require_fit(self, recording: Recording, own: list[Launch], shader: Shader) -> None:
        """What the present text no longer runs or writes would be compared with nothing."""
        before, now = _written(self.recorded), _written(recording)
        if not own or recording.left_out.keys() - self.recorded.left_out.keys():
            problem = "the capture's dispatches do not fit the entries and bindings of {}"
        elif dropped := [output for place, output in before.items() if place not in now]:
            name = dropped[0].launch.kernel.variables[dropped[0].slot]["name"]
            problem = f"{{}} no longer uses `{name}` as the output that it is in the capture"
        else:
            return
        hint = "if that is meant, record it again"
        raise InputError(problem.format(shader.name), code="test", file=self.file, hint=hint)

    def _recorded_twins(self, launches: list[Launch]) -> dict[Output, Output]:
        """Each of their outputs, and the same one in the capture as it was recorded."""
        before = _written(self.recorded)
        places = {_place(one, n): Output(one, n) for one in launches for n in one.outputs}
        return {output: before[place] for place, output in places.items() if place in before}

    def _simulated(self, original: Program, twins: Mapping[Output, Output]) -> Expected:
        """Results that the application never read, as it only draws them, are the old text's."""
        lacking = "an entry's results were not read back, and its recorded text"
        try:
            result = simulate(original, self.folder)
        except (NotSimulated, KernelError) as reason:
            return Expected(lacking=Skip(f"{lacking} cannot be simulated: {reason}"))
        if faults := [found.code for found in result.findings if leaves_results_open(found)]:
            return Expected(lacking=Skip(f"{lacking} has no one result ({faults[0]})"))
        checks: list[Check] = []
        for now, then in twins.items():
            checks += _checks(now, [(0, result.outputs[output_name(then)])])
        return Expected(checks)


def _place(launch: Launch, slot: int) -> tuple[int, int, int]:
    return launch.number, launch.kernel.layout[slot].group, launch.kernel.layout[slot].binding


def _written(recording: Recording) -> dict[tuple[int, int, int], Output]:
    launches = (step for step in recording.steps if isinstance(step, Launch))
    return {_place(one, slot): Output(one, slot) for one in launches for slot in one.outputs}


def _read_backs(flow: Flow, launches: Collection[Launch]) -> dict[Output, list[ReadBack]]:
    """All the parts of each output, for as many outputs as there is room."""
    found: dict[Output, list[ReadBack]] = {}
    room = _MOST_COMPARED_BYTES
    for download, contents in flow.downloads:
        for output, piece in computed([contents]):
            if output.launch in launches and (output in found or output.size <= room):
                room -= 0 if output in found else output.size
                found.setdefault(output, []).append(ReadBack(download, output, piece))
    return found


def _variant(shader: Shader, launches: Sequence[Launch]) -> KernelVariant:
    """Picks the variant that is nearest to what the application ran."""
    ran = {(launch.kernel.entry, launch.kernel.constants) for launch in launches}
    entries = {entry for entry, _ in ran}
    return max(
        variants_of(shader),
        key=lambda v: ((v.entry, tuple(sorted(v.constants.items()))) in ran, v.entry in entries),
    )


def _checks(output: Output, parts: Iterable[tuple[int, bytes]]) -> Iterator[Check]:
    """`parts` are the expected bytes, each with its offset in the binding."""
    data, is_expected = bytearray(output.size), np.zeros(output.size, bool)
    for offset, part in parts:
        data[offset : offset + len(part)] = part
        is_expected[offset : offset + len(part)] = True
    for field in fields_of(output):
        field = field._replace(name=f"{field.name} after dispatch {output.launch.number}")
        values, is_read = field.read(bytes(data)), is_expected[field.offsets().reshape(field.shape)]
        tolerance = Tolerance()
        if values.dtype.kind == "f":
            sizes = np.abs(values[is_read & np.isfinite(values) & (values != 0)], dtype=np.float64)
            # A small number may be a sum of typical ones that cancelled.
            is_coarse = values.itemsize == 2 or str(field.format).endswith(("16float", "ufloat"))
            share, typical = (
                _COARSE_TOLERANCE if is_coarse else _TOLERANCE,
                np.median(sizes) if sizes.size else 1,
            )
            tolerance = Tolerance(share * float(typical) + field.step, share, allow_nan=True)
        yield Check(output_name(output), field, np.ma.array(values, mask=~is_read), tolerance)


def captured_case(
    workspace: Workspace, suite: str, path: str, shaders: Sequence[Shader]
) -> CapturedCase:
    """Raises `InputError` if the capture is damaged, or has no module like one of the shaders."""
    file = workspace.db.files.display(path)
    recording = read_recording(folder := Folder(path, file), own := Shaders(workspace, folder))
    texts = {shader.text for shader in shaders}
    # A module that is still some other kernel's is not an old version of this one.
    modules = [
        module
        for module in recording.modules.values()
        if module.shader.text in texts or module.shader.text not in own.project_units
    ]
    if not (replacements := _match(modules, shaders)) and shaders:
        hint = "record it again, or label the module with the kernel's file name"
        raise InputError(f"the capture has no module like {suite}", file=file, hint=hint)
    name = file.rpartition("/")[2]
    return CapturedCase(suite, name, file, None, workspace, folder, recording, replacements)


def _match(modules: Collection[RecordedModule], shaders: Sequence[Shader]) -> dict[str, Shader]:
    """Pairs each module with at most one shader, and the reverse, the most alike first."""
    scored = [
        (_likeness(module, shader), module.shader.text, shader)
        for module in modules
        for shader in shaders
        if any(variant.entry in module.entries for variant in variants_of(shader))
    ]
    pairs: dict[str, Shader] = {}
    for likeness, text, shader in sorted(scored, key=lambda item: -item[0]):
        if likeness >= _LEAST_LIKENESS and text not in pairs and shader not in pairs.values():
            pairs[text] = shader
    return pairs


def _likeness(module: RecordedModule, shader: Shader) -> float:
    """The share of phrases in common, plus one for the same label and one for the same bindings."""
    if module.shader.text == shader.text:
        return float("inf")
    old, new = _phrases(module.shader), _phrases(shader)
    share = len(old & new) / len(old | new)
    names = shader.name, shader.name.rpartition("/")[2].removesuffix(".wgsl"), shader.unit.group
    is_labelled = module.label.partition("#")[0] in (*names, f"{names[1]}.wgsl")
    return share + is_labelled + (_bindings(module.shader) == _bindings(shader))


def _phrases(shader: Shader) -> set[tuple[str, ...]]:
    tokens = re.findall(r"\w+|\S", shader.text)
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))


def _bindings(shader: Shader) -> set[tuple[object, ...]]:
    used = (binding for _, entry in shader.entry_facts() for binding in entry["bindings"])
    return {(one["group"], one["binding"], one["name"], one["wgslType"]) for one in used}
