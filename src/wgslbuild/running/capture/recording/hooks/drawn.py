"""Keeps what a render pass leaves for a dispatch, as `keepDrawn` in recorder.js does."""

from __future__ import annotations

import re
from typing import Any

_FORMAT = re.compile(r"(r|rg|rgba|bgra|depth)(8|16|32)[a-z]+(-srgb)?")
_CREATORS = {"create_buffer": "Buffer", "create_buffer_with_data": "Buffer"}
_CREATORS["create_texture"] = "Texture"
_BINDABLE = {"Buffer": 64 | 128, "Texture": 4 | 8}
_STORAGE = {"Buffer": 128, "Texture": 8}
_COPY_SRC = {"Buffer": 4, "Texture": 1}


def _state(thing: Any) -> dict[str, Any]:
    """What we know of an object. It is kept on the object, so that the two die together."""
    state: dict[str, Any] = vars(thing).setdefault("_wgslbuild_state", {})
    return state


def _kind(resource: Any) -> str:
    return type(resource).__name__.removeprefix("GPU")


def _resource(given: Any) -> Any:
    if hasattr(given, "keys"):
        return given["buffer" if "buffer" in given else "texture"]
    return given.texture if _kind(given) == "TextureView" else given


def _texel_bytes(format_: str) -> int:
    if format_.startswith(("rgb9e5", "rgb10a2", "rg11b10")):
        return 4
    if not (match := _FORMAT.fullmatch(format_)):
        return 0
    return (1 if match[1] == "depth" else len(match[1])) * int(match[2]) // 8


class Drawn:
    def __init__(self, recorder: Any) -> None:
        self._recorder = recorder
        self._draws_store = self._computes = False

    def before(self, method: str, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments to call the method with."""
        if kind := _CREATORS.get(method):
            usage = self._usage(kind, given["usage"])
            if usage & _BINDABLE[kind]:
                return {**given, "usage": usage | _COPY_SRC[kind]}
        elif method.startswith(("copy_", "read_buffer", "read_texture")):
            # The device must still refuse a copy from a resource that we gave COPY_SRC.
            key, first = next(iter(given.items()))
            source = _resource(first)
            if descriptor := _state(source).get("widened"):
                kind = _kind(source).lower()
                twin = getattr(source._device, f"create_{kind}")(**descriptor)
                return {**given, key: twin if source is first else {**first, kind: twin}}
        return given

    def _usage(self, kind: str, usage: Any) -> int:
        if not isinstance(usage, str):
            return int(usage)
        flags = getattr(self._recorder.api.flags, f"{kind}Usage")
        return int(self._recorder.api.str_flag_to_int(flags, usage))

    def after(self, this: Any, method: str, given: dict[str, Any], result: Any) -> None:
        if kind := _CREATORS.get(method):
            self._hide_usage(result, kind, given)
        elif method == "create_shader_module":
            _state(result)["stores"] = re.search("read_write|texture_storage", str(given["code"]))
        elif method.startswith("create_render_pipeline") and given["fragment"]:
            self._draws_store |= bool(_state(given["fragment"]["module"]).get("stores"))
        elif method.startswith("create_compute_pipeline"):
            self._computes = True
        elif method == "create_bind_group":
            _state(result)["bound"] = {_resource(entry["resource"]) for entry in given["entries"]}
        elif method == "set_bind_group":
            self._bind(this, [given["bind_group"]])
        elif method == "execute_bundles":
            self._bind(this, given["bundles"])
        elif method.startswith("begin_") and method.endswith("_pass"):
            _state(result)["encoder"] = this
            targets = [*given.get("color_attachments", ()), given.get("depth_stencil_attachment")]
            for target in map(dict, filter(None, targets)):
                for view in filter(None, (target["view"], target.get("resolve_target"))):
                    _state(_resource(view))["drawn"] = True
        elif method == "resolve_query_set":
            _state(given["destination"])["drawn"] = True
        elif method.startswith("copy_") and _state(_resource(given["source"])).get("drawn"):
            _state(_resource(given["destination"]))["drawn"] = True
        elif method == "end":
            self._end_pass(this)
        elif method == "finish":
            _state(result).update(_state(this))
        elif method == "submit":
            for commands in given["command_buffers"]:
                for buffer in _state(commands).pop("copies", ()):
                    buffer.map_sync("READ")
                    call = {"call": "kept", "on": self._recorder.name(buffer)}
                    self._recorder.emit(call, buffer.read_mapped())
                    buffer.destroy()

    def _hide_usage(self, resource: Any, kind: str, given: dict[str, Any]) -> None:
        usage = self._usage(kind, given["usage"])
        if resource.usage == usage:
            return
        if kind == "Buffer":
            resource._usage, given = usage, {"size": resource.size, "usage": usage}
        else:
            resource._tex_info["usage"] = usage
        _state(resource)["widened"] = given

    def _bind(self, encoder: Any, holders: list[Any]) -> None:
        if self._draws_store or _kind(encoder) == "ComputePassEncoder":
            for holder in holders:
                _state(encoder).setdefault("bound", set()).update(_state(holder).get("bound", ()))

    def _end_pass(self, ended: Any) -> None:
        is_compute = _kind(ended) == "ComputePassEncoder"
        for resource in _state(ended).get("bound", ()):
            stored = not is_compute and getattr(resource, "usage", 0) & _STORAGE.get(
                _kind(resource), 0
            )
            if stored:
                _state(resource)["drawn"] = True
            if _state(resource).get("drawn") and (is_compute or (stored and self._computes)):
                self._keep(_state(ended)["encoder"], resource)

    def _keep(self, encoder: Any, resource: Any) -> None:
        name = self._recorder.name

        def staging(size: int, *layout: int) -> Any:
            buffer = encoder._device.create_buffer(size=size, usage="MAP_READ|COPY_DST")
            args = [{"$": name(resource)}, *layout]
            self._recorder.emit(
                {"call": "keep", "on": name(encoder), "args": args, "gives": name(buffer)}
            )
            _state(encoder).setdefault("copies", []).append(buffer)
            return buffer

        if not ("widened" in _state(resource) or resource.usage & _COPY_SRC[_kind(resource)]):
            return
        _state(resource)["drawn"] = False
        if _kind(resource) == "Buffer":
            size = resource.size // 4 * 4
            encoder.copy_buffer_to_buffer(resource, 0, staging(size), 0, size)
            return
        texel = _texel_bytes(resource.format) if resource.sample_count == 1 else 0
        for level in range(resource.mip_level_count if texel else 0):
            width, height, depth = (length >> level or 1 for length in resource.size)
            depth = depth if resource.dimension == "3d" else resource.size[2]
            row = -(-width * texel // 256) * 256
            buffer = staging(row * height * depth, level, row)
            encoder.copy_texture_to_buffer(
                {"texture": resource, "mip_level": level},
                {"buffer": buffer, "offset": 0, "bytes_per_row": row, "rows_per_image": height},
                (width, height, depth),
            )
