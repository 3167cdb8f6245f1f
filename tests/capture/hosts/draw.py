"""Draws into a texture, which a dispatch then reads to fill another."""

import numpy as np
import wgpu

device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(
    code="""
@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
  return vec4f(f32(i & 1) * 4 - 1, f32(i & 2) * 2 - 1, 0, 1);
}
@fragment fn shade(@builtin(position) at: vec4f) -> @location(0) f32 { return at.x; }

@group(0) @binding(0) var drawn: texture_2d<f32>;
@group(0) @binding(1) var given: texture_2d<u32>;
@group(0) @binding(2) var sum: texture_storage_2d<r32float, write>;
@compute @workgroup_size(4, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
  textureStore(sum, id.xy, textureLoad(drawn, id.xy, 0) + vec4f(textureLoad(given, id.xy, 0)));
}"""
)
SIZE = 4, 2, 1
drawn, given, total = (
    device.create_texture(size=SIZE, format=format_, usage=usage)
    for format_, usage in (
        ("r32float", "RENDER_ATTACHMENT|TEXTURE_BINDING"),
        ("r32uint", "COPY_DST|TEXTURE_BINDING"),
        ("r32float", "COPY_SRC|STORAGE_BINDING"),
    )
)
device.queue.write_texture(
    {"texture": given}, np.arange(8, dtype="u4"), {"bytes_per_row": 16}, SIZE
)
fragment = {"module": module, "targets": [{"format": "r32float"}]}
draws = device.create_render_pipeline(layout="auto", vertex={"module": module}, fragment=fragment)
adds = device.create_compute_pipeline(layout="auto", compute={"module": module})
views = [texture.create_view() for texture in (drawn, given, total)]
entries = [{"binding": number, "resource": view} for number, view in enumerate(views)]

encoder = device.create_command_encoder()
target = wgpu.RenderPassColorAttachment(view=views[0], load_op="clear", store_op="store")
render = encoder.begin_render_pass(color_attachments=[target])
render.set_pipeline(draws)
render.draw(3)
render.end()
compute = encoder.begin_compute_pass()
compute.set_pipeline(adds)
layout = adds.get_bind_group_layout(0)
compute.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
compute.dispatch_workgroups(1)
compute.end()
device.queue.submit([encoder.finish()])
data = device.queue.read_texture({"texture": total}, {"bytes_per_row": 16}, SIZE)
print(np.frombuffer(data, "f4").tolist())
