"""How a package's passes use a shader. The type `C` is whatever identifies a case."""

from typing import Generic, NamedTuple, TypeVar

C = TypeVar("C")

ENTRY = "main"
"""The entry point that every pass runs."""


class CaseName(NamedTuple):
    name: str
    suite: str
    position: int
    """In its suite."""


class Slot(NamedTuple, Generic[C]):
    """What a pass binds at one `@binding`."""

    name: str
    buffer: str
    size: int
    """In bytes: the least that any case gives it."""
    case: C
    """The case that gives it that size."""
    fields: tuple[tuple[str, str], ...]
    """A uniform's names and types."""


class ShaderUse(NamedTuple, Generic[C]):
    """A pass that runs a shader, with a case and a device that lead to it."""

    variant: str
    pass_id: str
    template: str
    case: C
    target: str
    threads: int | None
    slots: list[Slot[C]]
