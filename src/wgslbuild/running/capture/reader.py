"""Turns the logged calls into a `Recording`. This is the one place that knows what they mean."""

import contextlib
import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.running.capture.arguments import (
    INVALID,
    buffer_range,
    call_site,
    checked,
    label_of,
    whole_number,
    whole_words,
)
from wgslbuild.running.capture.folder import Folder, why_cut
from wgslbuild.running.capture.passes import (
    BINDING_LIMITS,
    Encoder,
    Pass,
    PassPipeline,
    Unrunnable,
    bound_to,
    declared_layout,
    encode_dispatch,
    slot_of,
)
from wgslbuild.running.capture.steps import (
    FROM_DEVICE,
    UNREADABLE,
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
    Upload,
    is_written,
)
from wgslbuild.running.capture.textures import (
    Texture,
    Unsupported,
    extent_of,
    runs,
    sampler_of,
    texture_copies,
)
from wgslbuild.webgpu.device import SUBGROUP_KEYS, SUBGROUP_SIZES
from wgslbuild.webgpu.program import (
    Buffer,
    BufferRange,
    Clear,
    Copy,
    Data,
    Sampler,
    Submit,
    TextureView,
)

_DRAWN = "a render pass, a query or an image that was not kept"


def read_recording(folder: Folder, shader_for: Callable[[str, str], Shader]) -> Recording:
    """`shader_for` gets a module's file within the capture, and its label."""
    recording = Recording()
    kernels: dict[object, Kernel] = {}
    recording.gaps += why_cut(logs := folder.log_names())
    for index, log in enumerate(logs):
        calls = list(folder.calls(log))
        _Reader(folder, recording, f"{index}.", shader_for, kernels).read(calls)
    return recording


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
            except INVALID:
                encoder = this.encoder if isinstance(this, Pass) else this
                if isinstance(encoder, Encoder):  # the device drops a command buffer as a whole
                    encoder.is_valid = False
                    encoder.steps += [Unrunnable(UNREADABLE)] * name.startswith("dispatch")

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
        self._stacks.append(call_site(map(str, lines)))

    def _on_tested(self, _: None, feature: str) -> None:
        self._recording.tested.add(str(feature))

    def _on_subgroup_sizes(self, _: None, *sizes: int) -> None:
        smallest, largest = map(whole_number, sizes)
        if SUBGROUP_SIZES[0] <= smallest <= largest <= SUBGROUP_SIZES[1]:
            self._recording.subgroup_sizes = dict(
                zip(SUBGROUP_KEYS, (smallest, largest), strict=True)
            )

    def _on_failed(self, _: None, what: str) -> None:
        self._recording.gaps.append(f"the recorder could not log a call of {what}")

    def _on_request_device(self, _: None, descriptor: Any = None) -> None:
        requested = self._recording.requested
        for limit, amount in ((descriptor or {}).get("requiredLimits") or {}).items():
            requested[limit] = max(requested.get(limit, 0), whole_number(amount or 0))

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
        modules, label = self._recording.modules, label_of(descriptor)
        if (key := self._call["data"]) not in modules:
            shader = self._shader_for(self._folder.shader_file(self._call), label)
            modules[key] = RecordedModule(shader, label, self._site)
        modules[key].ran_on_naga |= self._ran_on_naga
        return modules[key]

    def _on_create_buffer(self, _: None, descriptor: Any) -> BufferRange:
        size, label = whole_number(descriptor["size"]), label_of(descriptor)
        self._demand("maxBufferSize", size, f"the buffer '{label}'" if label else "a buffer")
        return self._new_buffer(self._call["gives"], size, label)

    def _new_buffer(self, number: object, size: int, label: str = "") -> BufferRange:
        self._recording.resources[name := f"{self._prefix}{number}"] = Buffer(
            max(4, size + -size % 4)
        )
        self._recording.labels[name] = label
        return BufferRange(name, 0, size)

    def _on_create_buffer_with_data(self, _: None, descriptor: Any) -> BufferRange:
        self._on_wrote(buffer := self._on_create_buffer(None, descriptor), 0)
        return buffer

    def _on_create_bind_group_layout(self, _: None, descriptor: Any) -> dict[int, Any]:
        return {entry["binding"]: entry for entry in descriptor["entries"]}

    def _on_create_pipeline_layout(self, _: None, descriptor: Any) -> dict[int, Any]:
        return {n: group or {} for n, group in enumerate(descriptor["bindGroupLayouts"])}

    def _on_create_bind_group(self, _: None, descriptor: Any) -> dict[int, Any]:
        return {entry["binding"]: entry["resource"] for entry in descriptor["entries"]}

    def _stage(self, stage: dict[str, Any], kind: str) -> tuple[str, list[Binding]]:
        """Notes the use of the stage's entry, and gives its name and variables."""
        module: RecordedModule = checked(stage["module"], RecordedModule)
        declared = module.shader.declared
        fitting = (name for name, entry in declared.items() if entry.stage == kind)
        entry = str(stage.get("entryPoint") or next(fitting, ""))
        constants = {k: float(v) for k, v in sorted((stage.get("constants") or {}).items())}
        if entry in declared and constants not in (sets := module.entries.setdefault(entry, [])):
            sets.append(constants)
        stage.update(entryPoint=entry, constants=constants)
        facts = module.shader.facts
        return entry, facts["entries"][entry]["bindings"] if facts and entry in declared else []

    def _on_create_compute_pipeline(self, _: None, descriptor: Any) -> PassPipeline:
        stage, declared = descriptor["compute"], declared_layout(descriptor)
        entry, variables = self._stage(stage, "compute")
        with_slots = [variable for variable in variables if variable["type"] != "sampler"]
        layout = tuple(slot_of(variable, declared) for variable in with_slots)
        parts = stage["module"], entry, tuple(stage["constants"].items()), layout
        kernel = self._kernels.setdefault(parts, Kernel(*parts, with_slots))
        is_known = stage["module"].shader.facts and entry in stage["module"].entries
        return PassPipeline(label_of(descriptor), kernel if is_known else None, variables, declared)

    def _on_create_render_pipeline(self, _: None, descriptor: Any) -> PassPipeline:
        stages = [kind for kind in ("vertex", "fragment") if descriptor.get(kind)]
        variables = [v for kind in stages for v in self._stage(descriptor[kind], kind)[1]]
        declared = declared_layout(descriptor)
        descriptor["layout"] = [{"entries": list(group.values())} for group in declared.values()]
        recorded = RenderPipeline(descriptor, self._site, self._ran_on_naga)
        self._recording.render_pipelines.append(recorded)
        return PassPipeline(label_of(descriptor), None, variables, declared)

    # The queue and mapped memory.

    def _data(self, buffer: BufferRange, offset: int, key: str = "") -> tuple[BufferRange, Data]:
        key = key or self._call["data"]
        size = -(-self._folder.size_of(key) // 4) * 4
        return buffer_range(buffer, offset, size), Data(key)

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

    def _on_submit(self, _: None, command_buffers: list[Encoder | None]) -> None:
        recording = self._recording
        encoders = [checked(each or Encoder(is_valid=False), Encoder) for each in command_buffers]
        is_valid = all(encoder.is_valid for encoder in encoders)
        for step in itertools.chain.from_iterable(encoder.steps for encoder in encoders):
            if isinstance(step, Launch | Unrunnable):
                recording.dispatches += 1
                if isinstance(step, Unrunnable) or not is_valid:
                    why = step.why if isinstance(step, Unrunnable) else UNREADABLE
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
            if limit := BINDING_LIMITS.get(variable["type"]):
                self._demand(limit, bound.size, f"the binding of `{variable['name']}`", launch)

    # Encoders.

    def _on_create_command_encoder(self, *_: Any) -> Encoder:
        return Encoder()

    def _on_create_render_bundle_encoder(self, *_: Any) -> Pass:
        return Pass(Encoder())

    def _on_finish(self, encoder: Encoder | Pass, *_: Any) -> Encoder:
        return encoder.encoder if isinstance(encoder, Pass) else encoder

    def _on_copy_buffer_to_buffer(self, encoder: Encoder, source: BufferRange, *rest: Any) -> None:
        if isinstance(rest[0], BufferRange):  # the short form, which has no offsets
            rest = 0, rest[0], 0, *rest[1:]
        start, target, offset, size = (*rest, None)[:4]
        origin = buffer_range(source, start, size)
        copy = Copy(whole_words(origin), whole_words(buffer_range(target, offset, origin.size)))
        if copy.source.resource == copy.target.resource:
            raise ValueError
        encoder.steps += [copy] if origin.size else []

    def _on_clear_buffer(
        self, encoder: Encoder, buffer: BufferRange, offset: int = 0, size: int | None = None
    ) -> None:
        if (target := whole_words(buffer_range(buffer, offset, size))).size:
            encoder.steps.append(Clear(target))

    def _on_resolve_query_set(
        self, encoder: Encoder, _: None, first: int, count: int, buffer: BufferRange, offset: int
    ) -> None:
        encoder.steps.append(Lost(buffer_range(buffer, offset, 8 * whole_number(count)), _DRAWN))

    def _on_keep(self, encoder: Encoder, kept: Any, level: int = 0, stride: int = 0) -> None:
        if not (key := self._kept.get(str(self._call["gives"]))) or self._runs_nothing:
            return
        if isinstance(kept, Texture):
            place, extent = {"texture": kept, "mipLevel": level}, kept.whole.level_extent(level)
            uploads = self._texture_uploads(key, place, {"bytesPerRow": stride}, extent)
        else:
            uploads = [Upload(*self._data(kept, 0, key), FROM_DEVICE, ())]
        # The copy was made after the pass. If the pass only read it, it held the same before.
        in_pass = encoder.steps[encoder.pass_start :]
        changes = [step.target for step in in_pass if isinstance(step, Lost)]
        changes += (at for s in in_pass if isinstance(s, Launch) for at in s.outputs.values())
        is_changed = any(place.overlaps(upload.target) for place in changes for upload in uploads)
        at = len(encoder.steps) if is_changed else encoder.pass_start
        encoder.steps[at:at] = uploads

    # Textures. Each is a buffer of texels, so their commands become those of buffers.

    def _on_create_texture(self, _: None, descriptor: Any) -> Texture | Unsupported:
        texture = Texture.described(name := f"{self._prefix}{self._call['gives']}", descriptor)
        if isinstance(texture, Texture):
            self._recording.resources[name] = Buffer(texture.whole.size)
            self._recording.labels[name] = label_of(descriptor)
        width, height, depth = extent_of(descriptor["size"])
        kind = {"1d": "1D", "3d": "3D"}.get(descriptor.get("dimension"), "2D")
        layers = "maxTextureDimension3D" if kind == "3D" else "maxTextureArrayLayers"
        self._demand(f"maxTextureDimension{kind}", max(width, height), "a texture")
        self._demand(layers, depth, "a texture")
        return texture

    _on_get_current_texture = _on_create_texture

    def _on_import_external_texture(self, *_: Any) -> Unsupported:
        return Unsupported("an external texture")

    def _on_create_view(self, texture: Any, descriptor: Any = None) -> TextureView | Unsupported:
        if isinstance(texture, Texture):
            return texture.view(descriptor or {})
        return texture if isinstance(texture, Unsupported) else Unsupported("a canvas's texture")

    def _on_create_sampler(self, _: None, descriptor: Any = None) -> Sampler:
        return sampler_of(descriptor or {})

    def _texture_uploads(self, key: str, place: Any, layout: Any, size: Any) -> list[Upload]:
        texture, extent = checked(place["texture"], Texture), extent_of(size)
        rows, uploads = texture.linear_rows(layout, extent), []
        targets = texture.rows(place, extent)
        for _, offset, length in runs(targets, targets):
            own, rows = rows[: (count := length // rows[0][1])], rows[count:]
            data = Data(self._folder.gather(key, [(at, n) for at, _, n in runs(own, own)]))
            target = texture.padded(BufferRange(texture.whole.resource, offset, length))
            uploads.append(Upload(target, data, None, self._site))
        return uploads

    def _on_write_texture(self, _: None, place: Any, data: None, layout: Any, size: Any) -> None:
        self._recording.steps += self._texture_uploads(self._call["data"], place, layout, size)

    def _on_copy_external_image_to_texture(
        self, _: None, image: Any, place: Any, size: Any
    ) -> None:
        self._recording.steps.append(Lost(checked(place["texture"], Texture).whole, _DRAWN))

    def _on_read_texture(self, _: None, place: Any, layout: Any, size: Any) -> None:
        if isinstance(place["texture"], Texture):
            length = self._folder.size_of(self._call["data"])
            staging = self._new_buffer(f"read {len(self._recording.steps)}", length)
            self._recording.steps += texture_copies(place, {**layout, "buffer": staging}, size)
            self._on_read(staging, 0)

    def _on_copy_buffer_to_texture(
        self, encoder: Encoder, source: Any, target: Any, size: Any
    ) -> None:
        encoder.steps += texture_copies(source, target, size)

    _on_copy_texture_to_buffer = _on_copy_texture_to_texture = _on_copy_buffer_to_texture

    # Passes.

    def _on_begin_compute_pass(self, encoder: Encoder, descriptor: Any = None) -> Pass:
        encoder.pass_start = len(encoder.steps)
        return Pass(encoder, label_of(descriptor))

    def _on_begin_render_pass(self, encoder: Encoder, descriptor: Any) -> Pass:
        this = self._on_begin_compute_pass(encoder, descriptor)
        targets = [*descriptor["colorAttachments"], descriptor.get("depthStencilAttachment")]
        for target in filter(None, targets):
            for member in ("view", "resolveTarget"):
                view = target.get(member)
                view = view.whole if isinstance(view, Texture) else view
                encoder.steps += [Lost(view, _DRAWN)] if isinstance(view, TextureView) else []
        return this

    def _on_execute_bundles(self, this: Pass, bundles: list[Encoder]) -> None:
        this.encoder.steps += {step for bundle in bundles for step in bundle.steps}

    def _on_set_immediates(self, this: Pass, *_: Any) -> None:
        this.has_immediates = True

    def _on_set_pipeline(self, this: Pass, pipeline: PassPipeline | None) -> None:
        this.pipeline = pipeline
        self._note_draws(this)

    def _on_set_bind_group(
        self, this: Pass, index: int, group: Any, offsets: Any = None, *window: int | None
    ) -> None:
        start, length = (*window, None, None)[:2]
        offsets = list(offsets or ())[start or 0 :][:length]
        this.groups[index] = group or {}, offsets
        self._note_draws(this)

    def _note_draws(self, this: Pass) -> None:
        """Draws are not logged, so any state of a render pass counts as drawn with."""
        if this.pipeline is None or this.pipeline.kernel:
            return
        for variable in this.pipeline.variables:
            with contextlib.suppress(*INVALID):  # its group is yet to be set
                bound = checked(bound_to(this, variable), BufferRange)
                if limit := BINDING_LIMITS.get(variable["type"]):
                    self._demand(limit, bound.size, f"the binding of `{variable['name']}`")
                if is_written(variable):
                    this.encoder.steps.append(Lost(bound, _DRAWN))

    def _on_dispatch_workgroups(self, this: Pass, *counts: int | None) -> None:
        x, y, z = (1 if count is None else whole_number(count) for count in (*counts, 1, 1)[:3])
        encode_dispatch(this, (x, y, z), self._site)

    def _on_dispatch_workgroups_indirect(self, this: Pass, buffer: Any, offset: int) -> None:
        encode_dispatch(this, buffer_range(buffer, offset, 12), self._site)
