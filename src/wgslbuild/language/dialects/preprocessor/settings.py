"""Where the three preprocessors differ."""

import re
from typing import NamedTuple


class PreprocessorSettings(NamedTuple):
    name: str
    directive: re.Pattern[str]
    """Matches a whole directive without its final line feed, with the groups `name` and `rest`.

    A match with no `name` is plain text.
    """
    directives: frozenset[str]
    word: re.Pattern[str] | None
    """What is looked up as a macro. With `None`, nothing is substituted."""
    host_wins: bool
    """Whether `#define` and `#undef` leave the host's defines alone."""


_CONDITIONALS = frozenset(("ifdef", "ifndef", "else", "endif"))
_BLANK = r"[ \t\f\v]"

GGML = PreprocessorSettings(
    name="ggml",
    directive=re.compile(
        rf"^{_BLANK}*+#{_BLANK}*+(?P<name>[^\s\\]*+)(?P<rest>(?:\\{_BLANK}*+\n|.)*+)", re.MULTILINE
    ),
    directives=_CONDITIONALS | {"if", "elif", "include", "define", "undef"},
    word=re.compile(r"(\w+)", re.ASCII),
    host_wins=True,
)

# vello reads a `#` anywhere on a line, up to a `//`.
VELLO = PreprocessorSettings(
    name="vello",
    directive=re.compile(r"//.*|#(?P<name>[^\W_]*+)(?P<rest>.*)"),
    directives=_CONDITIONALS | {"import", "enable"},
    word=None,
    host_wins=True,
)

# The Rust crate reads a directive only in the first column, and `##` there as a literal `#`.
GPP = PreprocessorSettings(
    name="gpp",
    directive=re.compile(rf"^#(?:(?=#)|{_BLANK}*+)(?P<name>#|\S*+)(?P<rest>.*)", re.MULTILINE),
    directives=_CONDITIONALS | {"elifdef", "elifndef", "include", "define", "undef", "#"},
    word=re.compile(r"(\w+)"),
    host_wins=False,
)

ALL = (GGML, VELLO, GPP)
