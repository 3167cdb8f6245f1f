"""The overloads of operators and of the built-in functions on numbers, and choosing among them.

In a signature, `T` is one of the listed scalars, `N`, `C`, `R` and `K` are 2, 3 or 4, and
`G<T>` is `T` or `vecN<T>`, of one size throughout. `I` is `i32` or `u32`.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from wgslbuild.language.wgsl import layout
from wgslbuild.language.wgsl.conversions import converts, is_abstract, split_result
from wgslbuild.language.wgsl.layout import ABSTRACT_FLOAT, ABSTRACT_INT, SCALARS, VOID, Type
from wgslbuild.language.wgsl.typed import Overload

# Each is in the order in which an abstract argument prefers its members.
_WHOLE = ("i32", "u32")
_INTEGER = (ABSTRACT_INT, *_WHOLE)
_FLOAT = (ABSTRACT_FLOAT, "f32", "f16")
_SIGNED = (ABSTRACT_INT, "i32", *_FLOAT)
_NUMBER = (*_INTEGER, *_FLOAT)
_CONCRETE = (*_WHOLE, "f32", "f16")
_BOOL = ("bool",)
_FIXED = ("",)

_ONE = "G<T> -> G<T>"
_TWO = "G<T> G<T> -> G<T>"
_THREE = "G<T> G<T> G<T> -> G<T>"
_COMPARISON = "G<T> G<T> -> G<bool>"

_Table = Sequence[tuple[str, Sequence[str], str]]

_OPERATORS: _Table = (
    ("-", _SIGNED, _ONE),
    ("!", _BOOL, _ONE),
    ("~", _INTEGER, _ONE),
    ("+ - * / %", _NUMBER, f"{_TWO}; vecN<T> T -> vecN<T>; T vecN<T> -> vecN<T>"),
    ("+ -", _FLOAT, "matCxR<T> matCxR<T> -> matCxR<T>"),
    ("*", _FLOAT, "matCxR<T> T -> matCxR<T>; T matCxR<T> -> matCxR<T>"),
    ("*", _FLOAT, "matCxR<T> vecC<T> -> vecR<T>; vecR<T> matCxR<T> -> vecC<T>"),
    ("*", _FLOAT, "matKxR<T> matCxK<T> -> matCxR<T>"),
    ("& | ^", _INTEGER, _TWO),
    ("& |", _BOOL, _TWO),
    ("&& ||", _BOOL, "T T -> T"),
    ("<< >>", _INTEGER, "G<T> G<u32> -> G<T>"),
    ("== != < > <= >=", _NUMBER, _COMPARISON),
    ("== !=", _BOOL, _COMPARISON),
)
_CONST_FUNCTIONS: _Table = (
    ("abs", _NUMBER, _ONE),
    ("sign", _SIGNED, _ONE),
    ("max min", _NUMBER, _TWO),
    ("clamp", _NUMBER, _THREE),
    ("dot", _NUMBER, "vecN<T> vecN<T> -> T"),
    ("select", (*_NUMBER, "bool"), "G<T> G<T> G<bool> -> G<T>; vecN<T> vecN<T> bool -> vecN<T>"),
    ("all any", _BOOL, "G<T> -> T"),
    ("acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh degrees radians", _FLOAT, _ONE),
    ("ceil floor fract round trunc saturate exp exp2 log log2 sqrt inverseSqrt", _FLOAT, _ONE),
    ("atan2 pow step", _FLOAT, _TWO),
    ("fma mix smoothstep", _FLOAT, _THREE),
    ("mix refract", _FLOAT, "vecN<T> vecN<T> T -> vecN<T>"),
    ("ldexp", _FLOAT, f"G<T> G<{ABSTRACT_INT}> -> G<T>; G<T> G<i32> -> G<T>"),
    ("frexp modf", _FLOAT, "G<T> -> split"),
    ("length", _FLOAT, "G<T> -> T"),
    ("distance", _FLOAT, "G<T> G<T> -> T"),
    ("normalize", _FLOAT, "vecN<T> -> vecN<T>"),
    ("reflect", _FLOAT, "vecN<T> vecN<T> -> vecN<T>"),
    ("faceForward", _FLOAT, "vecN<T> vecN<T> vecN<T> -> vecN<T>"),
    ("cross", _FLOAT, "vec3<T> vec3<T> -> vec3<T>"),
    ("determinant", _FLOAT, "matNxN<T> -> T"),
    ("transpose", _FLOAT, "matCxR<T> -> matRxC<T>"),
    ("quantizeToF16", ("f32",), _ONE),
    ("countLeadingZeros countOneBits countTrailingZeros reverseBits", _WHOLE, _ONE),
    ("firstLeadingBit firstTrailingBit", _WHOLE, _ONE),
    ("extractBits", _WHOLE, "G<T> u32 u32 -> G<T>"),
    ("insertBits", _WHOLE, "G<T> G<T> u32 u32 -> G<T>"),
    ("dot4I8Packed", _FIXED, "u32 u32 -> i32"),
    ("dot4U8Packed", _FIXED, "u32 u32 -> u32"),
    ("pack2x16float pack2x16snorm pack2x16unorm", _FIXED, "vec2<f32> -> u32"),
    ("pack4x8snorm pack4x8unorm", _FIXED, "vec4<f32> -> u32"),
    ("pack4xI8 pack4xI8Clamp", _FIXED, "vec4<i32> -> u32"),
    ("pack4xU8 pack4xU8Clamp", _FIXED, "vec4<u32> -> u32"),
    ("unpack2x16float unpack2x16snorm unpack2x16unorm", _FIXED, "u32 -> vec2<f32>"),
    ("unpack4x8snorm unpack4x8unorm", _FIXED, "u32 -> vec4<f32>"),
    ("unpack4xI8", _FIXED, "u32 -> vec4<i32>"),
    ("unpack4xU8", _FIXED, "u32 -> vec4<u32>"),
)
_RUNTIME_FUNCTIONS: _Table = (
    ("dpdx dpdxCoarse dpdxFine dpdy dpdyCoarse dpdyFine", ("f32",), _ONE),
    ("fwidth fwidthCoarse fwidthFine", ("f32",), _ONE),
    ("storageBarrier textureBarrier workgroupBarrier", _FIXED, "-> void"),
    ("subgroupAdd subgroupExclusiveAdd subgroupInclusiveAdd subgroupMax", _CONCRETE, _ONE),
    ("subgroupMul subgroupExclusiveMul subgroupInclusiveMul subgroupMin", _CONCRETE, _ONE),
    ("subgroupBroadcastFirst quadSwapDiagonal quadSwapX quadSwapY", _CONCRETE, _ONE),
    ("subgroupAnd subgroupOr subgroupXor", _WHOLE, _ONE),
    ("subgroupBroadcast subgroupShuffle quadBroadcast", _CONCRETE, "G<T> I -> G<T>"),
    ("subgroupShuffleDown subgroupShuffleUp subgroupShuffleXor", _CONCRETE, "G<T> u32 -> G<T>"),
    ("subgroupAll subgroupAny", _FIXED, "bool -> bool"),
    ("subgroupBallot", _FIXED, "bool -> vec4<u32>"),
    ("subgroupElect", _FIXED, "-> bool"),
)


def _by_name(table: _Table) -> dict[str, list[tuple[Sequence[str], str]]]:
    signatures: dict[str, list[tuple[Sequence[str], str]]] = {}
    for names, scalars, listed in table:
        for name in names.split():
            signatures.setdefault(name, []).extend((scalars, one) for one in listed.split("; "))
    return signatures


SIGNATURES = _by_name((*_OPERATORS, *_CONST_FUNCTIONS, *_RUNTIME_FUNCTIONS))
CONST_FUNCTIONS = frozenset(_by_name(_CONST_FUNCTIONS))


def best(candidates: Iterable[Overload], arguments: Sequence[Type]) -> Overload | None:
    """The first that takes the arguments."""
    for overload in candidates:
        if len(overload.parameters) == len(arguments) and all(
            map(converts, arguments, overload.parameters)
        ):
            return overload
    return None


@functools.lru_cache(maxsize=4096)
def resolve(name: str, arguments: tuple[Type, ...], constant: bool) -> Overload | None:
    """Only a `constant` call or operation, which the compiler evaluates, may stay abstract."""
    candidates = (
        overload
        for overload in _instances(name, arguments)
        if constant or not any(map(is_abstract, overload.parameters))
    )
    return best(candidates, arguments)


def _instances(name: str, arguments: Sequence[Type]) -> Iterator[Overload]:
    """Each signature with each choice for its letters, of the sizes that the arguments have."""
    sizes = {str(part.count) for type_ in arguments for part in (type_, type_.element) if part}
    sizes -= {"0"}
    for scalars, signature in SIGNATURES[name]:
        choices = {"T": scalars, "I": _WHOLE, "G": ["vec1", *(f"vec{size}" for size in sizes)]}
        letters = [letter for letter in "TIGNCRK" if letter in signature]
        for chosen in itertools.product(*(choices.get(letter, sizes) for letter in letters)):
            filled = signature.translate(dict(zip(map(ord, letters), chosen, strict=True)))
            *spellings, _, result = filled.split()
            parameters = tuple(map(_type, spellings))
            if result == "split":
                yield Overload(parameters, split_result(name, parameters[0]))
            else:
                yield Overload(parameters, _type(result))


@functools.cache
def _type(spelling: str) -> Type:
    if spelling in SCALARS or spelling == "void":
        return SCALARS.get(spelling, VOID)
    scalar = SCALARS[spelling[spelling.index("<") + 1 : -1]]
    if spelling.startswith("vec"):
        return layout.vector(int(spelling[3]), scalar)
    return layout.matrix(int(spelling[3]), int(spelling[5]), scalar)
