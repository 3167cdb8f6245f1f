"""The overloads of the texture functions: https://www.w3.org/TR/WGSL/#texture-builtin-functions

They follow from the texture's type. Dawn checks whether that kind of texture has the function.
"""

import itertools
from collections.abc import Iterator, Sequence

from wgslbuild.language.wgsl.layout import F32, I32, SCALARS, U32, VOID, Type, opaque, vector
from wgslbuild.language.wgsl.typed import Overload

_COUNTS = ("textureNumLayers", "textureNumLevels", "textureNumSamples")
_SAMPLING = ("", "BaseClampToEdge", "Bias", "Compare", "CompareLevel", "Grad", "Level")
FUNCTIONS = frozenset(
    (
        *("textureDimensions", "textureLoad", "textureStore", *_COUNTS),
        *("textureGather", "textureGatherCompare", *(f"textureSample{end}" for end in _SAMPLING)),
    )
)

_Choices = list[Sequence[Type]]
"""For each parameter, the types that it may have."""
_INTEGER = (I32, U32)


def overloads(name: str, arguments: Sequence[Type]) -> Iterator[Overload]:
    for texture in arguments[:2]:
        if texture.kind == "opaque" and texture.name.startswith("texture_"):
            required, optional, result = _signature(name, texture)
            for choices in (required, required + optional):
                for parameters in itertools.product(*choices):
                    yield Overload(parameters, result)


def _signature(name: str, texture: Type) -> tuple[_Choices, _Choices, Type]:
    """The required parameters, the optional one, and the result."""
    words = texture.name.split("_")
    axes = 1 if "1d" in words else 3 if "3d" in words or "cube" in words else 2
    layer: _Choices = [_INTEGER] if "array" in words else []
    texel = vector(4, _channel(texture))
    depth = "depth" in words
    if name in _COUNTS:
        return [[texture]], [], U32
    if name == "textureDimensions":
        return [[texture]], [_INTEGER], vector(2 if "cube" in words else axes, U32)

    place: _Choices = [[texture], [vector(axes, I32), vector(axes, U32)], *layer]
    if name == "textureStore":
        return [*place, [texel]], [], VOID
    if name == "textureLoad":
        level: _Choices = [] if "storage" in words or "external" in words else [_INTEGER]
        return place + level, [], F32 if depth else texel

    point = vector(axes, F32)
    sampler = opaque("sampler_comparison" if "Compare" in name else "sampler")
    required: _Choices = [[texture], [sampler], [point], *layer]
    if name == "textureGather" and not depth:
        required.insert(0, _INTEGER)
    elif name == "textureSampleGrad":
        required += [[point], [point]]
    elif name == "textureSampleLevel" and depth:
        required.append(_INTEGER)
    elif name.endswith(("Compare", "Level", "Bias")):
        required.append([F32])
    return required, [[vector(axes, I32)]], F32 if depth and "Gather" not in name else texel


def _channel(texture: Type) -> Type:
    """The first template argument is a scalar or a texel format."""
    argument = texture.arguments[0] if texture.arguments else ""
    return SCALARS.get(argument) or {"sint": I32, "uint": U32}.get(argument[-4:], F32)
