"""Jobs for the simulator and for an adapter, made from WGSL and arrays."""

import numpy as np

from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.running.sim.simulator import simulate

DTYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u32": np.uint32}


class Unwritten:
    def __init__(self, length, dtype=np.float32):
        self.array = np.zeros(length, dtype)


def make_job(wgsl, buffers, workgroups=(1, 1, 1), constants=None, entry="main"):
    """A job and its inputs. A buffer is an array or `Unwritten`."""
    facts = reflect_module(wgsl, {entry: [constants or {}]})["entries"][entry]
    job = {"buffers": {}, "outputs": []}
    inputs, layout, resources = {}, [], []
    for binding in facts["bindings"]:
        name = binding["name"]
        array = getattr(buffers[name], "array", buffers[name])
        size = array.nbytes + -array.nbytes % 4
        job["buffers"][name] = {"size": size, "fill": None, "clear": False}
        if isinstance(buffers[name], Unwritten):
            job["buffers"][name]["unwritten"] = array.nbytes
        inputs[name] = array.tobytes()
        layout.append((binding["group"], binding["binding"], binding["type"]))
        resources.append((name, 0, size))
        if binding["type"] == "storage":
            job["outputs"].append(name)
    pipeline = {"code": wgsl, "entry": entry, "constants": constants or {}, "layout": layout}
    grid = (*np.atleast_1d(workgroups).tolist(), 1, 1)[:3]
    job["pipelines"] = [pipeline]
    job["dispatches"] = [
        {"pipeline": 0, "resources": resources, "workgroups": grid, "submit": False}
    ]
    return job, inputs


def as_arrays(outputs, buffers):
    arrays = {name: getattr(buffers[name], "array", buffers[name]) for name in outputs}
    return {
        name: np.frombuffer(outputs[name], array.dtype, array.size).reshape(array.shape)
        for name, array in arrays.items()
    }


def run(wgsl, buffers, workgroups=1, constants=None, entry="main", **options):
    """The simulator's result, with its outputs as arrays."""
    result = simulate(*make_job(wgsl, buffers, workgroups, constants, entry), **options)
    return result._replace(outputs=as_arrays(result.outputs, buffers))


def case_buffers(case):
    buffers = {}
    for name, spec in case["buffers"].items():
        dtype, length, fill = DTYPES[spec["dtype"]], spec["length"], spec["fill"]
        if fill == "unwritten":
            buffers[name] = Unwritten(length, dtype)
        elif fill == "iota":
            buffers[name] = np.arange(length).astype(dtype)
        else:
            buffers[name] = np.full(length, float({"zeros": 0, "ones": 1}.get(fill, fill)), dtype)
    return buffers
