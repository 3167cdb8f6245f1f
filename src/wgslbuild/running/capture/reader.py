"""Turns the logged calls into a `Recording`. This is the one place that knows what they mean."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from wgslbuild.base.spans import Span
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.running.capture.folder import MAX_BYTES, Folder
from wgslbuild.running.capture.steps import (
    CallSite,
    Demand,
    DeviceError,
    Download,
    Kernel,
    Launch,
    Lost,
    RecordedModule,
    Recording,
    RenderPipeline,
    Step,
    Upload,
)
from wgslbuild.webgpu.device import SUBGROUP_KEYS, SUBGROUP_SIZES
from wgslbuild.webgpu.program import Buffer, BufferRange, Clear, Copy, Data, Slot, Submit

T = TypeVar("T")

_FRAME = re.compile(r"(?:\s*at (?:async )?(?:.*? \()?|[^@/]*@)?(.+?):(\d+)(?::(\d+))?\)?")
_LIBRARY = re.compile(r"node_modules|(site|dist)-packages|\.min\.m?js|^https?://(?!127|localhost)")
_BINDING_LIMITS = {
    "uniform": "maxUniformBufferBindingSize",
    "storage": "maxStorageBufferBindingSize",
    "read-only-storage": "maxStorageBufferBindingSize",
}
_CUT = {
    "unwritable": "the disk was full or could not be written, so recording stopped early",
    "too-large": f"recording stopped at its limit of {MAX_BYTES >> 30} GiB of data",
}
# What a call gives if the device refused it, or if it names an object from before the recording.
_INVALID = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)
_REFUSED = "invalid, or using objects made before the recording"
_DRAWN = "a render pass, a query or an image that was not kept"


def read_recording(folder: Folder, shader_for: Callable[[str, str], Shader]) -> Recording:
    """`shader_for` gets a module's file within the capture, and its label."""
    recording = Recording()
    kernels: dict[object, Kernel] = {}
    for index, log in enumerate(folder.log_names()):
        recording.gaps += (why for word, why in _CUT.items() if log.endswith(f".{word}.jsonl"))
        calls = [call.members for call in folder.calls(log)]
        _Reader(folder, recording, f"{index}.", shader_for, kernels).read(calls)
    return recording


class _Pipeline(NamedTuple):
    label: str
    kernel: Kernel | None
    variables: list[Binding]
    """Of all its stages."""
    declared: dict[int, dict[int, dict[str, Any]]]
    """The buffer entries of its layout, by group and binding, unless that is `auto`."""


class _Unrunnable(NamedTuple):
    """A dispatch that is no `Launch`."""

    why: str


@dataclass
class _Encoder:
    steps: list[Step | _Unrunnable] = field(default_factory=list)
    is_valid: bool = True
    pass_start: int = 0


@dataclass
class _Pass:
    encoder: _Encoder
    label: str = ""
    pipeline: _Pipeline | None = None
    groups: dict[int, tuple[dict[int, Any], list[int]]] = field(default_factory=dict)
    has_immediates: bool = False


