"""Tint on Dawn's Null backend, which needs no GPU and no driver. Runs in a child process.

This calls webgpu.h through wgpudawn's compiled bindings. Importing the package's Python layer
would cost more than compiling a few dozen kernels; the exact version pin makes that safe.
"""

import os
import sys
from importlib.machinery import PathFinder

from wgslbuild.building.engines.worker import serve_engine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from wgslbuild.base.channel import Channel
    from wgslbuild.base.diagnostics import Severity
    from wgslbuild.building.engines.protocol import Hello, Message, PipelineRequest, Role, Verdict

# The only experimental feature allowed, as Hub packages use it. Browsers need a flag for it.
_EXPERIMENT = "chromium_experimental_subgroup_matrix"
_NOT_ALLOWED = "is not allowed in the current environment"

_handlers: "dict[str, Callable[..., None]]" = {}
"""What each C callback does next. Registering one with cffi is too slow to do for every call."""


def _load_bindings() -> "Any":
    spec = PathFinder.find_spec("wgpudawn")
    if spec is None or spec.submodule_search_locations is None:
        raise ImportError("the package wgpudawn is not installed")
    # All that the Windows wheel's `__init__.py` does for the bindings is to register its DLLs.
    libraries = f"{spec.submodule_search_locations[0]}.libs"
    if hasattr(os, "add_dll_directory") and os.path.isdir(libraries):
        os.add_dll_directory(os.path.abspath(libraries))
    package = type(sys)("wgpudawn")
    package.__path__ = list(spec.submodule_search_locations)
    sys.modules["wgpudawn"] = package
    return __import__("wgpudawn._lib", fromlist=["lib"])


class _NullDevice:
    def __init__(self, bindings: "Any", experimental: bool, lenient: bool) -> None:
        """A `lenient` device skips WebGPU's rules for pipelines, and still runs Tint on them."""
        ffi, lib = self._ffi, self._lib = bindings.ffi, bindings.lib
        wanted = [b"allow_unsafe_apis"] if experimental else []
        if lenient:
            wanted.append(b"skip_validation")
        strings = [ffi.new("char[]", name) for name in wanted]
        names = ffi.new("char *[]", strings)
        toggles = ffi.new("WGPUDawnTogglesDescriptor *")
        toggles.chain.sType = lib.WGPUSType_DawnTogglesDescriptor
        toggles.enabledToggleCount, toggles.enabledToggles = len(wanted), names
        chain = ffi.addressof(toggles.chain)
        # Given to the instance too, the toggles would unlock every experimental language feature.
        self._instance = lib.wgpuCreateInstance(ffi.NULL)

        options = ffi.new("WGPURequestAdapterOptions *", {"backendType": lib.WGPUBackendType_Null})
        adapter = self._request(
            "RequestAdapter", lambda on: lib.wgpuInstanceRequestAdapter(self._instance, options, on)
        )
        features = ffi.new("WGPUSupportedFeatures *")
        lib.wgpuAdapterGetFeatures(adapter, features)
        required = [*features.features[0 : features.featureCount]]
        if experimental:
            required.append(lib.WGPUFeatureName_ChromiumExperimentalSubgroupMatrix)
        descriptor = ffi.new("WGPUDeviceDescriptor *", [chain])
        descriptor.requiredFeatureCount = len(required)
        descriptor.requiredFeatures = _kept_alive = ffi.new("WGPUFeatureName[]", required)
        self._device = self._request(
            "RequestDevice", lambda on: lib.wgpuAdapterRequestDevice(adapter, descriptor, on)
        )
        self._layout = ffi.NULL  # "auto"
        if lenient:
            empty = ffi.new("WGPUPipelineLayoutDescriptor *")
            self._layout = lib.wgpuDeviceCreatePipelineLayout(self._device, empty)

    def compile(self, text: str, pipelines: "list[PipelineRequest]") -> "Verdict":
        ffi, lib = self._ffi, self._lib
        code = text.encode()
        buffer = ffi.from_buffer(code)
        source = ffi.new("WGPUShaderSourceWGSL *", {"code": [buffer, len(code)]})
        source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
        descriptor = ffi.new("WGPUShaderModuleDescriptor *", [ffi.addressof(source.chain)])
        lib.wgpuDevicePushErrorScope(self._device, lib.WGPUErrorFilter_Validation)
        module = lib.wgpuDeviceCreateShaderModule(self._device, descriptor)
        error = self._pop_error()
        messages: list[Message] = self._wait(
            "CompilationInfo",
            lambda on: lib.wgpuShaderModuleGetCompilationInfo(module, on),
            lambda _status, info: self._read_messages(info, text),
        )
        if error and not any(message["severity"] == "error" for message in messages):
            messages.append({"severity": "error", "text": error, "line": None, "column": None})
        errors = (
            [] if error else [self._compile_pipeline(module, *pipeline) for pipeline in pipelines]
        )
        lib.wgpuShaderModuleRelease(module)
        return {"messages": messages, "pipelines": errors}

    def _compile_pipeline(
        self, module: "Any", entry: str, constants: dict[str, float]
    ) -> str | None:
        ffi, lib = self._ffi, self._lib
        name, *keys = (
            [ffi.new("char[]", s.encode()), len(s.encode())] for s in (entry, *constants)
        )
        values = ffi.new(
            "WGPUConstantEntry[]",
            [{"key": k, "value": v} for k, v in zip(keys, constants.values(), strict=True)],
        )
        stage = {
            "module": module,
            "entryPoint": name,
            "constantCount": len(keys),
            "constants": values,
        }
        descriptor = ffi.new(
            "WGPUComputePipelineDescriptor *", {"layout": self._layout, "compute": stage}
        )
        # An override that fails to evaluate can be reported as either kind of error.
        lib.wgpuDevicePushErrorScope(self._device, lib.WGPUErrorFilter_Internal)
        lib.wgpuDevicePushErrorScope(self._device, lib.WGPUErrorFilter_Validation)
        lib.wgpuComputePipelineRelease(
            lib.wgpuDeviceCreateComputePipeline(self._device, descriptor)
        )
        invalid, internal = self._pop_error(), self._pop_error()
        return invalid or internal

    def _read_messages(self, info: "Any", text: str) -> "list[Message]":
        lib = self._lib
        severities: dict[int, Severity] = {
            lib.WGPUCompilationMessageType_Error: "error",
            lib.WGPUCompilationMessageType_Warning: "warning",
        }
        messages: list[Message] = []
        for message in info.messages[0 : info.messageCount] if info.messageCount else ():
            # Tint's lines also end at form feeds and the like, and its columns count bytes.
            before = text.encode()[: message.offset].decode(errors="ignore")
            through = text.encode()[: message.offset + message.length].decode(errors="ignore")
            placed = message.lineNum > 0
            messages.append(
                {
                    "severity": severities.get(message.type, "note"),
                    "text": self._string(message.message),
                    "line": before.count("\n") + 1 if placed else None,
                    "column": len(before) - before.rfind("\n") if placed else None,
                    "length": len(through) - len(before),
                }
            )
        return messages

    def _pop_error(self) -> str | None:
        def read(_status: int, kind: int, message: "Any") -> str | None:
            return None if kind == self._lib.WGPUErrorType_NoError else self._string(message)

        error: str | None = self._wait(
            "PopErrorScope", lambda on: self._lib.wgpuDevicePopErrorScope(self._device, on), read
        )
        return error

    def _request(self, callback: str, start: "Callable[[Any], Any]") -> "Any":
        handle, why_not = self._wait(
            callback, start, lambda _status, handle, message: (handle, self._string(message))
        )
        if not handle:
            raise RuntimeError(why_not)
        return handle

    def _wait(
        self, callback: str, start: "Callable[[Any], Any]", read: "Callable[..., Any]"
    ) -> "Any":
        """Start a call, and return what `read` makes of its callback's short-lived arguments."""
        ffi, lib = self._ffi, self._lib
        name = f"_wgpu_dawn_WGPU{callback}Callback"
        if name not in _handlers:
            ffi.def_extern(name=name)(lambda *arguments: _handlers[name](*arguments[:-2]))
        results: list[Any] = []
        _handlers[name] = lambda *arguments: results.append(read(*arguments))
        start({"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": getattr(lib, name)})
        while not results:
            lib.wgpuInstanceProcessEvents(self._instance)
        return results[0]

    def _string(self, view: "Any") -> str:
        if not view.data:
            return ""
        data: bytes = self._ffi.string(view.data, min(view.length, sys.maxsize))
        return data.decode(errors="replace")


