"""Work for a device or the simulator, as plain data: buffers, and dispatches that use them."""

from typing import NotRequired, TypedDict


class Buffer(TypedDict):
    size: int
    fill: bytes | None
    """A pattern to repeat over it; an adapter leaves zeros for an empty one. With `None` it starts
    as the job's input of the same name."""
    clear: bool
    """It is zeroed before each run, and a benchmark pays for that."""
    unwritten: NotRequired[int]
    """So many bytes at its start stand for old data: to read them, or leave them, is a fault."""


class Pipeline(TypedDict):
    code: str
    entry: str
    constants: dict[str, float]
    layout: list[tuple[int, int, str]]
    """Each binding's group, number and buffer type."""


class Dispatch(TypedDict):
    pipeline: int
    resources: list[tuple[str, int, int]]
    """A buffer's name, an offset and a size for each item of the pipeline's layout."""
    workgroups: tuple[int, int, int]
    submit: bool
    """Submit and wait before the next dispatch."""


class Job(TypedDict):
    buffers: dict[str, Buffer]
    pipelines: list[Pipeline]
    dispatches: list[Dispatch]
    outputs: list[str]
