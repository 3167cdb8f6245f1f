"""How the front end fails, and the limits past which it does."""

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


class DeclarationFault(Exception):
    """A fault within one declaration, `offset` characters from its start."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset
