"""Builds the trial that dispatches one entry point, from values given by binding name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.runtimes.codecs import Layout
from wgslbuild.building.runtimes.grid import grid_counts
from wgslbuild.building.units.grids import grids_of
from wgslbuild.building.units.shader import shader_of
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.running.cases import packing, tensors
from wgslbuild.running.cases.case import Expected, LazyBlobs, Trial
from wgslbuild.running.cases.comparison import Check
from wgslbuild.running.cases.fields import Field, array_fields, declared_fields
from wgslbuild.running.cases.host_types import host_type_warnings
from wgslbuild.running.cases.variants import KernelVariant, reflected
from wgslbuild.running.executors.protocol import Skip
from wgslbuild.webgpu.device import Needs
from wgslbuild.webgpu.program import (
    Buffer,
    BufferRange,
    Data,
    Dispatch,
    Garbage,
    Module,
    Pipeline,
    Program,
    Slot,
    Start,
)

Extent = int | Sequence[int]

_BUFFER_TYPES = ("uniform", "storage", "read-only-storage")


class Binder:
    """Give it each binding's contents, then ask for the trial.

    Values that do not suit the kernel raise `ValueError`, `TypeError` or `OverflowError`.
    """

    def __init__(self, variant: KernelVariant) -> None:
        self.variant = variant
        unit = variant.shader.unit.only(variant.entry, variant.constants)
        self.shader = shader_of(variant.shader.db, unit)
        self._module = reflected(self.shader)
        self._facts = self._module["entries"][variant.entry]
        self.bindings = {binding["name"]: binding for binding in self._facts["bindings"]}
        self.buffers: dict[str, Buffer] = {}
        self.remarks: list[Diagnostic] = []
        self._sizes: dict[str, int] = {}
        """Before each buffer is padded."""
        self._data: dict[str, bytes | Callable[[], bytes]] = {}
        for name, binding in self.bindings.items():
            if binding["type"] not in _BUFFER_TYPES:
                what = f"'{name}' is a {binding['wgslType']}"
                raise Skip(f"{what}, and textures and samplers are not covered")

    def binding(self, name: str) -> Binding:
        if name not in self.bindings:
            raise packing.unknown(f"{self.variant.entry} uses no binding", name, self.bindings)
        return self.bindings[name]

    def scalar_type(self, name: str) -> "np.dtype[Any] | None":
        return packing.scalar_type(self.binding(name).get("shape"))

    def lay_out(self, name: str, value: Any) -> Layout:
        shape = self.binding(name).get("shape")
        return packing.lay_out(value, shape, self._module["structs"], name)

    def give(self, name: str, value: Any) -> Layout:
        """Start a buffer with these numbers, converted to the binding's types."""
        binding, layout = self.binding(name), self.lay_out(name, value)
        shape, data = binding.get("shape"), layout.to_bytes()
        is_fixed = isinstance(shape, dict) and type(shape.get("length")) is int
        if is_fixed and layout.size < (binding.get("minSize") or 4):
            raise ValueError(f"'{name}' has too few values for {binding['wgslType']}")
        self.give_bytes(name, layout.size, content_hash(data), data)
        if isinstance(value, np.ndarray) and value.dtype.names:  # it is copied, not converted
            types = {field.offset: field.dtype for field, _ in array_fields(name, value)}
            data = data.ljust(self.buffers[name].size, b"\0")
            self.remarks += host_type_warnings(
                self.shader, binding, data, lambda f: types.get(f.offset)
            )
        return layout

    def give_bytes(self, name: str, size: int, key: str, data: bytes | Callable[[], bytes]) -> None:
        self._data[key] = data
        self._allocate(name, size, Data(key))

    def leave(
        self, name: str, kind: type[Garbage], count: int, dtype: "np.dtype[Any] | None" = None
    ) -> None:
        """Start a buffer as `count` scalars of old data. A struct's are counted in 32-bit words."""
        dtype = self.scalar_type(name) if dtype is None else dtype
        pattern = tensors.poison(np.dtype(np.float32) if dtype is None else dtype)
        self._allocate(name, count * len(pattern), kind(pattern, count * len(pattern)))

    def fields(self, name: str) -> list[Field]:
        shape, size = self.binding(name).get("shape"), self.buffers[name].size
        return list(declared_fields(name, shape, self._module["structs"], size))

    @property
    def writable(self) -> list[str]:
        return [name for name, binding in self.bindings.items() if binding["type"] == "storage"]

    def trial(
        self, workgroups: Extent | None, outputs: Iterable[str], checks: Sequence[Check] = ()
    ) -> Trial:
        """Every binding must have been given or left. With no `workgroups`, the grid decides."""
        workgroups = self._workgroups_of_grid() if workgroups is None else workgroups
        if not 1 <= len(counts := extent(workgroups)) <= 3:
            raise ValueError(f"workgroups takes one to three numbers, not {workgroups}")
        x, y, z = (*counts, 1, 1)[:3]
        shader, bindings = self.shader, self.bindings.values()
        layout = tuple(Slot(b["group"] or 0, b["binding"] or 0, b["type"]) for b in bindings)
        bound = tuple(BufferRange(name, 0, self.buffers[name].size) for name in self.bindings)
        program = Program(
            (Module(shader.text, shader.name),),
            (Pipeline(0, self.variant.entry, layout, self._constants()),),
            self.buffers,
            (Dispatch(0, bound, (x, y, z)),),
            tuple(outputs),
        )
        return Trial(
            program,
            LazyBlobs(self._data),
            {shader.text: shader.unit},
            content_hash(repr([check.key for check in checks]).encode()) if checks else None,
            lambda: Expected(checks),
            {name: self.fields(name) for name in program.outputs},
            # Language features are left to the compiler, as naga has some that it cannot name.
            Needs(frozenset(self._facts["requiredFeatures"]), self._facts["requiredLimits"]),
            self.remarks,
            self.variant.params,
        )

    def _workgroups_of_grid(self) -> list[int]:
        grids = grids_of(self.variant.shader)
        if (grid := grids.by_entry.get(self.variant.entry)) is None:
            for problem, _ in grids.faults:
                raise ValueError(f"the kernel's grid {problem}")
            raise ValueError("the kernel has no 'grid' in the config to give its workgroups")
        starts = {name: buffer.start for name, buffer in self.buffers.items()}
        data = {name: self._data[s.key] for name, s in starts.items() if isinstance(s, Data)}
        ((unit, terms),) = grid.items()
        counts = grid_counts(terms, self._sizes, LazyBlobs(data), dict(self._constants()))
        if unit == "workgroups":
            return counts
        listed = self._facts["pipelines"]
        size = (listed[0] if listed else self._facts)["workgroupSize"] or [None]
        if not all(size):
            raise ValueError("its workgroup size is unknown, so its grid must give workgroups")
        return [-(-count // (each or 1)) for count, each in zip(counts, size, strict=False)]

    def _allocate(self, name: str, size: int, start: Start) -> None:
        self._sizes[name] = size
        least = self.binding(name).get("minSize") or 4
        size = max(size, least)
        self.buffers[name] = Buffer(size + -size % 4, start)

    def _constants(self) -> tuple[tuple[str, float], ...]:
        """WebGPU takes an override that has an `@id` by that number only."""
        keys = {o["name"]: str(o.get("id", o["name"])) for o in self._module["overrides"]}
        constants = self.variant.constants
        for name in constants.keys() - keys.keys() - {*keys.values()}:
            raise packing.unknown("there is no override", name, keys)
        return tuple((keys.get(name, name), float(value)) for name, value in constants.items())


def extent(value: Extent) -> tuple[int, ...]:
    sizes = np.atleast_1d(value)
    with np.errstate(invalid="ignore"):
        if (
            sizes.ndim > 1
            or sizes.dtype.kind not in "biuf"
            or ((sizes < 0) | (sizes % 1 != 0)).any()
        ):
            raise ValueError(f"counts and shapes are whole numbers from 0 up, not {value}")
    return tuple(map(int, sizes))
