"""Runs saxpy.wgsl and prints the result. Needs out/python on PYTHONPATH."""

import numpy as np
import wgpu
from wgsl_kernels import KERNELS, request_device, run_kernel

saxpy = KERNELS["saxpy.wgsl#main"]
device = request_device(wgpu.gpu.request_adapter_sync(), [saxpy])

x = np.array([1, 2, 3, 4, 5], np.float32)
values = {"params": {"count": len(x), "a": 2, "bounds": [0, 50]}, "x": x, "y": 10 * x}
y = run_kernel(device, saxpy, values, constants={"WORKGROUP_SIZE": 128})["y"]
print(", ".join(f"{value:g}" for value in y))
