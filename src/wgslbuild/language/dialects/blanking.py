"""Blanking out a file's dialect syntax, which leaves the WGSL of all its branches."""

import re

from wgslbuild.language.wgsl.lexer import plain_code

TAG = re.compile(r"\{#.*?(?:#\}|\Z)|\{%.*?(?:%\}|\Z)|(?P<value>\{\{(?:(?!\{\{).)*?\}\})", re.S)
CAPTURED = re.compile(
    r"\{%[-+]?\s*(macro|set(?=\s+\w+\s*[-+]?%\}))\s*(?P<name>\w*).*?(?:end\1|\Z)", re.S
)
"""What these give may be used as a value, and then no source map leads back into them."""
SHARED_DIRECTIVE = re.compile(r"\s*(?:enable|requires)\b")
"""WESL's linker writes each once, whichever modules have it."""

_DIRECTIVE = re.compile(
    r"^[ \t]*#(?:\\[ \t]*\n|.)*|^[ \t]*(?:public\s+)?import\s[\w\s:,{}*]*;|@![^;\n]*;"
    r"|\b(?:public|private)(?=\s+(?:fn|struct|alias|var|const|override)\b)"
    r"|@(?:if|elif)\s*\((?:[^()\n]|\([^()\n]*\))*\)|@else\b",
    re.M,
)


def without_directives(text: str) -> str:
    """Blanks comments and every dialect's directives, without moving any character.

    A `{{ value }}` becomes a name, which is what it most often stands for.
    """

    def without_tag(match: re.Match[str]) -> str:
        is_name = match["value"] and "\n" not in match[0]
        return "x" * len(match[0]) if is_name else _blanked(match)

    return _DIRECTIVE.sub(_blanked, plain_code(TAG.sub(without_tag, text)))


def _blanked(match: re.Match[str]) -> str:
    return "\n".join(" " * len(line) for line in match[0].split("\n"))
