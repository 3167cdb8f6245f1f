"""A trial's inputs, outputs and expected values, as a file that `numpy.load` reads."""

import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from wgslbuild.base.writing import write_atomically
from wgslbuild.building.units.shader import shader_of
from wgslbuild.inputs.db.query import Database
from wgslbuild.running.cases.case import Trial
from wgslbuild.running.cases.fields import Field, declared_fields
from wgslbuild.running.cases.textures import texel_field
from wgslbuild.running.testing.results import Result
from wgslbuild.webgpu.program import Data, TextureView


def write_dump(db: Database, file: str, result: Result, trial: Trial) -> None:
    db.files.refuse_to_overwrite_input(os.path.abspath(file), "the dump")
    arrays: dict[str, Any] = {}
    for resource, field in _input_fields(db, trial):
        size, start = trial.program.sizes[resource], trial.program.resources[resource].start
        if isinstance(start, Data):
            data = trial.blobs[start.key].ljust(size, b"\0")
            arrays.setdefault(f"inputs/{field.name}", field.read(data))
    for output in result.outputs.values():
        arrays |= {f"outputs/{field.name}": field.read(output.data) for field in output.fields}
    for resource, field, values, _ in trial.expected().checks:
        arrays[f"expected/{field.name}"] = np.asarray(values)
        if resource in result.outputs:  # in the same shape
            arrays[f"outputs/{field.name}"] = field.read(result.outputs[resource].data)
    np.savez(stream := io.BytesIO(), **arrays)
    write_atomically(file, stream.getvalue())


def _input_fields(db: Database, trial: Trial) -> Iterator[tuple[str, Field]]:
    """The numbers in each buffer, by the types that shaders declare for it."""
    program = trial.program
    for dispatch in program.dispatches:
        pipeline = program.pipelines[dispatch.pipeline]
        if not (facts := shader_of(db, trial.units[program.code(pipeline)]).facts):
            continue
        declared = {
            (b["group"], b["binding"]): b for b in facts["entries"][pipeline.entry]["bindings"]
        }
        for slot, bound in zip(pipeline.layout, dispatch.bindings, strict=True):
            if isinstance(bound, TextureView):
                yield bound.resource, texel_field(bound)
            elif binding := declared.get((slot.group, slot.binding)):
                name, shape = bound.resource, binding.get("shape")
                for field in declared_fields(
                    name, shape, facts["structs"], bound.size, bound.offset
                ):
                    yield name, field
