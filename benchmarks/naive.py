"""The baseline: one process that hashes and compiles a registry's entries on Dawn, with no cache.

Usage: naive.py KERNELS REGISTRY
"""

import contextlib
import hashlib
import json
import os
import sys


def main(kernels: str, registry: str) -> None:
    os.environ["WGPU_BACKEND_TYPE"] = "Null"
    import wgpudawn

    adapter = wgpudawn.gpu.request_adapter_sync()
    features = sorted({"shader-f16", "subgroups"} & set(adapter.features))
    device = adapter.request_device_sync(required_features=features)

    with open(registry, encoding="utf-8") as stream:
        operations = json.load(stream)["operations"].values()
    entries: dict[str, set[str]] = {}
    for operation in operations:
        for variant in operation["variants"].values():
            entries.setdefault(variant["wgsl"], set()).add(variant["entryPoint"])

    digests = {}
    for name, entry_points in entries.items():
        with open(os.path.join(kernels, name), encoding="utf-8") as stream:
            source = stream.read()
        module = device.create_shader_module(code=source)
        for entry in entry_points:
            hashed = f"{source}\n@@entry:{entry}".encode()
            digests[f"{name}#{entry}"] = hashlib.sha256(hashed).hexdigest()
            with contextlib.suppress(wgpudawn.GPUError):  # some are over the default limits
                stage = {"module": module, "entry_point": entry}
                device.create_compute_pipeline(layout="auto", compute=stage)
    print(len(digests))


if __name__ == "__main__":
    main(*sys.argv[1:])
