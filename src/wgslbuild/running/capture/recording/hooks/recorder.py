"""Logs a program's calls to wgpu-py under WebGPU's own names, as recorder.js does for JavaScript.

It runs in the program's Python, which may be older than ours and need not have wgslbuild.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

_LOGGED = {
    "GPUDevice": r"create_",
    "GPUQueue": r"submit|write_|read_",
    "GPUBuffer": r"(read|write)_mapped",
    "GPUTexture": r"create_view",
    "GPUCommandEncoder": r"begin_|copy_|clear_|resolve_|finish",
    "GPUComputePassEncoder": r"set_|dispatch_|end$",
    "GPURenderPassEncoder": r"set_pipeline|set_bind_group|execute_bundles|end$",
    "GPURenderBundleEncoder": r"set_pipeline|set_bind_group|finish",
}
_WITH_CALL_SITE = re.compile(r"create_(shader|buffer|texture|.*pipeline)|dispatch|write|read")
_VERBATIM = ("constants", "required_limits")
_MOST_FRAMES = 32


def _camel(name: str) -> str:
    return re.sub(r"[_-](\w)", lambda match: match[1].upper(), name)


def _limit_name(name: str) -> str:
    return re.sub(r"(\d)d$", r"\1D", _camel(name))


def _bytes(data: Any, start: int = 0, size: int | None = None) -> memoryview:
    view = memoryview(data)
    whole = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    return whole[int(start) : int(start) + int(size) if size else None]


def _array_type(data: Any) -> str:
    """The name of the typed array that JavaScript would have used."""
    view = memoryview(data)
    letter = view.format.lstrip("<=@")
    kind = "Float" if letter in ("e", "f", "d") else "Int" if letter.islower() else "Uint"
    return f"{kind}{8 * view.itemsize}Array" if len(letter) == 1 else "ArrayBuffer"


class Recorder:
    def __init__(self, api: Any, log: Any, drawn: Any, profile: dict[str, Any] | None) -> None:
        self.api = api
        self._log = log
        self._profile = profile
        self._numbers = itertools.count(1)
        self._stacks: dict[tuple[str, ...], int] = {}
        self._tested: set[str] = set()
        self._lock = threading.RLock()
        self._thread = threading.local()
        self._drawn = drawn.Drawn(self)

    def emit(self, call: dict[str, Any], data: memoryview | None = None) -> None:
        with self._lock:
            self._log.write(call, data)

    def name(self, thing: Any) -> int:
        number: int = vars(thing).setdefault("_wgslbuild_id", next(self._numbers))
        return number

    def install(self) -> None:
        for class_name, pattern in _LOGGED.items():
            owner = getattr(self.api, class_name)
            for method in filter(re.compile(pattern).match, dir(owner)):
                setattr(owner, method, self._logged(method, getattr(owner, method)))
        self._after(self.api.GPUAdapter, "__init__", self._show_adapter)
        self._after(self.api.GPUDevice, "__init__", self._note_device)
        for method in ("request_device_sync", "request_device_async"):
            request = getattr(self.api.GPUAdapter, method)
            setattr(self.api.GPUAdapter, method, self._refusing(request))

    def _after(self, owner: Any, method: str, note: Callable[[Any], None]) -> None:
        original = getattr(owner, method)

        def noted(this: Any, *args: Any, **kwargs: Any) -> None:
            original(this, *args, **kwargs)
            note(this)

        setattr(owner, method, noted)

    def _show_adapter(self, adapter: Any) -> None:
        features, limits = adapter._features, adapter._limits
        if profile := self._profile:
            features = [name for name in features if _feature_name(name) in profile["features"]]
            for name, offered in limits.items():
                most = profile["limits"].get(_limit_name(name), offered)
                limits[name] = max(offered, most) if name.startswith("min") else min(offered, most)
        adapter._features = self._watched(features)

    def _watched(self, features: Iterable[str]) -> set[str]:
        def contains(shown: Any, feature: Any) -> bool:
            present = set.__contains__(shown, feature)
            is_own = not self._is_in_wgpu(sys._getframe(1))
            if present and is_own and feature not in self._tested:
                self._tested.add(feature)
                self.emit({"call": "tested", "args": [_feature_name(feature)]})
            return present

        watched: set[str] = type("set", (set,), {"__contains__": contains})(features)
        return watched

    def _is_in_wgpu(self, frame: Any) -> bool:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        return bool(package == self.api.__name__.partition(".")[0] or package == __name__)

    def _refusing(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def request(adapter: Any, **options: Any) -> Any:
            profile = self._profile
            for feature in options.get("required_features", ()) if profile else ():
                if profile and _feature_name(feature) not in profile["features"]:
                    raise RuntimeError(f"the profile {profile['name']} lacks the feature {feature}")
            for name, wanted in (options.get("required_limits") or {}).items():
                offered = profile and profile["limits"].get(_limit_name(name))
                sign = -1 if name.startswith("min") else 1
                if profile and offered and wanted and sign * wanted > sign * offered:
                    problem = f"{name} is {offered} in the profile {profile['name']}, not {wanted}"
                    raise RuntimeError(problem)
            return original(adapter, **options)

        return request

    def _note_device(self, device: Any) -> None:
        limits = {_limit_name(name): value for name, value in device.limits.items()}
        features = sorted(map(_feature_name, device.features))
        descriptor = {"requiredFeatures": features, "requiredLimits": limits}
        self.emit({"call": "requestDevice", "args": [descriptor], "gives": self.name(device)})
        queue = {"call": "queue", "on": self.name(device), "gives": self.name(device.queue)}
        engine = "naga" if self.api.__name__.startswith("wgpu.") else "dawn"
        self.emit({**queue, "args": [{**self._plain(device.adapter.info), "engine": engine}]})
        device._features = self._watched(device._features)

    def _logged(self, method: str, original: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(original)
        takes_descriptor = any(p.kind == p.KEYWORD_ONLY for p in signature.parameters.values())

        @functools.wraps(original)
        def recorded(this: Any, *args: Any, **kwargs: Any) -> Any:
            # wgpu-py builds some methods from others, and so do we.
            if getattr(self._thread, "is_inside", False):
                return original(this, *args, **kwargs)
            bound = signature.bind(this, *args, **kwargs)
            bound.apply_defaults()
            # An iterator can be read only once, and may itself make calls that must be logged.
            given = {
                name: list(value) if isinstance(value, Iterator) else value
                for name, value in list(bound.arguments.items())[1:]
            }
            self._thread.is_inside = True
            try:
                at = self._call_site() if _WITH_CALL_SITE.match(method) else None
                try:
                    result = original(this, **self._drawn.before(method, given))
                except self.api.classes.GPUError as error:
                    self._note_refusal(this, method, given, error)
                    raise
                try:
                    self._note(this, method, given, takes_descriptor, result, at)
                    self._drawn.after(this, method, given, result)
                except Exception as error:  # the program must go on as it would without us
                    self.emit({"call": "failed", "args": [f"{method}: {error!r}"]})
                return result
            finally:
                self._thread.is_inside = False

        return recorded

    def _note_refusal(self, this: Any, method: str, given: dict[str, Any], error: Any) -> None:
        """The error is raised in the program, which ends unless it expected one."""
        refused = next(self._numbers)
        if method == "create_shader_module" or "_pipeline" in method:
            self._note(this, method, given, True, refused, self._call_site())
        self.emit({"call": "rejected", "on": refused, "args": [str(error)]})

    def _note(
        self,
        this: Any,
        method: str,
        given: dict[str, Any],
        takes_descriptor: bool,
        result: Any,
        at: int | None,
    ) -> None:
        call: dict[str, Any] = {"call": _camel(method), "on": self.name(this), "at": at}
        data, given = None, dict(given)
        if "data" in given:
            start, size = given.pop("data_offset", 0), given.pop("data_size", None)
            size = given.pop("size") if method == "write_buffer" else size
            call["type"], data = _array_type(given["data"]), _bytes(given["data"], start, size)
            given["data"] = None
        elif method.startswith("read_"):
            data = _bytes(result)
        elif method == "create_shader_module" and isinstance(code := given.pop("code"), str):
            data = memoryview(code.encode())
        if method.endswith("_mapped"):
            offset = given["buffer_offset"]
            given = {"offset": this._mapped_status[0] if offset is None else offset}
            call["call"], takes_descriptor = ("read" if "read" in method else "wrote"), False
        if method == "create_buffer_with_data":
            given["size"] = result.size
        if method.endswith("_async"):
            # Its pipeline does not exist yet.
            number = call["gives"] = next(self._numbers)
            self._name_when_ready(result, number)
        elif isinstance(result, int):
            call["gives"] = result
        elif isinstance(result, self.api.classes.GPUObjectBase):
            call["gives"] = self.name(result)
        arguments = self._plain(given)
        call["args"] = [arguments] if takes_descriptor else list(map(self._plain, given.values()))
        self.emit(call, data)

    def _name_when_ready(self, promise: Any, number: int) -> None:
        make = promise._handler

        def named(value: Any) -> Any:
            made = make(value) if make else value
            vars(made)["_wgslbuild_id"] = number
            return made

        promise._handler = named

    def _plain(self, value: Any) -> Any:
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, self.api.classes.GPUObjectBase):
            return {"$": self.name(value)}
        if isinstance(value, Mapping):
            return {
                _camel(key): {str(k): self._plain(v) for k, v in item.items()}
                if key in _VERBATIM
                else self._plain(item)
                for key, item in value.items()
                if item is not None
            }
        if hasattr(value, "tolist"):
            return self._plain(value.tolist())
        return list(map(self._plain, value)) if isinstance(value, Iterable) else None

    def _call_site(self) -> int:
        frames: list[str] = []
        frame: Any = sys._getframe()
        while frame and len(frames) < _MOST_FRAMES:
            if not self._is_in_wgpu(frame):
                frames.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            frame = frame.f_back
        with self._lock:
            if (stack := tuple(frames)) not in self._stacks:
                self._stacks[stack] = len(self._stacks)
                self.emit({"call": "stack", "args": frames})
            return self._stacks[stack]


def _feature_name(name: str) -> str:
    return "subgroups" if name == "subgroup" else name


def record(api: Any, writer: Any, drawn: Any) -> None:
    settings = json.loads(os.environ["WGSLBUILD_RECORDING"])
    log = writer.Log(settings["folder"], *settings["limits"])
    Recorder(api, log, drawn, settings["profile"]).install()
