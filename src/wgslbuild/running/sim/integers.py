"""The `integer` finding: WGSL defines these results, but an author seldom wants them.

A wrap is often harmless, as in `(i - 1u + n) % n`. So where one occurs, the value that unbounded
integers would give is carried along as `Traced.exact`, and it is a fault only if an index then
differs. A float that has lost an integer's bits is followed likewise, until it is an integer again.

Only the operations that can reach an index or such a conversion are watched. Hashes and random
generators wrap on purpose: they are known by their constants and their bit operations.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.layout import Type
from wgslbuild.language.wgsl.program import Program
from wgslbuild.language.wgsl.tree import Node
from wgslbuild.running.sim.dataflow import Dataflow
from wgslbuild.running.sim.findings import Site
from wgslbuild.running.sim.machine import Machine
from wgslbuild.running.sim.values import Array, Exact, Traced, Value, exact_of, origin_of, plain

Check = Callable[..., Value]
"""It takes the machine, an operation's result and its operands, and returns the result."""

_INTEGERS = ("i32", "u32")
_FLOATS = ("f32", "f16")
_CONVERT = "convert"
_RING = ("+", "-", "*")
# After these, a wrap can no longer cancel out.
_LOSSY = ("/", "%", "min", "max", "clamp")
_ON_INTEGERS = frozenset((*_RING, *_LOSSY, _CONVERT, "unary -"))
_GUARDED = ("/", "%", "<<", ">>")
_MIXING = ("^", "<<", "reverseBits")
_ROUNDING = ("floor", "ceil", "round", "trunc", "abs")
# These hand on their operands' values as they are.
_MOVING = (None, "select")
_OPERATIONS = frozenset((tree.Binary, tree.Unary, tree.Call, tree.Assignment, tree.Increment))

_LARGE = 2**24
_HASH_FACTOR = 2**12
# To wrap by a smaller factor than this, the other would have to be an index of many millions.
_SMALL_FACTOR = 256


class _Role(NamedTuple):
    starts: bool
    """Its own result may be the first to go wrong. Otherwise it only carries `exact` on."""
    lossy: bool = True
    """False if only sums and products lie between it and the index."""


