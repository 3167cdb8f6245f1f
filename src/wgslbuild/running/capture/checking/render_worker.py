"""The child process that creates render pipelines, and answers with each one's error or `None`."""

import importlib
import json
from collections.abc import Mapping
from typing import Any

from wgslbuild.base.channel import Channel
from wgslbuild.building.engines.quick_cffi import parse_only_mentioned_typedefs

# What wgpu-py knows of each dictionary. Applications also keep members of their own in them.
_STRUCTS = {
    "vertex": "VertexState",
    "fragment": "FragmentState",
    "primitive": "PrimitiveState",
    "depth_stencil": "DepthStencilState",
    "stencil_front": "StencilFaceState",
    "stencil_back": "StencilFaceState",
    "multisample": "MultisampleState",
    "buffers": "VertexBufferLayout",
    "attributes": "VertexAttribute",
    "targets": "ColorTargetState",
    "blend": "BlendState",
    "color": "BlendComponent",
    "alpha": "BlendComponent",
    "layout": "BindGroupLayoutDescriptor",
    "entries": "BindGroupLayoutEntry",
    "buffer": "BufferBindingLayout",
    "sampler": "SamplerBindingLayout",
    "texture": "TextureBindingLayout",
    "storage_texture": "StorageTextureBindingLayout",
}
# wgpu-py takes no `None` for an unused slot, so it is spelt as in the C API.
_UNUSED = {"buffers": {"array_stride": 0, "attributes": []}, "targets": {"format": 0}}


def serve(channel: Channel) -> None:
    package, descriptors = next(iter(channel))
    if package == "wgpu":
        parse_only_mentioned_typedefs()
    wgpu = importlib.import_module(package)
    adapter = wgpu.gpu.request_adapter_sync()
    features = [name for name in adapter.features if name in wgpu.FeatureName]
    device = adapter.request_device_sync(required_features=features)
    channel.send(None)

    def prepared(key: str, value: Any) -> Any:
        if key == "module":
            return device.create_shader_module(code=value)
        if isinstance(value, list):
            return [prepared(key, item or _UNUSED.get(key)) for item in value]
        if not isinstance(value, Mapping) or key not in _STRUCTS:
            return value
        known = getattr(wgpu.structs, _STRUCTS[key]).__annotations__
        return {name: prepared(name, member) for name, member in value.items() if name in known}

    for descriptor in map(json.loads, descriptors):
        try:
            members = {key: prepared(key, descriptor[key]) for key in descriptor.keys() & _STRUCTS}
            groups = [device.create_bind_group_layout(**group) for group in members.pop("layout")]
            layout = device.create_pipeline_layout(bind_group_layouts=groups) if groups else "auto"
            device.create_render_pipeline(layout=layout, **members)
            channel.send(None)
        except wgpu.GPUError as error:
            channel.send(" ".join(str(error).split()))
        except Exception as error:
            channel.send(f"wgpu-py cannot express it: {error!r}")
