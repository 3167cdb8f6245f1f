"""The front end's errors, and its limits on input."""

MAX_NESTING = 128
"""Of blocks and brackets together, as in Dawn."""
MAX_TYPE_NESTING = 128


class ReflectionError(Exception):
    """The text cannot be reflected. If Dawn refuses it too, Dawn's error is the one to show."""

    def __init__(self, message: str, line: int, column: int) -> None:
        super().__init__(message, line, column)
        self.message = message
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return self.message


class TypeTooDeep(Exception):
    """A type nests too deeply. The typer turns this into a problem with a position."""