class Integers:
    def __init__(self, program: Program, flow: Dataflow) -> None:
        self._program = program
        self._flow = flow
        self._roles: dict[Node, _Role] = {}
        self._rotations: set[Node] = set()
        self._follow_wraps()
        self._follow_floats()

    def _name(self, node: Node) -> str | None:
        """The operator or built-in function that a node applies, if any."""
        if isinstance(node, tree.Binary | tree.Assignment | tree.Increment):
            return node.operator
        if isinstance(node, tree.Unary):
            return None if node.operator in "*&" else f"unary {node.operator}"
        callee = isinstance(node, tree.Call) and self._program.calls.get(node)
        if not callee or callee.function:
            return None
        if callee.kind == "builtin":
            return callee.name
        converts = len(callee.parameters) == 1 and callee.parameters[0].kind == callee.result.kind
        return _CONVERT if converts else None

    def _type(self, node: Any) -> Type:
        node = node.target if isinstance(node, tree.Assignment | tree.Increment) else node
        return self._program.expressions[node].type

    def _scalar(self, node: Node) -> str | None:
        return self._type(node).scalar

    def _operand_scalar(self, node: Node) -> str | None:
        return self._scalar(node.arguments[0] if isinstance(node, tree.Call) else node)

    def _constants(self, node: Node) -> list[int]:
        """The magnitudes of its operands that are integer const-expressions, or `let`s of one."""
        numbers: list[int] = []
        for operand in node.children():
            named = isinstance(operand, tree.Identifier) and self._program.names.targets.get(
                operand
            )
            is_let = isinstance(named, tree.Variable) and named.keyword == "let"
            typed = self._program.expressions.get(named.initialiser if is_let else operand)  # type: ignore[union-attr, arg-type]
            if typed and typed.phase == "const" and typed.type.scalar in _INTEGERS:
                numbers += map(abs, getattr(typed.value, "components", ()))
        return numbers

    def _scrambles(self, node: Node) -> bool:
        name = self._name(node)
        if name == "*":
            return any(map(_is_hash_factor, self._constants(node)))
        return name in _MIXING or (name == "+" and any(map(_is_salt, self._constants(node))))

    def _scrambled(self, nodes: Iterable[Node]) -> set[Node]:
        """Of the nodes behind these, those that a hash's value may reach."""
        behind = self._flow.behind(nodes)
        operations = (node for node in behind if type(node) in _OPERATIONS)
        return self._flow.ahead(filter(self._scrambles, operations), behind)

    def _follow_wraps(self) -> None:
        seen: dict[Node, bool] = {}
        roles: dict[Node, _Role] = {}
        waiting: list[tuple[Node, bool]] = [(node, False) for node in self._flow.indices]
        for node, lossy in waiting:
            if node in seen and seen[node] >= lossy:
                continue
            if type(node) in _OPERATIONS and (name := self._name(node)) not in _MOVING:
                if name not in _ON_INTEGERS or self._operand_scalar(node) not in _INTEGERS:
                    continue
                if lossy and name == _CONVERT:
                    # A negative key, rather than a coordinate, is just some bits to choose by.
                    sums = (
                        self._name(source) in ("+", "-") for source in self._flow.behind([node])
                    )
                    roles[node] = _Role(any(sums))
                elif lossy:
                    roles[node] = _Role(name not in _LOSSY)
                else:
                    starts = (
                        name == "*" and min(self._constants(node), default=_LARGE) > _SMALL_FACTOR
                    )
                    roles[node] = _Role(starts, lossy=False)
                seen[node], lossy = lossy, lossy or name in _LOSSY
            else:
                seen[node] = lossy
            for source in self._flow.sources(node):
                waiting.append((source, lossy))
        if starting := {node for node, role in roles.items() if role.starts}:
            ahead = self._flow.ahead(starting, seen) & roles.keys()
            self._roles = {node: roles[node] for node in ahead - self._scrambled(ahead)}

    def _follow_floats(self) -> None:
        ends = [
            call
            for call, callee in self._program.calls.items()
            if callee.result.scalar in _INTEGERS
            and self._name(call) == _CONVERT
            and callee.parameters[0].scalar in _FLOATS
        ]
        seen: set[Node] = set()
        starts, between = [], list[Node](ends)
        waiting: list[Node] = [call.arguments[0] for call in ends]
        for node in waiting:
            if node in seen:
                continue
            seen.add(node)
            name = self._name(node)
            if name == _CONVERT and self._operand_scalar(node) in _INTEGERS:
                starts.append(node)
            elif name in (*_MOVING, *_ON_INTEGERS, *_ROUNDING):
                between += [node] if name not in _MOVING else []
                waiting += self._flow.sources(node)
        if starting := set(starts) - self._scrambled(starts):
            self._roles |= dict.fromkeys(between, _Role(False)) | dict.fromkeys(
                starting, _Role(True)
            )

    def note_rotation(self, node: tree.Binary) -> None:
        """Call it before compiling the operands. `x << r | x >> (32u - r)` is right for r = 0."""
        if type(node.left) is not tree.Parenthesised:  # WGSL wants them round a shift
            return
        sides = [_bare(node.left), _bare(node.right)]
        if {self._name(side) for side in sides} != {"<<", ">>"}:
            return
        if tree.alike(*(side.children()[0] for side in sides)):
            self._rotations.update(sides)

    def check(self, node: Node, site_of: Callable[[Node], Site]) -> tuple[Check, bool] | None:
        """What follows an operation, and whether it must even if no operand is `Traced`."""
        role = self._roles.get(node)
        if not role and getattr(node, "operator", None) not in _GUARDED:
            return None
        name = self._name(node)
        checks: list[Check] = []
        guarded = name in _GUARDED and self._may_be_out_of_range(node)
        if role:
            assert name
            kinds = self._operand_scalar(node), self._scalar(node)
            checks.append(_follower(name, kinds, role, site_of(node)))
        if guarded:
            guard = _check_divisor if name in ("/", "%") else _check_shift
            checks.append(functools.partial(guard, site_of(node)))
        if not checks:
            return None
        check = checks[0] if len(checks) == 1 else _both(*checks)
        return _by_component(check, self._type(node)), guarded or bool(role and role.starts)

    def _may_be_out_of_range(self, node: Node) -> bool:
        known = self._program.expressions[node.children()[-1]].phase != "runtime"  # type: ignore[index]
        return not known and self._scalar(node) in _INTEGERS and node not in self._rotations


def _bare(node: Node) -> Node:
    while isinstance(node, tree.Parenthesised):
        node = node.inner
    return node


