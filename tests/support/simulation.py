"""Programs for the simulator and for an adapter, made from WGSL and arrays."""

import numpy as np

from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.running.sim.simulator import simulate
from wgslbuild.webgpu import program

DTYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u32": np.uint32}


class Unwritten:
    def __init__(self, length, dtype=np.float32):
        self.array = np.zeros(length, dtype)


def make_program(wgsl, buffers, workgroups=(1, 1, 1), constants=None, entry="main"):
    """A program of one dispatch, and its data. A buffer is an array or `Unwritten`."""
    facts = reflect_module(wgsl, {entry: [constants or {}]})["entries"][entry]
    resources, blobs, layout, bound, outputs = {}, {}, [], [], []
    for binding in facts["bindings"]:
        name = binding["name"]
        array = getattr(buffers[name], "array", buffers[name])
        size = array.nbytes + -array.nbytes % 4
        if isinstance(buffers[name], Unwritten):
            start = program.Unwritten(b"\0", array.nbytes)
        else:
            start = program.Data.stored_in(blobs, array.tobytes())
        resources[name] = program.Buffer(size, start)
        layout.append(program.Slot(binding["group"], binding["binding"], binding["type"]))
        bound.append(program.BufferRange(name, 0, size))
        if binding["type"] == "storage":
            outputs.append(name)
    pipeline = program.Pipeline(0, entry, tuple(layout), tuple((constants or {}).items()))
    dispatch = program.Dispatch(0, tuple(bound), (*np.atleast_1d(workgroups).tolist(), 1, 1)[:3])
    modules = (program.Module(wgsl),)
    return program.Program(modules, (pipeline,), resources, (dispatch,), tuple(outputs)), blobs


def as_arrays(outputs, buffers):
    arrays = {name: getattr(buffers[name], "array", buffers[name]) for name in outputs}
    return {
        name: np.frombuffer(outputs[name], array.dtype, array.size).reshape(array.shape)
        for name, array in arrays.items()
    }


def run(wgsl, buffers, workgroups=1, constants=None, entry="main", **options):
    """The simulator's result, with its outputs as arrays."""
    result = simulate(*make_program(wgsl, buffers, workgroups, constants, entry), **options)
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
