"""The errors that a template or an expression can raise."""

from wgslbuild.base.diagnostics import TransientError


class Fault(Exception):
    """`at` is an offset in the lexed text, filled in by the innermost node that knows one."""

    def __init__(self, message: str, at: int | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at
        self.hint = hint

    def place(self, at: int) -> None:
        if self.at is None:
            self.at = at


class LimitFault(Fault):
    """A limit on time or size was reached. Unlike other errors, it never counts as "false"."""


class LimitError(TransientError):
    """A `LimitFault` with its place. Trying the next request would only run into it again."""


def too_deep() -> LimitFault:
    return LimitFault("expressions, blocks or values nest deeper than the limit allows")
