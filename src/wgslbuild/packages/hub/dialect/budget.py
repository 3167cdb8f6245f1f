"""Bounds on the work that an untrusted template or expression may cause."""

import time
from contextvars import ContextVar

from wgslbuild.base.bounds import MAX_RENDER_SECONDS, MAX_RENDERED_CHARACTERS
from wgslbuild.packages.hub.dialect.faults import LimitFault

MAX_STEPS = 1_000_000
MAX_LIST_ITEMS = 1_000_000
MAX_ALLOCATED_BYTES = 512 * 2**20
MAX_MACRO_DEPTH = 64
_ITEM_BYTES = 64


class Budget:
    """Within `with Budget():`, every step and every new string or list is counted."""

    def __init__(self, seconds: float = MAX_RENDER_SECONDS) -> None:
        self.steps = 0
        self.allocated = 0
        self._seconds = seconds
        self._started = time.thread_time()
        self.next_look = time.monotonic() + seconds

    def __enter__(self) -> None:
        self._token = _CURRENT.set(self)

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)

    def look_at_clock(self) -> None:
        """Check the time limit. It is on CPU time, so that a busy machine causes no failures.

        The wall clock is cheaper to read and never runs slower, so callers ask it first.
        """
        left = self._seconds - (time.thread_time() - self._started)
        if left <= 0:
            raise LimitFault(f"evaluation ran past the limit of {self._seconds:g} seconds")
        self.next_look = time.monotonic() + left


_CURRENT: ContextVar[Budget] = ContextVar("budget")


def step(count: int = 1) -> None:
    """Count loop iterations or a macro call."""
    budget = _CURRENT.get()
    budget.steps += count
    if budget.steps > MAX_STEPS:
        raise LimitFault(f"loops and macro calls ran past the limit of {MAX_STEPS:,} steps")
    if time.monotonic() > budget.next_look:
        budget.look_at_clock()


def watch_clock() -> None:
    allocate(0)


def allocate(size: int) -> None:
    budget = _CURRENT.get()
    budget.allocated += size
    if budget.allocated > MAX_ALLOCATED_BYTES:
        raise LimitFault(
            f"strings and lists grew past the limit of {MAX_ALLOCATED_BYTES >> 20} MiB in all"
        )
    if time.monotonic() > budget.next_look:
        budget.look_at_clock()


def check_text(characters: int) -> None:
    if characters > MAX_RENDERED_CHARACTERS:
        raise LimitFault(f"text grew past the limit of {MAX_RENDERED_CHARACTERS:,} characters")


def reserve_text(characters: int) -> None:
    check_text(characters)
    allocate(characters)


def reserve_items(count: float) -> None:
    if count > MAX_LIST_ITEMS:
        raise LimitFault(f"a list grew past the limit of {MAX_LIST_ITEMS:,} items")
    allocate(int(count) * _ITEM_BYTES)


def joined(separator: str, parts: list[str]) -> str:
    reserve_text(sum(map(len, parts)) + len(separator) * len(parts))
    return separator.join(parts)
