"""Relative paths as users write them: checking them, and matching them against globs."""

import re
from collections.abc import Callable, Iterable

from wgslbuild.base.bounds import MAX_PATH_PARTS

_NOT_PORTABLE = re.compile(r"[\\\x00-\x1f\ud800-\udfff]")
_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^\]/]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MAX_NAME_BYTES = 255


def path_fault(path: str) -> str | None:
    """Why a `/`-separated path cannot name a file inside a folder, if it cannot."""
    parts = path.replace("\\", "/").split("/")
    if ".." in parts or path.startswith(("/", "\\")) or re.match(r"[A-Za-z]:", path):
        return "leaves its folder"
    if _NOT_PORTABLE.search(path):
        return "has a backslash, a control character or bytes that are not UTF-8"
    if "" in parts or "." in parts:
        return "has an empty or '.' part"
    if len(parts) > MAX_PATH_PARTS:
        return f"has more than {MAX_PATH_PARTS} parts"
    if any(len(part.encode()) > _MAX_NAME_BYTES for part in parts):
        return f"has a part longer than {_MAX_NAME_BYTES} bytes"
    return None


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a `/`-separated path matches any pattern. `**` crosses folders and `*` does not."""
    expressions = [
        "".join(map(_glob_part, _GLOB_PART.findall(clean_glob(pattern)))) for pattern in patterns
    ]
    if not expressions:
        return lambda _: False
    whole = re.compile("|".join(expressions), re.DOTALL)
    return lambda path: whole.fullmatch(path) is not None


def clean_glob(pattern: str) -> str:
    return pattern.replace("\\", "/").removeprefix("./").rstrip("/")


def _glob_part(part: str) -> str:
    if len(part) > 1 and part.startswith("["):
        negated = part.startswith("[!") and len(part) > 3
        members = re.findall(r".-.|.", part[1 + negated : -1], re.DOTALL)
        ranges = (f"{re.escape(min(m[0], m[-1]))}-{re.escape(max(m[0], m[-1]))}" for m in members)
        return f"[{'^/' if negated else ''}{''.join(ranges)}]"
    return _WILDCARDS.get(part) or re.escape(part)
