"""Uses wgpu-py as `stream.js` uses WebGPU. With an argument, it then does what that names."""

import sys
import time

import numpy as np
import wgpu

adapter = wgpu.gpu.request_adapter_sync()
has_halves = "shader-f16" in adapter.features
device = adapter.request_device_sync(required_features=["shader-f16"] * has_halves)
CODE = f"""{"enable f16;" * has_halves}
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@group(0) @binding(1) var<uniform> by: f32;
override PLUS: f32;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
  x[id.x] = x[id.x] * by + PLUS;
}}"""

x = device.create_buffer(size=512, usage="STORAGE|COPY_SRC|COPY_DST", mapped_at_creation=True)
x.write_mapped(np.arange(16, dtype="f4"), 256)
x.unmap()
device.queue.write_buffer(x, 264, np.arange(100, 108, dtype="f4"), 12, 8)
scales = device.create_buffer_with_data(data=np.arange(256, dtype="f4"), usage="UNIFORM")
counts = device.create_buffer_with_data(data=np.array([0, 2, 1, 1], "u4"), usage="INDIRECT")
layout = device.create_bind_group_layout(
    entries=[
        {
            "binding": n,
            "visibility": "COMPUTE",
            "buffer": {"type": kind, "has_dynamic_offset": True},
        }
        for n, kind in enumerate(["storage", "uniform"])
    ]
)
pipeline = device.create_compute_pipeline_async(
    layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
    compute={"module": device.create_shader_module(code=CODE), "constants": {"PLUS": 0.5}},
).sync_wait()
ranges = {"buffer": x, "offset": 0, "size": 64}, {"buffer": scales, "offset": 256, "size": 4}
entries = [wgpu.BindGroupEntry(binding=n, resource=bound) for n, bound in enumerate(ranges)]
encoder = device.create_command_encoder()
encoder.clear_buffer(x, 260, 4)
compute = encoder.begin_compute_pass()
compute.set_pipeline(pipeline)
compute.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries), [256, 512])
compute.dispatch_workgroups_indirect(counts, 4)
compute.end()
device.queue.submit(each.finish() for each in [encoder])
result = np.frombuffer(device.queue.read_buffer(x, 256, 64), "f4")
if "copy" in sys.argv:
    try:
        device.queue.read_buffer(scales)
    except wgpu.GPUValidationError:
        print("refused", scales.usage)
print(result.tolist(), has_halves, flush=True)
if "fail" in sys.argv:
    sys.exit(7)
if "wait" in sys.argv:
    time.sleep(600)