def _is_hash_factor(number: int) -> bool:
    """A large odd number, or a prime or 33, as string hashes use."""
    if number % 2 == 0 or number < 17:
        return False
    if number >= _HASH_FACTOR or number == 33:
        return True
    return all(number % factor for factor in range(3, math.isqrt(number) + 1, 2))


def _is_salt(number: int) -> bool:
    return number % 2 == 1 and _LARGE <= number < 2**32 - _LARGE


def _both(first: Check, second: Check) -> Check:
    return lambda m, result, *operands: second(m, first(m, result, *operands), *operands)


def _by_component(check: Check, type_: Type) -> Check:
    if type_.kind == "scalar":
        return check
    if type_.kind != "vector":
        return lambda m, result, *operands: result

    def on_vector(m: Machine, result: Value, *operands: Value) -> Value:
        parts = [x if type(x) is tuple else (x,) * len(result) for x in operands]
        if any(len(part) != len(result) or type(part[0]) is tuple for part in parts):
            return result  # a product with a matrix
        return tuple([check(m, *scalars) for scalars in zip(result, *parts, strict=True)])

    return on_vector


def _check_divisor(site: Site, m: Machine, result: Value, left: Value, right: Value) -> Value:
    divisor = plain(right)
    if divisor if divisor.ndim == 0 else np.count_nonzero(divisor) == divisor.size:
        return result
    hint = "test the divisor first: WGSL takes `x / 0` to be x, and `x % 0` to be 0"
    zero = (divisor == 0) & (origin_of(right) == 0)
    origin = m.suspect(site, zero, "divides by zero", left, right, code="integer", hint=hint)
    return m.tracer.trace(result, origin)


def _check_shift(site: Site, m: Machine, result: Value, left: Value, right: Value) -> Value:
    if _largest(plain(right)) < 32:
        return result
    # Shifting every bit out would have left zero, or the sign, too.
    emptied = np.isin(plain(result), (0, -1))
    wrong = (plain(right) >= 32) & ~emptied & (origin_of(right) == 0)
    hint = "WGSL shifts by the count modulo 32: test the count, or write `count % 32u`"
    origin = m.suspect(site, wrong, "shifts by 32 or more", left, right, code="integer", hint=hint)
    return m.tracer.trace(result, origin)


def _largest(numbers: Array) -> int:
    """The largest magnitude. `argmax` is quicker than `max` on small arrays."""
    if numbers.ndim == 0:
        return abs(int(numbers))
    high: int = numbers.item(numbers.argmax())
    return high if numbers.dtype.kind == "u" else max(high, -int(numbers.item(numbers.argmin())))


def _is_safe(name: str, result: Array, operands: Sequence[Array]) -> bool:
    """A quick proof that an operation has not wrapped or lost bits."""
    if result.dtype.kind == "f":
        return _largest(operands[0]) <= 2 << int(np.finfo(result.dtype).nmant)
    if name == _CONVERT:
        return result.dtype.kind == "i" or _largest(result) < 2**31
    if name == "-" and result.dtype.kind == "u":
        return not np.count_nonzero(operands[0] < operands[1])
    return name in ("+", "-") and sum(map(_largest, operands)) < 2**31


def _follower(name: str, kinds: tuple[str | None, str | None], role: _Role, site: Site) -> Check:
    """`kinds` are the scalar types of its first operand and of its result."""
    wide = _wide_function(name, kinds[0] in _FLOATS, kinds[1])
    ends = kinds[0] in _FLOATS and kinds[1] in _INTEGERS

    def follow(m: Machine, result: Value, *operands: Value) -> Value:
        carried = [x.exact for x in operands if type(x) is Traced and x.exact]
        number, numbers = plain(result), [plain(x) for x in operands]
        if not carried and (not role.starts or _is_safe(name, number, numbers)):
            return result
        if name in ("+", "*") and any(_is_random(x) for x in numbers):
            return result
        wides = [exact_of(x) for x in operands]
        with np.errstate(all="ignore"):
            exact = wide(*wides)
            if name in ("+", "*") and kinds[1] == "u32":
                exact = np.where(exact >= 2**32, wide(*map(_signed, wides)), exact)
        changed = ((x != y) & (y == y) for x, y in zip(wides, numbers, strict=True))
        inherits = functools.reduce(operator.or_, changed)
        wrong = (exact != number) & m.mask
        if not role.starts or (name == _CONVERT and kinds[1] == "i32"):
            wrong = wrong & inherits
        elif not role.lossy:
            wrong = wrong & (inherits | (np.abs(exact) >= 2**31))
        if name == "*" and kinds[1] in _FLOATS:  # one that is scaled down needs no low bits
            wrong = wrong & (np.abs(number) >= 2.0 ** np.finfo(number.dtype).nmant)
        if not np.count_nonzero(wrong):
            return result
        start = carried[0].site if carried and np.count_nonzero(inherits & wrong) else site
        if ends:
            return m.tracer.trace(
                result, _lost_bits(m, start, f"`{site.text}`", wrong, number, exact)
            )
        shadow = Exact(np.where(wrong, exact, number), start)
        return Traced(number, origin_of(result), m.tracer, shadow)

    def follow_product(m: Machine, result: Value, left: Value, right: Value) -> Value:
        plain_factors = type(left) is not Traced and type(right) is not Traced
        if plain_factors and _largest(left) * _largest(right) < 2**31:
            return result
        return follow(m, result, left, right)

    # Nearly every kernel has such products in its inner loop.
    return follow_product if name == "*" and kinds[1] in _INTEGERS else follow


