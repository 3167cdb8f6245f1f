"""Runs saxpy.wgsl and prints the result. Needs out/python on PYTHONPATH."""

import math

import wgpu
from wgsl_kernels import KERNELS, load_pipeline, request_device

WORKGROUP_SIZE = 128


def saxpy(x: list[float], y: list[float]) -> list[float]:
    kernel = KERNELS["saxpy.wgsl#main"]
    device = request_device(wgpu.gpu.request_adapter_sync(), [kernel])
    pipeline = load_pipeline(device, kernel, constants={"WORKGROUP_SIZE": WORKGROUP_SIZE})

    upload = device.create_buffer_with_data
    params = kernel.structs["Params"].pack({"count": len(x), "a": 2, "bounds": [0, 50]})
    result = upload(data=kernel.bindings["y"].pack(y), usage="STORAGE|COPY_SRC")
    [bind_group] = kernel.create_bind_groups(
        device,
        {
            "params": upload(data=params, usage="UNIFORM"),
            "x": upload(data=kernel.bindings["x"].pack(x), usage="STORAGE"),
            "y": result,
        },
    )

    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, bind_group)
    compute.dispatch_workgroups(math.ceil(len(x) / WORKGROUP_SIZE))
    compute.end()
    device.queue.submit([encoder.finish()])

    return list(kernel.bindings["y"].unpack(device.queue.read_buffer(result)))


if __name__ == "__main__":
    print(", ".join(f"{value:g}" for value in saxpy([1, 2, 3, 4, 5], [10, 20, 30, 40, 50])))
