"""Real render pipelines on Dawn's Null backend, in core or in compatibility mode."""

from wgslbuild.building.engines import dawn


class _Device(dawn._NullDevice):
    def __init__(self, bindings, level, more_features=()):
        ffi, lib = self._ffi, self._lib = bindings.ffi, bindings.lib
        self._instance = lib.wgpuCreateInstance(ffi.NULL)
        wanted = {"backendType": lib.WGPUBackendType_Null}
        wanted["featureLevel"] = getattr(lib, f"WGPUFeatureLevel_{level}")
        options = ffi.new("WGPURequestAdapterOptions *", wanted)
        adapter = self._request(
            "RequestAdapter", lambda on: lib.wgpuInstanceRequestAdapter(self._instance, options, on)
        )
        names = ("ShaderF16", "ClipDistances", "DualSourceBlending", "Subgroups", "PrimitiveIndex")
        names += more_features
        features = ffi.new(
            "WGPUFeatureName[]", [getattr(lib, f"WGPUFeatureName_{n}") for n in names]
        )
        descriptor = ffi.new("WGPUDeviceDescriptor *")
        descriptor.requiredFeatureCount, descriptor.requiredFeatures = len(names), features
        self._device = self._request(
            "RequestDevice", lambda on: lib.wgpuAdapterRequestDevice(adapter, descriptor, on)
        )

    def refusal(self, text, attributes):
        """Of `vs` and `fs`, with a float at each location in `attributes` and one small target."""
        ffi, lib = self._ffi, self._lib
        code, vs, fs = (ffi.new("char[]", s.encode()) for s in (text, "vs", "fs"))
        source = ffi.new("WGPUShaderSourceWGSL *", {"code": [code, len(code) - 1]})
        source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
        lib.wgpuDevicePushErrorScope(self._device, lib.WGPUErrorFilter_Validation)
        module = lib.wgpuDeviceCreateShaderModule(
            self._device, ffi.new("WGPUShaderModuleDescriptor *", [ffi.addressof(source.chain)])
        )
        floats = [{"format": lib.WGPUVertexFormat_Float32, "shaderLocation": n} for n in attributes]
        listed = ffi.new("WGPUVertexAttribute[]", floats)
        buffer = ffi.new(
            "WGPUVertexBufferLayout *",
            {"arrayStride": 4, "attributeCount": len(floats), "attributes": listed},
        )
        target = ffi.new("WGPUColorTargetState *", {"format": lib.WGPUTextureFormat_R8Unorm})
        fragment = ffi.new(
            "WGPUFragmentState *",
            {"module": module, "entryPoint": [fs, 2], "targetCount": 1, "targets": target},
        )
        vertex = {"module": module, "entryPoint": [vs, 2], "bufferCount": 1, "buffers": buffer}
        descriptor = ffi.new(
            "WGPURenderPipelineDescriptor *",
            {"vertex": vertex, "fragment": fragment, "multisample": {"count": 1, "mask": 1}},
        )
        lib.wgpuDeviceCreateRenderPipeline(self._device, descriptor)
        return self._pop_error()


def serve(channel):
    bindings = dawn._load_bindings()
    devices = {level: _Device(bindings, level) for level in ("Core", "Compatibility")}
    formats = ("BGRA8UnormStorage", "TextureFormatsTier1", "TextureFormatsTier2")
    devices["Every feature"] = _Device(bindings, "Core", formats)
    for level, *arguments in channel:
        channel.send([devices[level].refusal(*arguments)])