def index_origin(m: Machine, access: Site, index: Value, count: int) -> Array:
    """Its origins, with any wrap that has changed it. One out of bounds is reported as that."""
    if type(index) is not Traced or not index.exact or index.dtype.kind == "f":
        return origin_of(index)
    held, (exact, start) = index.value, index.exact
    changed = (held != exact) & (held >= 0) & (held < count) & m.mask

    def problem() -> str:
        _, (actual, wanted) = m.first(changed, held, exact)
        return f"wraps round, so that the index of `{access.text}` is {actual} and not {wanted}"

    hint = "reorder the arithmetic to stay in range, as in `(i + n - 1u) % n`"
    return m.tracer.merge(
        index.origin, m.suspect(start, changed, problem, code="integer", hint=hint)
    )


def stored_float(m: Machine, scalar: Value) -> Value:
    """Memory does not keep `exact`, so a float that will be an integer again is judged now."""
    if type(scalar) is not Traced or not scalar.exact or scalar.dtype.kind != "f":
        return scalar
    (exact, start), held = scalar.exact, scalar.value
    wrong = (exact != held) & np.isfinite(held) & m.mask
    return m.tracer.trace(scalar, _lost_bits(m, start, "what is stored", wrong, held, exact))


def _lost_bits(m: Machine, start: Site, end: str, mask: Array, held: Array, exact: Array) -> Array:
    def problem() -> str:
        _, (actual, wanted) = m.first(mask, held, exact)
        return f"loses low bits, so that {end} is {actual:.17g} and not {wanted:.17g}"

    hint = "keep it an integer: an f32 holds them only up to 2^24, and an f16 up to 2048"
    return m.suspect(start, mask, problem, code="integer", hint=hint)


def _is_random(numbers: Array) -> bool:
    """Whether it is like a hash's multiplier or seed that came from a uniform."""
    return numbers.ndim == 0 and numbers.dtype.kind == "u" and _is_salt(int(numbers))


def _signed(numbers: Array) -> Array:
    """A `u32` just under 2^32 stands for a negative step."""
    return np.where((numbers >= 2**32 - _LARGE) & (numbers < 2**32), numbers - 2**32, numbers)


def _wide_function(name: str, on_floats: bool, result: str | None) -> Callable[..., Array]:
    """The operation on `int64` or `float64`."""
    if name == _CONVERT and result in _FLOATS:
        return lambda x: x.astype(np.float64)
    if name == _CONVERT and on_floats:
        limits = np.iinfo(np.uint32 if result == "u32" else np.int32)
        return lambda x: np.clip(np.nan_to_num(x), limits.min, limits.max).astype(np.int64)
    if name in ("/", "%") and not on_floats:
        remainder = np.mod if result == "u32" else np.fmod

        def divide(left: Array, right: Array) -> Array:
            right = np.where(right == 0, 1, right)
            rest = remainder(left, right)
            return rest if name == "%" else (left - rest) // right

        return divide
    return _WIDE[name]


_WIDE: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.fmod,
    "unary -": np.negative,
    _CONVERT: np.positive,
    "min": np.fmin,
    "max": np.fmax,
    "clamp": lambda x, low, high: np.fmin(np.fmax(x, low), high),
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "trunc": np.trunc,
    "abs": np.abs,
}
