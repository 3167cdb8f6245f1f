"""The few calls of wgpu's C library that checking a shader needs. Runs in a child process.

wgpu's Python layer parses all of webgpu.h as it loads, which takes longer than naga takes over
hundreds of kernels. The version is pinned exactly, and a test holds these declarations to it.
"""

import ctypes
import os
import sys
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

FEATURES = {
    "shader-f16": 0xB,
    "clip-distances": 0x10,
    "dual-source-blending": 0x11,
    "primitive-index": 0x15,
    "immediates": 0x30001,
    "subgroup": 0x30021,
}
"""WebGPU's own that bear on a shader, by the names that wgpu gives them."""
# wgpu refuses these to a device that does not opt in to experiments, which its C API cannot do.
EXPERIMENTS = {"ray-query": 0x3001C, "cooperative-matrix": 0x3003B}
BACKENDS = {4: "D3D12", 5: "Metal", 6: "Vulkan", 7: "OpenGL"}
ADAPTER_TYPES = {1: "DiscreteGPU", 2: "IntegratedGPU", 3: "CPU", 4: "Unknown"}
SHADER_SOURCE_WGSL, NATIVE_LIMITS, INSTANCE_EXTRAS = 2, 0x30002, 0x30004
PRIMARY_BACKENDS, SECONDARY_BACKENDS = 0b101101, 0b10
ALLOW_PROCESS_EVENTS = 2


def _struct(**fields: "Any") -> "Any":
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


StringView = _struct(data=c_char_p, length=c_size_t)
ChainedStruct = _struct(next=c_void_p, sType=c_uint32)
# `rest` stands for members that we leave at zero, or only hand back.
InstanceExtras = _struct(chain=ChainedStruct, backends=c_uint64, rest=c_uint64 * 11)
InstanceDescriptor = _struct(nextInChain=c_void_p, rest=c_uint64 * 3)
Limits = _struct(nextInChain=c_void_p, rest=c_uint64 * 18)
NativeLimits = _struct(chain=ChainedStruct, rest=c_uint32 * 4)
AdapterInfo = _struct(
    nextInChain=c_void_p,
    vendor=StringView,
    architecture=StringView,
    device=StringView,
    description=StringView,
    backendType=c_uint32,
    adapterType=c_uint32,
    rest=c_uint32 * 4,
)
SupportedFeatures = _struct(featureCount=c_size_t, features=POINTER(c_uint32))
# A string in a callback is a plain address, since ctypes would read a `c_char_p` up to a zero.
_Message = _struct(data=c_void_p, length=c_size_t)
_OnDevice = CFUNCTYPE(None, c_uint32, c_void_p, _Message, c_void_p, c_void_p)
_OnError = CFUNCTYPE(None, c_void_p, c_uint32, _Message, c_void_p, c_void_p)
RequestDeviceCallbackInfo = _struct(
    nextInChain=c_void_p, mode=c_uint32, callback=_OnDevice, rest=c_void_p * 2
)
UncapturedErrorCallbackInfo = _struct(nextInChain=c_void_p, callback=_OnError, rest=c_void_p * 2)
DeviceDescriptor = _struct(
    nextInChain=c_void_p,
    label=StringView,
    requiredFeatureCount=c_size_t,
    requiredFeatures=POINTER(c_uint32),
    requiredLimits=POINTER(Limits),
    rest=c_uint64 * 8,
    uncapturedErrorCallbackInfo=UncapturedErrorCallbackInfo,
)
ShaderSourceWGSL = _struct(chain=ChainedStruct, code=StringView)
ShaderModuleDescriptor = _struct(nextInChain=c_void_p, label=StringView)
ConstantEntry = _struct(nextInChain=c_void_p, key=StringView, value=ctypes.c_double)
ComputeState = _struct(
    nextInChain=c_void_p,
    module=c_void_p,
    entryPoint=StringView,
    constantCount=c_size_t,
    constants=POINTER(ConstantEntry),
)
ComputePipelineDescriptor = _struct(
    nextInChain=c_void_p, label=StringView, layout=c_void_p, compute=ComputeState
)


class _Handle(c_void_p):
    """ctypes turns a plain `c_void_p` into an `int`, and then passes only 32 bits of that."""


def _load_library() -> ctypes.CDLL:
    """The file that wgpu itself would load. It needs no other file of the wheel, on any system."""
    if not (path := os.environ.get("WGPU_LIB_PATH", "").strip()):
        spec = PathFinder.find_spec("wgpu")
        if spec is None or spec.origin is None:
            raise ImportError("the package wgpu is not installed")
        names = {"win32": "wgpu_native{}.dll", "darwin": "libwgpu_native{}.dylib"}
        name = names.get(sys.platform, "libwgpu_native{}.so")
        folder = os.path.join(os.path.dirname(spec.origin), "resources")
        path = os.path.join(folder, name.format("-release"))
        if not os.path.exists(path):  # as conda-forge builds it
            path = os.path.join(folder, name.format(""))
    lib = ctypes.CDLL(path)
    lib.wgpuCreateInstance.restype = _Handle
    lib.wgpuDeviceCreateShaderModule.restype = _Handle
    lib.wgpuDeviceCreateComputePipeline.restype = _Handle
    lib.wgpuInstanceEnumerateAdapters.restype = c_size_t
    return lib


