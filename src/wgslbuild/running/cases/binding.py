"""Builds the trial that dispatches one entry point, from values given by binding name."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.runtimes.codecs import Layout, codec_of, is_bytes
from wgslbuild.building.runtimes.grid import grid_counts
from wgslbuild.building.units.grids import grids_of
from wgslbuild.building.units.shader import shader_of
from wgslbuild.language.wgsl.facts import Binding
from wgslbuild.language.wgsl.resources import slot_type
from wgslbuild.running.cases import packing, tensors, textures
from wgslbuild.running.cases.case import Expected, LazyBlobs, Trial
from wgslbuild.running.cases.comparison import Check, Tolerance
from wgslbuild.running.cases.fields import Field, array_fields, declared_fields
from wgslbuild.running.cases.host_types import host_type_warnings
from wgslbuild.running.cases.variants import KernelVariant, reflected
from wgslbuild.webgpu.device import Needs
from wgslbuild.webgpu.formats import format_feature
from wgslbuild.webgpu.program import (
    Buffer,
    BufferRange,
    Data,
    Dispatch,
    Module,
    Pipeline,
    Program,
    Sampler,
    Slot,
    Start,
    TextureView,
)

Extent = int | Sequence[int]
Tolerances = tuple[float | None, float | None]
"""The absolute and the relative tolerance, where a case states them."""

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
        self.sizes: dict[str, int] = {}
        """Each buffer's size before it is padded."""
        self._data: dict[str, bytes | Callable[[], bytes]] = {}
        self._views: dict[str, TextureView] = {}
        self._samplers: dict[str, Sampler] = {}
        self.handles = [n for n, b in self.bindings.items() if b["type"] not in _BUFFER_TYPES]
        """The names of the textures and samplers."""
        for name in self.handles:
            textures.refuse_if_not_covered(self.bindings[name])

    @property
    def missing(self) -> list[str]:
        """The bindings that have no contents yet. A sampler has default settings."""
        required = (name for name, binding in self.bindings.items() if binding["type"] != "sampler")
        return [name for name in required if name not in self.buffers]

    def binding(self, name: str) -> Binding:
        if name not in self.bindings:
            raise packing.unknown(f"{self.variant.entry} uses no binding", name, self.bindings)
        return self.bindings[name]

    def scalar_type(self, name: str) -> "np.dtype[Any] | None":
        return packing.scalar_type(self.binding(name).get("shape"))

    def lay_out(self, name: str, value: Any) -> Layout:
        """Place the value's numbers in the binding's type, by the generated runtimes' rule."""
        shape = self.binding(name).get("shape")
        try:
            codec = codec_of("u32" if is_bytes(value) else shape, self._module["structs"])
        except ValueError:
            raise TypeError(f"the layout of '{name}' is unknown: give it as bytes") from None
        return Layout(codec, value, name)

    def give(self, name: str, value: Any) -> Layout | None:
        """Start a binding with this value. For a buffer, it returns where the numbers went."""
        if name in self.handles:
            self._give_handle(self.bindings[name], value)
            return None
        binding, layout = self.binding(name), self.lay_out(name, value)
        shape, data = binding.get("shape"), layout.to_bytes()
        is_fixed = isinstance(shape, dict) and type(shape.get("length")) is int
        if is_fixed and layout.size < (binding.get("minSize") or 4):
            raise ValueError(f"'{name}' has too few values for {binding['wgslType']}")
        self.give_bytes(name, layout.size, content_hash(data), data)
        if isinstance(value, np.ndarray) and value.dtype.names:  # it is copied, not converted
            types = {field.offset: field.dtype for field, _ in array_fields(name, value)}
            data = data.ljust(self.buffers[name].size, b"\0")
            self.remarks += host_type_warnings(self.shader, binding, data, types)
        return layout

    def give_bytes(self, name: str, size: int, key: str, data: bytes | Callable[[], bytes]) -> None:
        self._data[key] = data
        self._allocate(name, size, Data(key))

    def _give_handle(self, binding: Binding, value: Any) -> None:
        name = binding["name"]
        if binding["type"] == "sampler":
            self._samplers[name] = textures.sampler_of(binding, value)
            return
        self._views[name], start, data = textures.texture_of(binding, value)
        self._allocate(name, self._views[name].size, start)
        if isinstance(start, Data):
            self._data[start.key] = data

    def expect_texels(self, name: str, values: Any, stated: Tolerances) -> Check:
        """A texture that has not been given starts unwritten. `None` stands for any number."""
        if name not in self.writable:
            raise ValueError(f"'{name}' is expected to change, but the kernel cannot write it")
        array = np.asarray(values)
        if name not in self._views:
            self.leave(name, "unwritten", array.shape)
        (field,), view = self.fields(name), self._views[name]
        ignored = np.equal(array, np.array(None))
        array = np.where(ignored, 0, array).astype(float) if array.dtype == object else array
        if array.size != math.prod(field.shape) or ignored.all():
            raise ValueError(f"the expected '{name}' must have the shape {list(field.shape)}")
        numbers = textures.numbers_of(name, view.format, array).reshape(field.shape)
        dtype = "float16" if view.format.endswith(("16float", "ufloat")) else field.dtype.name
        tolerance = Tolerance.of(dtype, *stated, allow_nan=True)
        if field.step and stated == (None, None):
            tolerance = replace(tolerance, absolute=field.step)
        return Check(name, field, np.ma.masked_array(numbers, mask=ignored), tolerance)

    def leave(self, name: str, fill: str, shape: Extent, dtype: DTypeLike | None = None) -> None:
        """Start a binding as `unwritten` or `garbage`. A struct's shape is in 32-bit words."""
        if name in self.handles:
            size = textures.size_of(self.bindings[name], extent(shape))
            self.give(name, {"size": size, "fill": fill})
            return
        pattern = tensors.poison(np.dtype(dtype or self.scalar_type(name) or np.float32))
        length = math.prod(extent(shape)) * len(pattern)
        self._allocate(name, length, textures.OLD_DATA[fill](pattern, length))

    def fields(self, name: str) -> list[Field]:
        if name in self._views:
            return [textures.texel_field(self._views[name])]
        shape, size = self.binding(name).get("shape"), self.buffers[name].size
        return list(declared_fields(name, shape, self._module["structs"], size))

    @property
    def writable(self) -> list[str]:
        return [name for name, binding in self.bindings.items() if _slot(binding).is_writable]

    def trial(
        self, workgroups: Extent | None, outputs: Iterable[str], checks: Sequence[Check] = ()
    ) -> Trial:
        """Makes the trial, once each binding is filled. With no `workgroups`, the grid decides."""
        workgroups = self._workgroups_of_grid() if workgroups is None else workgroups
        if not 1 <= len(counts := extent(workgroups)) <= 3:
            raise ValueError(f"workgroups takes one to three numbers, not {workgroups}")
        x, y, z = (*counts, 1, 1)[:3]
        shader, layout, bound, samplers = self.shader, [], [], []
        for name, binding in self.bindings.items():
            if (slot := _slot(binding)).type == "sampler":
                sampler = self._samplers.get(name) or textures.sampler_of(binding, {})
                samplers.append((slot.group, slot.binding, sampler))
            else:
                layout.append(slot)
                bound.append(self._views.get(name) or BufferRange(name, 0, self.buffers[name].size))
        program = Program(
            (Module(shader.text, shader.name),),
            (Pipeline(0, self.variant.entry, tuple(layout), self._constants()),),
            self.buffers,
            (Dispatch(0, tuple(bound), (x, y, z), tuple(samplers)),),
            tuple(outputs),
        )
        return Trial(
            program,
            LazyBlobs(self._data),
            {shader.text: shader.unit},
            content_hash(repr([check.key for check in checks]).encode()) if checks else None,
            lambda: Expected(checks),
            {name: self.fields(name) for name in program.outputs},
            self._needs(),
            self.remarks,
            self.variant.params,
        )

    def _needs(self) -> Needs:
        """Language features are left to the compiler, as naga has some that it cannot name."""
        features, limits = set(self._facts["requiredFeatures"]), dict(self._facts["requiredLimits"])
        filters = any(sampler.filters for sampler in self._samplers.values())
        for name, view in self._views.items():
            sample_type = self.bindings[name]["layout"].get("texture", {}).get("sampleType")
            if filters and sample_type == "float" and view.format.endswith("32float"):
                features.add("float32-filterable")
            features.update(filter(None, [format_feature(view.format)]))
            limit = f"maxTextureDimension{view.dimension[0]}D"
            limits[limit] = max(limits.get(limit, 0), *view.extent[: int(view.dimension[0])])
        return Needs(frozenset(features), limits)

    def _workgroups_of_grid(self) -> list[int]:
        grids = grids_of(self.variant.shader)
        if (grid := grids.by_entry.get(self.variant.entry)) is None:
            for problem, _ in grids.faults:
                raise ValueError(f"the kernel's grid {problem}")
            raise ValueError("the kernel has no 'grid' in the config to give its workgroups")
        starts = {name: buffer.start for name, buffer in self.buffers.items()}
        data = {name: self._data[s.key] for name, s in starts.items() if isinstance(s, Data)}
        ((unit, terms),) = grid.items()
        counts = grid_counts(terms, self.sizes, LazyBlobs(data), dict(self._constants()))
        if unit == "workgroups":
            return counts
        listed = self._facts["pipelines"]
        size = (listed[0] if listed else self._facts)["workgroupSize"] or [None]
        if not all(size):
            raise ValueError("its workgroup size is unknown, so its grid must give workgroups")
        return [-(-count // (each or 1)) for count, each in zip(counts, size, strict=False)]

    def _allocate(self, name: str, size: int, start: Start) -> None:
        self.sizes[name] = size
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


def _slot(binding: Binding) -> Slot:
    return Slot(binding["group"] or 0, binding["binding"] or 0, slot_type(binding))


def extent(value: Extent) -> tuple[int, ...]:
    sizes = np.atleast_1d(value)
    is_flat = sizes.ndim == 1 and sizes.dtype.kind in "biuf"
    if not (is_flat and all(size >= 0 and float(size).is_integer() for size in sizes)):
        raise ValueError(f"counts and shapes are whole numbers from 0 up, not {value}")
    return tuple(map(int, sizes))
