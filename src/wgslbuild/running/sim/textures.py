"""Compiles the texture functions: https://www.w3.org/TR/WGSL/#texture-builtin-functions"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wgslbuild.language.wgsl import tree
from wgslbuild.running.sim.findings import Finding, Site
from wgslbuild.running.sim.integers import index_origin
from wgslbuild.running.sim.machine import SLOW_PATH_STEPS, Evaluate, Machine
from wgslbuild.running.sim.sampling import Lookup
from wgslbuild.running.sim.texture_memory import TextureMemory
from wgslbuild.running.sim.values import RELIABLE, Array, Value, origin_of, plain, scalars, where
from wgslbuild.running.sim.variables import CompiledVariable

if TYPE_CHECKING:
    from wgslbuild.running.sim.expressions import ExpressionCompiler

_SAMPLING = (
    *("textureSampleLevel", "textureSampleCompareLevel", "textureSampleBaseClampToEdge"),
    *("textureGather", "textureGatherCompare"),
)
_STEPS = {"textureLoad": 32, "textureStore": 64, **dict.fromkeys(_SAMPLING, 256)}
_LARGEST_SIDE = 2**16
_ZERO = np.intp(0)


def call(compiler: "ExpressionCompiler", node: tree.Call, name: str) -> Evaluate:
    handles: list[CompiledVariable] = []
    operands: list[Evaluate] = []
    for argument in node.arguments:
        if compiler.type_of(argument).kind == "opaque" and (place := compiler.place(argument)):
            handles.append(place.variable)
            if len(handles) == 1:
                texture = place
        else:
            operands.append(compiler.expression(argument))
    variable, slot = texture.variable, texture.variable.slot
    if name == "textureNumLevels":
        return lambda m: np.uint32(len(m.slots[slot].view.levels))
    if name == "textureNumLayers":
        return lambda m: np.uint32(m.slots[slot].view.extent[2])
    if name == "textureDimensions":
        return functools.partial(_dimensions, slot, operands, compiler.type_of(node).count)
    if name not in _STEPS:
        raise compiler.unsupported(f"the function {name}", node.callee)

    compiler.steps += _STEPS[name]
    use, is_scalar = compiler.access(texture, node), compiler.type_of(node).kind == "scalar"
    if name == "textureStore":
        variable.is_written, variable.first_store = True, variable.first_store or use[0]
        compiler.assigned.add(variable)
    else:
        variable.is_read = True

    def evaluate(m: Machine) -> Value:
        values = [operand(m) for operand in operands]
        if name == "textureStore":
            return _store(m, m.slots[slot], use, values)
        if name == "textureLoad":
            channels = _load(m, m.slots[slot], use, values)
        else:
            channels = _sample(m, m.slots[slot], handles[1], use, name, values)
        result = channels[0] if is_scalar else tuple(channels)
        return m.tracer.trace(result, _origins(m, use[0], values))

    return evaluate


def _origins(m: Machine, site: Site, values: Sequence[Value]) -> Array:
    origins = (index_origin(m, site, number, _LARGEST_SIDE) for number in scalars(tuple(values)))
    return functools.reduce(m.tracer.merge, origins, RELIABLE)


def _dimensions(slot: int, operands: Sequence[Evaluate], count: int, m: Machine) -> Value:
    level = operands[0](m) if operands else _ZERO
    sizes = tuple([size.astype(np.uint32) for size in m.slots[slot].extent(plain(level))])
    return m.tracer.trace(sizes[:count] if count else sizes[0], origin_of(level))


def _load(
    m: Machine, texture: TextureMemory, use: tuple[Site, int], values: Sequence[Value]
) -> Sequence[Value]:
    numbers = [plain(number) for number in scalars(tuple(values))]
    axes = texture.view.axes
    level = numbers[axes] if len(numbers) > axes else _ZERO
    place, level, mask, origin = _checked(m, texture, use[0], numbers[:axes], level, False)
    channels = texture.read(m, use, place, level, mask)
    if mask is not m.mask:
        channels = [where(mask, channel, channel.dtype.type(0)) for channel in channels]
    return [m.tracer.trace(channel, origin) for channel in channels]


def _store(
    m: Machine, texture: TextureMemory, use: tuple[Site, int], values: Sequence[Value]
) -> None:
    *address, value = values
    numbers = [plain(number) for number in scalars(tuple(address))]
    place, _, mask, _ = _checked(m, texture, use[0], numbers, _ZERO, True)
    value = m.tracer.trace(value, m.tracer.merge(_origins(m, use[0], address), m.control))
    texture.write(m, use, place, mask, value)


def _checked(
    m: Machine,
    texture: TextureMemory,
    site: Site,
    given: Sequence[Array],
    level: Array,
    writing: bool,
) -> tuple[list[Array], Array, Array, Array]:
    """Reports an address outside the texture.

    Returns three clamped coordinates, the clamped level, the mask of the rest, and the new origin.
    """
    levels, name = len(texture.view.levels), texture.variable.name
    safe_level = np.clip(level.astype(np.intp), 0, levels - 1)
    extent = texture.extent(safe_level)[: len(given)]
    place = [np.clip(x.astype(np.intp), 0, size - 1) for x, size in zip(given, extent, strict=True)]
    differs = map(np.not_equal, (*given, level), (*place, safe_level))
    outside = functools.reduce(np.logical_or, differs) & m.mask
    place += [_ZERO] * (3 - len(place))
    if not (count := m.count(outside)):
        return place, safe_level, m.mask, RELIABLE

    def describe() -> Finding:
        invocation, (wanted, *numbers) = m.first(outside, level, *given, *extent)
        at, size = (list(map(str, part)) for part in (numbers[: len(given)], numbers[len(given) :]))
        problem = f"at ({', '.join(at)}), and the size is {' by '.join(size)}"
        if not 0 <= wanted < levels:
            problem = f"at level {wanted}, and the last level is {levels - 1}"
        message = f"{invocation} {'writes' if writing else 'reads'} `{name}` {problem}"
        hint = "clamp the coordinates: devices give zeros or another texel"
        finding = Finding("out-of-bounds", "error", message, site, hint, name, None, invocation)
        if not writing:
            return finding
        # Unlike a store beyond a buffer's end, this one is defined to do nothing.
        hint = "if that is meant, test the coordinates first or accept this finding"
        message = f"{message}, so the store is dropped"
        return finding._replace(severity="warning", message=message, hint=hint, discarded=True)

    m.steps += SLOW_PATH_STEPS
    key = "out-of-bounds", site.wgsl, site.line, name, writing
    m.log.findings.add(key, count, describe)
    return place, safe_level, m.mask & ~outside, RELIABLE if writing else m.origin(key, outside)


def _sample(
    m: Machine,
    texture: TextureMemory,
    sampler: CompiledVariable,
    use: tuple[Site, int],
    name: str,
    values: Sequence[Value],
) -> Sequence[Value]:
    """WGSL's order is: a channel, the point, a layer, a level or a depth, and an offset."""
    given, settings = iter(values), m.samplers[sampler.binding]
    has_channel = name == "textureGather" and "depth" not in texture.variable.type.name
    channel = int(next(given)) if has_channel else 0
    point = [plain(number) for number in scalars(next(given))]
    layer = plain(next(given)) if texture.view.dimension == "2d-array" else _ZERO
    lod = plain(next(given)) if name == "textureSampleLevel" else _ZERO
    reference = next(given) if "Compare" in name else None
    offset = [int(number) for number in scalars(next(given, (0, 0, 0)))]
    if name == "textureSampleBaseClampToEdge":
        edge = "clamp-to-edge"
        settings = replace(settings, addressModeU=edge, addressModeV=edge, lodMinClamp=0)
    lookup = Lookup(m, use, texture, settings, point, layer, offset, reference)
    with np.errstate(all="ignore"):
        return lookup.gather(channel) if "Gather" in name else lookup.sample(lod.astype(float))
