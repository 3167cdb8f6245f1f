"""Programs for the simulator and for an adapter, made from WGSL and arrays."""

import numpy as np

from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.language.wgsl.resources import slot_type
from wgslbuild.running.sim.simulator import simulate
from wgslbuild.webgpu import program
from wgslbuild.webgpu.program import TextureView

DTYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u32": np.uint32}


class Unwritten:
    is_unwritten = True

    def __init__(self, length, dtype=np.float32):
        self.array = np.zeros(length, dtype)


class Texture:
    """`array` holds its bytes. With no `data`, it is unwritten."""

    def __init__(self, format_, size, data=None, dimension="2d", levels=1):
        extent = (*size, 1, 1)[:3]
        self.view_of = lambda name: TextureView.packed(name, format_, dimension, extent, levels)
        self.is_unwritten = data is None
        self.array = np.zeros(self.view_of("").size, np.uint8)
        self.array[: len(data or b"")] = np.frombuffer(data or b"", np.uint8)


def make_program(wgsl, buffers, workgroups=(1, 1, 1), constants=None, entry="main"):
    """A program of one dispatch, and its data. A buffer is an array, `Unwritten` or `Texture`."""
    facts = reflect_module(wgsl, {entry: [constants or {}]})["entries"][entry]
    resources, blobs, layout, bound, outputs, samplers = {}, {}, [], [], [], []
    for binding in facts["bindings"]:
        name = binding["name"]
        at = binding["group"], binding["binding"]
        if binding["type"] == "sampler":
            samplers.append((*at, buffers.get(name, program.Sampler())))
            continue
        array = getattr(buffers[name], "array", buffers[name])
        size = array.nbytes + -array.nbytes % 4
        view = getattr(buffers[name], "view_of", None)
        if getattr(buffers[name], "is_unwritten", False):
            start = program.Unwritten(b"\0", array.nbytes)
        else:
            start = program.Data.stored_in(blobs, array.tobytes())
        resources[name] = program.Buffer(size, start)
        layout.append(program.Slot(*at, slot_type(binding)))
        bound.append(view(name) if view else program.BufferRange(name, 0, size))
        if layout[-1].is_writable:
            outputs.append(name)
    pipeline = program.Pipeline(0, entry, tuple(layout), tuple((constants or {}).items()))
    counts = (*np.atleast_1d(workgroups).tolist(), 1, 1)[:3]
    dispatch = program.Dispatch(0, tuple(bound), counts, tuple(samplers))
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
