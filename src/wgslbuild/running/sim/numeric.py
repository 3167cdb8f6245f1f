"""The built-in functions on numbers: https://www.w3.org/TR/WGSL/#numeric-builtin-functions

Where WGSL defines a function's accuracy as "inherited from" a formula, the function fails for the
same inputs as that formula.
"""

import functools
import math
import operator

import numpy as np

from wgslbuild.language.wgsl.typed import Callee
from wgslbuild.running.sim import bits
from wgslbuild.running.sim.operators import Function, bitcast, componentwise, dot, transpose
from wgslbuild.running.sim.values import Value, apply, scalars, undefined_where, where


def builtin(callee: Callee) -> Function | None:
    name, parameters = callee.name, callee.parameters
    if name == "bitcast":
        return bitcast(callee.result, parameters[0])
    if name in _SPLITS:
        first, second = (componentwise(part, parameters) for part in _SPLITS[name])
        return lambda value: (first(value), second(value))
    if function := _COMPONENTWISE.get(name) or bits.COMPONENTWISE.get(name):
        return componentwise(function, parameters)
    return _ON_VECTORS.get(name) or bits.PACKING.get(name)


def _like(value: Value, number: float) -> Value:
    return value.dtype.type(number)


def _limited(function: Function, limit: Function) -> Function:
    """Makes large arguments a fault. `limit` maps the largest float to the largest argument."""

    def limited(x: Value) -> Value:
        largest = limit(float(np.finfo(x.dtype).max))
        return undefined_where((np.abs(x) > largest) & np.isfinite(x), function(x))

    return limited


def _pow(base: Value, exponent: Value) -> Value:
    return undefined_where((base < 0) & np.isfinite(base), np.power(base, exponent))


def _ldexp(x: Value, exponent: Value) -> Value:
    return undefined_where(exponent > np.finfo(x.dtype).maxexp, np.ldexp(x, exponent))


def _clamp(x: Value, low: Value, high: Value) -> Value:
    return np.fmin(np.fmax(x, low), high)


def _saturate(x: Value) -> Value:
    return _clamp(x, _like(x, 0), _like(x, 1))


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = _saturate((x - low) / (high - low))
    return t * t * (_like(t, 3) - _like(t, 2) * t)


def _length(value: Value) -> Value:
    components = scalars(value)
    return np.sqrt(dot(components, components))


def _normalize(vector: Value) -> Value:
    length = _length(vector)
    return tuple([component / length for component in vector])


def _cross(a: Value, b: Value) -> Value:
    return tuple([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def _determinant(matrix: Value) -> Value:
    if len(matrix) == 1:
        return matrix[0][0]
    total = _like(matrix[0][0], 0)
    for row, factor in enumerate(matrix[0]):
        term = factor * _determinant([column[:row] + column[row + 1 :] for column in matrix[1:]])
        total = total - term if row % 2 else total + term
    return total


def _face_forward(normal: Value, incident: Value, reference: Value) -> Value:
    return where(dot(incident, reference) < 0, normal, tuple(map(operator.neg, normal)))


def _reflect(incident: Value, normal: Value) -> Value:
    twice = _like(normal[0], 2) * dot(normal, incident)
    return tuple([i - twice * n for i, n in zip(incident, normal, strict=True)])


def _refract(incident: Value, normal: Value, ratio: Value) -> Value:
    zero, one, cosine = _like(ratio, 0), _like(ratio, 1), dot(normal, incident)
    k = one - ratio * ratio * (one - cosine * cosine)
    along = ratio * cosine + np.sqrt(np.fmax(k, zero))
    pairs = zip(incident, normal, strict=True)
    return tuple([where(k < 0, zero, ratio * i - along * n) for i, n in pairs])


_COMPONENTWISE: dict[str, Function] = {
    "abs": np.abs,
    "acos": np.arccos,
    "acosh": _limited(np.arccosh, math.sqrt),
    "asin": np.arcsin,
    "asinh": _limited(np.arcsinh, math.sqrt),
    "atan": np.arctan,
    "atan2": lambda y, x: undefined_where((y == 0) & (x == 0), np.arctan2(y, x)),
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "clamp": _clamp,
    "cos": np.cos,
    "cosh": _limited(np.cosh, math.log),
    "degrees": np.degrees,
    "exp": np.exp,
    "exp2": np.exp2,
    "floor": np.floor,
    "fma": lambda a, b, c: a * b + c,
    "fract": lambda x: x - np.floor(x),
    "inverseSqrt": lambda x: _like(x, 1) / np.sqrt(x),
    "ldexp": _ldexp,
    "log": np.log,
    "log2": np.log2,
    "max": np.fmax,
    "min": np.fmin,
    "mix": lambda a, b, t: a * (_like(t, 1) - t) + b * t,
    "pow": _pow,
    "quantizeToF16": lambda x: x.astype(np.float16).astype(np.float32),
    "radians": np.radians,
    "round": np.rint,
    "saturate": _saturate,
    "sign": np.sign,
    "sin": np.sin,
    "sinh": _limited(np.sinh, math.log),
    "smoothstep": _smoothstep,
    "sqrt": np.sqrt,
    "step": lambda edge, x: (edge <= x).astype(x.dtype),
    "tan": np.tan,
    "tanh": _limited(np.tanh, math.log),
    "trunc": np.trunc,
}
_SPLITS: dict[str, tuple[Function, Function]] = {
    "frexp": (
        functools.partial(apply, lambda x: np.frexp(x)[0]),
        functools.partial(apply, lambda x: np.frexp(x)[1].astype(np.int32)),
    ),
    "modf": (functools.partial(apply, lambda x: np.modf(x)[0]), np.trunc),
}
_ON_VECTORS: dict[str, Function] = {
    "all": lambda value: functools.reduce(operator.and_, scalars(value)),
    "any": lambda value: functools.reduce(operator.or_, scalars(value)),
    "cross": _cross,
    "determinant": _determinant,
    "distance": lambda a, b: _length(tuple(map(operator.sub, scalars(a), scalars(b)))),
    "dot": dot,
    "faceForward": _face_forward,
    "length": _length,
    "normalize": _normalize,
    "reflect": _reflect,
    "refract": _refract,
    "transpose": transpose,
}