def _view(text: str) -> "Any":
    data = text.encode()
    return StringView(data, len(data))


def _text(view: "Any") -> str:
    address = c_void_p.from_buffer(view).value
    return ctypes.string_at(address, view.length).decode(errors="replace") if address else ""


class Adapter:
    def __init__(self, lib: ctypes.CDLL, handle: _Handle) -> None:
        self.lib, self.handle = lib, handle
        info, supported = AdapterInfo(), SupportedFeatures()
        lib.wgpuAdapterGetInfo(handle, byref(info))
        lib.wgpuAdapterGetFeatures(handle, byref(supported))
        self.name = _text(info.device)
        self.backend = BACKENDS.get(info.backendType, "Unknown")
        self.type: int = info.adapterType
        self.features: set[int] = set(supported.features[: supported.featureCount])

    def is_allowed(self) -> bool:
        """Says whether the two variables that wgpu reads allow this adapter.

        People set `Null` for Dawn, and wgpu has none.
        """
        backend = os.environ.get("WGPU_BACKEND_TYPE", "").strip()
        summary = f"{self.name} ({ADAPTER_TYPES.get(self.type)}) via {self.backend}"
        return (backend == self.backend or backend not in BACKENDS.values()) and (
            os.environ.get("WGPUPY_WGPU_ADAPTER_NAME", "") in summary
        )


def best_adapter() -> Adapter:
    lib = _load_library()
    for backends in (PRIMARY_BACKENDS, SECONDARY_BACKENDS):  # OpenGL is slow to load
        extras = InstanceExtras(ChainedStruct(sType=INSTANCE_EXTRAS), backends)
        instance = lib.wgpuCreateInstance(byref(InstanceDescriptor(ctypes.addressof(extras))))
        handles = (_Handle * 1024)()  # asking how many there are would probe every driver twice
        count = lib.wgpuInstanceEnumerateAdapters(instance, None, handles)
        adapters = (Adapter(lib, handles[index]) for index in range(count))
        if allowed := list(filter(Adapter.is_allowed, adapters)):
            return min(allowed, key=lambda adapter: adapter.type)
    raise RuntimeError("no adapter")


class Device:
    """It has the adapter's limits. wgpu answers every call here before the call returns."""

    def __init__(self, adapter: Adapter, features: "Iterable[int]") -> None:
        self._lib = lib = adapter.lib
        self._errors: list[str] = []
        self._on_error = _OnError(lambda _, __, message, *___: self._errors.append(_text(message)))
        native = NativeLimits(ChainedStruct(sType=NATIVE_LIMITS))
        limits = Limits(ctypes.addressof(native))
        lib.wgpuAdapterGetLimits(adapter.handle, byref(limits))
        required = sorted(adapter.features.intersection(features))
        descriptor = DeviceDescriptor(
            requiredFeatureCount=len(required),
            requiredFeatures=(c_uint32 * len(required))(*required),
            requiredLimits=ctypes.pointer(limits),
            uncapturedErrorCallbackInfo=UncapturedErrorCallbackInfo(callback=self._on_error),
        )
        answers: list[tuple[int | None, str]] = []
        on_device = _OnDevice(lambda _, handle, why, *__: answers.append((handle, _text(why))))
        info = RequestDeviceCallbackInfo(mode=ALLOW_PROCESS_EVENTS, callback=on_device)
        lib.wgpuAdapterRequestDevice(adapter.handle, byref(descriptor), info)
        ((handle, why_not),) = answers
        if not handle:
            raise RuntimeError(why_not)
        self._handle = _Handle(handle)

    def create_module(self, text: str) -> tuple[_Handle, str | None]:
        """The module, which the caller must release, and the report if it is refused."""
        source = ShaderSourceWGSL(ChainedStruct(sType=SHADER_SOURCE_WGSL), _view(text))
        descriptor = ShaderModuleDescriptor(ctypes.addressof(source))
        module = self._lib.wgpuDeviceCreateShaderModule(self._handle, byref(descriptor))
        return module, self._take_error()

    def release(self, module: _Handle) -> None:
        self._lib.wgpuShaderModuleRelease(module)

    def module_error(self, text: str) -> str | None:
        module, error = self.create_module(text)
        self.release(module)
        return error

    def pipeline_error(
        self, module: _Handle, entry: str, constants: dict[str, float]
    ) -> str | None:
        values = [ConstantEntry(None, _view(key), value) for key, value in constants.items()]
        array = (ConstantEntry * len(values))(*values)
        descriptor = ComputePipelineDescriptor(
            compute=ComputeState(None, module, _view(entry), len(values), array)
        )
        pipeline = self._lib.wgpuDeviceCreateComputePipeline(self._handle, byref(descriptor))
        self._lib.wgpuComputePipelineRelease(pipeline)
        return self._take_error()

    def _take_error(self) -> str | None:
        errors, self._errors = self._errors, []
        return errors[0] if errors else None