class _Reader:
    """Reads one log. Each `_on_NAME` takes the call's object, then its arguments."""

    def __init__(
        self,
        folder: Folder,
        recording: Recording,
        prefix: str,
        shader_for: Callable[[str, str], Shader],
        kernels: dict[object, Kernel],
    ) -> None:
        self._folder, self._recording, self._prefix = folder, recording, prefix
        self._shader_for, self._kernels = shader_for, kernels
        self._objects: dict[int, Any] = {}
        self._sites: dict[int, CallSite] = {}
        self._stacks: list[CallSite] = []
        self._kept: dict[Any, str] = {}
        self._refused: set[Any] = set()
        self._call: dict[str, Any] = {}
        self._runs_nothing = self._is_naga = False

    def read(self, calls: list[dict[str, Any]]) -> None:
        # These two are logged after the calls that they belong to.
        self._kept = {str(c.get("on")): c.get("data", "") for c in calls if c["call"] == "kept"}
        self._refused = {str(c.get("on")) for c in calls if c["call"] == "rejected"}
        for self._call in calls:
            name = re.sub("[A-Z]", r"_\g<0>", self._call["call"].removesuffix("Async")).lower()
            if not (handler := getattr(self, f"_on_{name}", None)):
                continue
            this: Any = None
            try:
                this = self._objects.get(self._call.get("on", 0))
                given = self._call.get("args", ())
                made = handler(this, *(self._resolved(argument) for argument in given))
                if "gives" in self._call:
                    self._objects[self._call["gives"]] = made
                    self._sites[self._call["gives"]] = self._site
            except (*_INVALID, RecursionError):
                encoder = this.encoder if isinstance(this, _Pass) else this
                if isinstance(encoder, _Encoder):  # the device drops a command buffer as a whole
                    encoder.is_valid = False
                    encoder.steps += [_Unrunnable(_REFUSED)] * name.startswith("dispatch")

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._resolved, value))
        if not isinstance(value, dict):
            return value
        if "$" in value:
            return self._objects.get(value["$"])
        return {key: self._resolved(member) for key, member in value.items()}

    @property
    def _site(self) -> CallSite:
        at = self._call.get("at")
        return self._stacks[at] if type(at) is int and 0 <= at < len(self._stacks) else ()

    @property
    def _ran_on_naga(self) -> bool:
        return self._is_naga and str(self._call["gives"]) not in self._refused

    def _demand(self, limit: str, amount: int, what: str, launch: Launch | None = None) -> None:
        demands = self._recording.demands
        if limit not in demands or amount > demands[limit].amount:
            demands[limit] = Demand(amount, what, self._site, launch)

    # The recorder's own remarks, and the device's.

    def _on_stack(self, _: None, *lines: str) -> None:
        self._stacks.append(_call_site(map(str, lines)))

    def _on_tested(self, _: None, feature: str) -> None:
        self._recording.tested.add(str(feature))

    def _on_subgroup_sizes(self, _: None, *sizes: int) -> None:
        smallest, largest = map(_whole, sizes)
        if SUBGROUP_SIZES[0] <= smallest <= largest <= SUBGROUP_SIZES[1]:
            self._recording.subgroup_sizes = dict(
                zip(SUBGROUP_KEYS, (smallest, largest), strict=True)
            )

    def _on_failed(self, _: None, what: str) -> None:
        self._recording.gaps.append(f"the recorder could not log a call of {what}")

    def _on_request_device(self, _: None, descriptor: Any = None) -> None:
        requested = self._recording.requested
        for limit, amount in ((descriptor or {}).get("requiredLimits") or {}).items():
            requested[limit] = max(requested.get(limit, 0), _whole(amount or 0))

    def _on_queue(self, _: None, adapter: dict[str, Any]) -> None:
        self._is_naga = adapter.get("engine") == "naga"
        self._runs_nothing |= str(adapter.get("device")).lower() in ("null-backend", "null backend")

    def _on_error(self, _: None, message: str) -> None:
        self._recording.errors.append(DeviceError(str(message), False, ()))

    def _on_lost(self, _: None, message: str) -> None:
        self._on_error(None, f"the device was lost: {message}")

    def _on_caught(self, _: None, message: str | None = None) -> None:
        if message:
            site = self._sites.get(self._call["on"], self._site)
            self._recording.errors.append(DeviceError(str(message), True, site))

    _on_rejected = _on_caught

    # Objects.

    def _on_create_shader_module(self, _: None, descriptor: Any) -> RecordedModule | None:
        if "data" not in self._call:
            self._recording.gaps.append("a module that is not WGSL was not recorded")
            return None
        modules, label = self._recording.modules, _label(descriptor)
        if (key := self._call["data"]) not in modules:
            shader = self._shader_for(self._folder.shader_file(self._call), label)
            modules[key] = RecordedModule(shader, label, self._site)
        modules[key].ran_on_naga |= self._ran_on_naga
        return modules[key]

    def _on_create_buffer(self, _: None, descriptor: Any) -> BufferRange:
        name, size = f"{self._prefix}{self._call['gives']}", _whole(descriptor["size"])
        self._recording.resources[name] = Buffer(max(4, -(-size // 4) * 4))
        self._recording.labels[name] = label = _label(descriptor)
        self._demand("maxBufferSize", size, f"the buffer '{label}'" if label else "a buffer")
        return BufferRange(name, 0, size)

    def _on_create_buffer_with_data(self, _: None, descriptor: Any) -> BufferRange:
        self._on_wrote(buffer := self._on_create_buffer(None, descriptor), 0)
        return buffer

    def _on_create_bind_group_layout(self, _: None, descriptor: Any) -> dict[int, Any]:
        entries = descriptor["entries"]
        return {e["binding"]: e["buffer"] for e in entries if e.get("buffer") is not None}

    def _on_create_pipeline_layout(self, _: None, descriptor: Any) -> dict[int, Any]:
        return {n: group or {} for n, group in enumerate(descriptor["bindGroupLayouts"])}

    def _on_create_bind_group(self, _: None, descriptor: Any) -> dict[int, Any]:
        return {entry["binding"]: entry["resource"] for entry in descriptor["entries"]}

    def _stage(self, stage: dict[str, Any], kind: str) -> tuple[str, list[Binding]]:
        """Notes the use of the stage's entry, and gives its name and variables."""
        module: RecordedModule = _checked(stage["module"], RecordedModule)
        declared = module.shader.declared
        fitting = (name for name, entry in declared.items() if entry.stage == kind)
        entry = str(stage.get("entryPoint") or next(fitting, ""))
        constants = {k: float(v) for k, v in sorted((stage.get("constants") or {}).items())}
        if entry in declared and constants not in (sets := module.entries.setdefault(entry, [])):
            sets.append(constants)
        stage.update(entryPoint=entry, constants=constants)
        facts = module.shader.facts
        return entry, facts["entries"][entry]["bindings"] if facts and entry in declared else []

    def _on_create_compute_pipeline(self, _: None, descriptor: Any) -> _Pipeline:
        stage, declared = descriptor["compute"], _declared(descriptor)
        entry, variables = self._stage(stage, "compute")
        layout = tuple(_slot(variable, declared) for variable in variables)
        parts = stage["module"], entry, tuple(stage["constants"].items()), layout
        kernel = self._kernels.setdefault(parts, Kernel(*parts, variables))
        is_known = stage["module"].shader.facts and entry in stage["module"].entries
        return _Pipeline(_label(descriptor), kernel if is_known else None, variables, declared)

    def _on_create_render_pipeline(self, _: None, descriptor: Any) -> _Pipeline:
        stages = [kind for kind in ("vertex", "fragment") if descriptor.get(kind)]
        variables = [v for kind in stages for v in self._stage(descriptor[kind], kind)[1]]
        recorded = RenderPipeline(descriptor, self._site, self._ran_on_naga)
        self._recording.render_pipelines.append(recorded)
        return _Pipeline(_label(descriptor), None, variables, _declared(descriptor))

    # The queue and mapped memory.

    def _data(self, buffer: BufferRange, offset: int, key: str = "") -> tuple[BufferRange, Data]:
        key = key or self._call["data"]
        size = -(-self._folder.size_of(key) // 4) * 4
        return _range(buffer, offset, size), Data(key)

    def _on_wrote(self, buffer: BufferRange, offset: int, *_: Any) -> None:
        target, data = self._data(buffer, offset)
        if target.size:
            self._recording.steps.append(
                Upload(target, data, str(self._call.get("type")), self._site)
            )

    def _on_read(self, buffer: BufferRange, offset: int, *_: Any) -> None:
        if not self._runs_nothing:
            self._recording.steps.append(Download(*self._data(buffer, offset), self._site))

    def _on_write_buffer(self, _: None, buffer: BufferRange, offset: int, *rest: Any) -> None:
        self._on_wrote(buffer, offset)

    def _on_read_buffer(self, _: None, buffer: BufferRange, offset: int, *rest: Any) -> None:
        self._on_read(buffer, offset)

    def _on_submit(self, _: None, command_buffers: list[_Encoder | None]) -> None:
        recording = self._recording
        encoders = [
            _checked(each or _Encoder(is_valid=False), _Encoder) for each in command_buffers
        ]
        is_valid = all(encoder.is_valid for encoder in encoders)
        for step in itertools.chain.from_iterable(encoder.steps for encoder in encoders):
            if isinstance(step, Launch | _Unrunnable):
                recording.dispatches += 1
                if isinstance(step, _Unrunnable) or not is_valid:
                    why = step.why if isinstance(step, _Unrunnable) else _REFUSED
                    recording.left_out[recording.dispatches - 1] = why
                    continue
                self._note_demands(step := replace(step, number=recording.dispatches - 1))
            if is_valid:
                recording.steps.append(step)
        for encoder in encoders:  # it can be submitted only once
            encoder.steps = []
        recording.steps.append(Submit())

    def _note_demands(self, launch: Launch) -> None:
        if isinstance(launch.workgroups, tuple):
            count = max(launch.workgroups)
            self._demand("maxComputeWorkgroupsPerDimension", count, "a dispatch", launch)
        for variable, bound in zip(launch.kernel.variables, launch.bindings, strict=True):
            if limit := _BINDING_LIMITS.get(variable["type"]):
                self._demand(limit, bound.size, f"the binding of `{variable['name']}`", launch)

    # Encoders.

    def _on_create_command_encoder(self, *_: Any) -> _Encoder:
        return _Encoder()

    def _on_create_render_bundle_encoder(self, *_: Any) -> _Pass:
        return _Pass(_Encoder())

    def _on_finish(self, encoder: _Encoder | _Pass, *_: Any) -> _Encoder:
        return encoder.encoder if isinstance(encoder, _Pass) else encoder

    def _on_copy_buffer_to_buffer(self, encoder: _Encoder, source: BufferRange, *rest: Any) -> None:
        if isinstance(rest[0], BufferRange):  # the short form, which has no offsets
            rest = 0, rest[0], 0, *rest[1:]
        start, target, offset, size = (*rest, None)[:4]
        origin = _range(source, start, size)
        copy = Copy(_words(origin), _words(_range(target, offset, origin.size)))
        if copy.source.resource == copy.target.resource:
            raise ValueError
        encoder.steps += [copy] if origin.size else []

    def _on_clear_buffer(
        self, encoder: _Encoder, buffer: BufferRange, offset: int = 0, size: int | None = None
    ) -> None:
        if (target := _words(_range(buffer, offset, size))).size:
            encoder.steps.append(Clear(target))

    def _on_resolve_query_set(
        self, encoder: _Encoder, _: None, first: int, count: int, buffer: BufferRange, offset: int
    ) -> None:
        encoder.steps.append(Lost(_range(buffer, offset, 8 * _whole(count)), _DRAWN))

    def _on_copy_texture_to_buffer(self, encoder: _Encoder, _: Any, target: Any, size: Any) -> None:
        encoder.steps.append(Lost(_checked(target["buffer"], BufferRange), "a texture"))

    def _on_keep(self, encoder: _Encoder, resource: Any, *layout: int) -> None:
        key = self._kept.get(str(self._call["gives"]))
        if not (key and isinstance(resource, BufferRange)) or self._runs_nothing:
            return
        upload = Upload(*self._data(resource, 0, key), None, ())
        # The copy was made after the pass. If the pass only read it, it held the same before.
        in_pass = encoder.steps[encoder.pass_start :]
        changes = [step.target for step in in_pass if isinstance(step, Lost)]
        changes += (at for s in in_pass if isinstance(s, Launch) for at in s.outputs.values())
        is_changed = any(place.resource == resource.resource for place in changes)
        encoder.steps.insert(len(encoder.steps) if is_changed else encoder.pass_start, upload)

    # Passes.

    def _on_begin_compute_pass(self, encoder: _Encoder, descriptor: Any = None) -> _Pass:
        encoder.pass_start = len(encoder.steps)
        return _Pass(encoder, _label(descriptor))

    def _on_begin_render_pass(self, encoder: _Encoder, descriptor: Any) -> _Pass:
        return self._on_begin_compute_pass(encoder, descriptor)

    def _on_execute_bundles(self, this: _Pass, bundles: list[_Encoder]) -> None:
        this.encoder.steps += {step for bundle in bundles for step in bundle.steps}

    def _on_set_immediates(self, this: _Pass, *_: Any) -> None:
        this.has_immediates = True

    def _on_set_pipeline(self, this: _Pass, pipeline: _Pipeline | None) -> None:
        this.pipeline = pipeline
        self._note_draws(this)

    def _on_set_bind_group(
        self, this: _Pass, index: int, group: Any, offsets: Any = None, *window: int | None
    ) -> None:
        start, length = (*window, None, None)[:2]
        offsets = list(offsets or ())[start or 0 :][:length]
        this.groups[index] = group or {}, offsets
        self._note_draws(this)

    def _note_draws(self, this: _Pass) -> None:
        """Draws are not logged, so any state of a render pass counts as drawn with."""
        for variable in (
            this.pipeline.variables if this.pipeline and not this.pipeline.kernel else ()
        ):
            try:
                bound = _bound(this, variable)
            except _INVALID:
                continue  # its group is yet to be set
            if limit := _BINDING_LIMITS.get(variable["type"]):
                self._demand(limit, bound.size, f"the binding of `{variable['name']}`")
            if variable["type"] == "storage":
                this.encoder.steps.append(Lost(bound, _DRAWN))

    def _on_dispatch_workgroups(self, this: _Pass, *counts: int | None) -> None:
        x, y, z = (1 if count is None else _whole(count) for count in (*counts, 1, 1)[:3])
        self._dispatch(this, (x, y, z))

    def _on_dispatch_workgroups_indirect(self, this: _Pass, buffer: Any, offset: int) -> None:
        self._dispatch(this, _range(buffer, offset, 12))

    def _dispatch(self, this: _Pass, counts: tuple[int, int, int] | BufferRange) -> None:
        pipeline, steps = _checked(this.pipeline, _Pipeline), this.encoder.steps
        if (kernel := pipeline.kernel) is None:
            steps.append(_Unrunnable("from a module that could not be reflected"))
            return
        buffers = [v for v in kernel.variables if v["type"] in _BINDING_LIMITS]
        bindings = tuple(_bound(this, variable) for variable in buffers)
        if this.has_immediates or len(buffers) < len(kernel.variables):
            what = "immediate data" if this.has_immediates else "textures"
            steps.append(_Unrunnable(f"using {what}"))
            written = (b for v, b in zip(buffers, bindings, strict=True) if v["type"] == "storage")
            steps += (Lost(bound, f"a dispatch that uses {what}") for bound in written)
            return
        named = ("module", kernel.module.label), ("pipeline", pipeline.label), ("pass", this.label)
        labels = ", ".join(f"{kind} '{label}'" for kind, label in named if label)
        steps.append(Launch(0, kernel, bindings, counts, labels, self._site))


def _checked(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _whole(value: Any) -> int:
    if not 0 <= (number := int(value)) < 2**53:
        raise ValueError
    return number


def _label(descriptor: Any) -> str:
    return str((descriptor or {}).get("label") or "")[:200]


def _range(buffer: Any, offset: Any, size: Any) -> BufferRange:
    start, whole = _whole(offset or 0), _checked(buffer, BufferRange).size
    length = whole - start if size is None else _whole(size)
    if not start <= start + length <= -(-whole // 4) * 4 or start % 4:
        raise ValueError
    return BufferRange(buffer.resource, start, length)


def _words(place: BufferRange) -> BufferRange:
    if place.size % 4:
        raise ValueError
    return place


def _declared(descriptor: Any) -> dict[int, dict[int, dict[str, Any]]]:
    layout = descriptor.get("layout")
    return layout if isinstance(layout, dict) else {}


def _slot(variable: Binding, declared: dict[int, dict[int, dict[str, Any]]]) -> Slot:
    group, binding = _whole(variable["group"]), _whole(variable["binding"])
    # A layout may give write access to a variable that only reads.
    is_widened = declared.get(group, {}).get(binding, {}).get("type") == "storage"
    return Slot(group, binding, "storage" if is_widened else variable["type"])


def _bound(this: _Pass, variable: Binding) -> BufferRange:
    group, binding = _whole(variable["group"]), _whole(variable["binding"])
    entries, offsets = this.groups[group]
    given = entries[binding]
    given = {"buffer": given} if isinstance(given, BufferRange) else given
    static = _range(given["buffer"], given.get("offset"), given.get("size"))
    layout = _checked(this.pipeline, _Pipeline).declared.get(group, {})
    dynamic = sorted(number for number, entry in layout.items() if entry.get("hasDynamicOffset"))
    shift = _whole(offsets[dynamic.index(binding)]) if binding in dynamic else 0
    if static.size < max(1, variable.get("minSize") or 0):
        raise ValueError
    return _range(given["buffer"], static.offset + shift, static.size)


def _call_site(lines: Iterator[str]) -> CallSite:
    frames = []
    for line in lines:
        match = _FRAME.fullmatch(line[:2000])
        if match and not re.search(r"^node:|node_modules/webgpu/|<anonymous>|^wasm:", match[1]):
            file = match[1]
            file = url2pathname(urlsplit(file).path) if file.startswith("file:") else file
            frames.append(Span(file, int(match[2]), int(match[3]) if match[3] else None))
    own = next((frame for frame in frames if not _LIBRARY.search(frame.file)), None)
    return tuple(dict.fromkeys(frames[:1] + ([own] if own else [])))
