"""Relative paths as users write them: checking them, and matching them against globs."""

import functools
import re
from collections.abc import Callable, Iterable

from wgslbuild.base.bounds import MAX_PATH_PARTS

_NOT_PORTABLE = r"[\\\x00-\x1f\ud800-\udfff]"
_GLOB_PART = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^\]/]{1,255}\]|.", re.DOTALL)
_DRIVE = re.compile("[A-Za-z]:")
_NOT_A_SLASH = "[^/]"
_MAX_NAME_BYTES = 255


def path_fault(path: str) -> str | None:
    """Why a `/`-separated path cannot name a file inside a folder, or `None` if it can."""
    parts = path.replace("\\", "/").split("/")
    if ".." in parts or path.startswith(("/", "\\")) or _DRIVE.match(path):
        return "leaves its folder"
    if "\\" in path or (not path.isprintable() and re.search(_NOT_PORTABLE, path)):
        return "has a backslash, a control character or bytes that are not UTF-8"
    if "" in parts or "." in parts:
        return "has an empty or '.' part"
    if len(parts) > MAX_PATH_PARTS:
        return f"has more than {MAX_PATH_PARTS} parts"
    if any(len(part.encode()) > _MAX_NAME_BYTES for part in parts):
        return f"has a part longer than {_MAX_NAME_BYTES} bytes"
    return None


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a `/`-separated path matches any pattern. `**` crosses folders and `*` does not.

    It follows every way through the patterns at once. A regular expression would try them in
    turn, which takes exponential time on a pattern with many stars.
    """
    # By state: the characters that it takes, each with the state that follows.
    moves: list[list[tuple[str, int]]] = []
    skips: dict[int, int] = {}  # past a wildcard that matches nothing
    starts, ends = [], set()
    for pattern in patterns:
        starts.append(len(moves))
        for part in _GLOB_PART.findall(clean_glob(pattern)):
            here = len(moves)
            if part == "**/":
                moves += [[(_NOT_A_SLASH, here + 1)], [(_NOT_A_SLASH, here + 1), ("/", here)]]
            elif part in ("*", "**"):
                moves.append([(_NOT_A_SLASH if part == "*" else "(?s).", here)])
            else:
                moves.append([(_one_character(part), here + 1)])
            if part.startswith("*"):
                skips[here] = len(moves)
        ends.add(len(moves))
        moves.append([])

    def with_skips(states: Iterable[int]) -> frozenset[int]:
        reached = set()
        for state in states:
            while state not in reached:
                reached.add(state)
                state = skips.get(state, state)
        return frozenset(reached)

    @functools.lru_cache(maxsize=4096)
    def step(states: frozenset[int], character: str) -> frozenset[int]:
        return with_skips(
            to for state in states for taken, to in moves[state] if re.match(taken, character)
        )

    first = with_skips(starts)
    if not first:
        return lambda _: False
    return lambda path: not ends.isdisjoint(functools.reduce(step, path, first))


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def clean_glob(pattern: str) -> str:
    return pattern.replace("\\", "/").removeprefix("./").rstrip("/")


def _one_character(part: str) -> str:
    """A regular expression for `?`, a `[set]` or a plain character."""
    if len(part) > 1 and part.startswith("["):
        negated = part.startswith("[!") and len(part) > 3
        members = re.findall(r".-.|.", part[1 + negated : -1], re.DOTALL)
        ranges = (f"{re.escape(min(m[0], m[-1]))}-{re.escape(max(m[0], m[-1]))}" for m in members)
        return f"[{'^/' if negated else ''}{''.join(ranges)}]"
    return _NOT_A_SLASH if part == "?" else re.escape(part)


def is_wesl(file: str) -> bool:
    return file[-5:].lower() == ".wesl"