class Dawn:
    def __init__(self) -> None:
        self._bindings = _load_bindings()
        self._devices: dict[tuple[bool, bool], _NullDevice] = {}
        self._device(experimental=False, lenient=False)

    def hello(self) -> "Hello":
        return {"adapter": "Null backend"}

    def compile(self, text: str, pipelines: "list[PipelineRequest]", role: "Role") -> "Verdict":
        stable = self._device(experimental=False, lenient=False)
        verdict = stable.compile(text, pipelines)
        if experimental := _says(verdict, f"'{_EXPERIMENT}' {_NOT_ALLOWED}"):
            # The toggle that our experiment needs would let other `enable`s through as well.
            verdict = stable.compile(text.replace(_EXPERIMENT, "f16".ljust(len(_EXPERIMENT))), [])
            if not _says(verdict, _NOT_ALLOWED):
                verdict = self._device(experimental, lenient=False).compile(text, pipelines)
        # Null has only the default limits, and too many bindings end a pipeline before Tint has
        # evaluated its overrides. A larger device would go on, so we look at what it would find.
        for index, error in enumerate(verdict["pipelines"]):
            if error and _stops_early(error, has_constants=bool(pipelines[index][1])):
                behind = self._device(experimental, lenient=True).compile(text, [pipelines[index]])
                if (pipeline_error := behind["pipelines"][0]) and "error: " in pipeline_error:
                    verdict["pipelines"][index] = pipeline_error
        return verdict

    def _device(self, experimental: bool, lenient: bool) -> _NullDevice:
        if (experimental, lenient) not in self._devices:
            self._devices[experimental, lenient] = _NullDevice(
                self._bindings, experimental, lenient
            )
        return self._devices[experimental, lenient]


def _says(verdict: "Verdict", words: str) -> bool:
    return any(words in message["text"] for message in verdict["messages"])


def _stops_early(error: str, has_constants: bool) -> bool:
    # At the second message Dawn has not yet checked the constants' names, and an unknown one
    # would crash a lenient device.
    return "per-stage limit" in error or ("infringes limits" in error and not has_constants)


def serve(channel: "Channel") -> None:
    serve_engine(channel, Dawn)
