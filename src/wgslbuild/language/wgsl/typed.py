"""What the typer learns about an expression, a declaration and a call."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from wgslbuild.language.wgsl.layout import UNKNOWN, MemoryView, Type
from wgslbuild.language.wgsl.tree import Function
from wgslbuild.language.wgsl.values import INTEGER_RANGES, Numeric, Value

# The first three sort alphabetically in evaluation order, so `max` gives the latest.
Phase = Literal["const", "override", "runtime", "type"]


class Typed(NamedTuple):
    type: Type
    """After any automatic conversion: in `x + 1`, the `1` has the type of `x`. It is abstract only
    within a larger const-expression, or as that of a `const`, an attribute or an array's length."""
    phase: Phase = "runtime"
    """When its value is known. `type` means that it names a type, or is a word such as `read`."""
    value: Value | None = None
    """Of a const- or override-expression, unless that overflows or an override has no value."""
    reference: MemoryView | None = None
    """If set, it names memory that holds a `type`. So does a swizzle of such an expression."""

    def integer(self, lowest: int = 0) -> int | None:
        """Returns the value, if it is a known integer of at least `lowest`."""
        value = self.value
        if isinstance(value, Numeric) and value.scalar in INTEGER_RANGES:
            number: int = value.components[0]
            if len(value.components) == 1 and number >= lowest:
                return number
        return None


UNTYPED = Typed(UNKNOWN)


class Overload(NamedTuple):
    parameters: Sequence[Type]
    result: Type


class Callee(NamedTuple):
    kind: Literal["function", "constructor", "builtin"]
    """Conversions such as `f32(i)` are constructors."""
    name: str
    """A constructor's is that of its `result`."""
    parameters: Sequence[Type]
    result: Type
    """`layout.VOID` if there is none."""
    function: Function | None = None
