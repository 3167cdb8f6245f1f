"""For `--explain`: what each step last ran with, and so why it ran again."""

import re
from binascii import crc32
from collections.abc import Mapping

from wgslbuild.inputs.db.store import Store, Task

# A cache entry for each step would slow a cold build, and one for all would slow a small edit.
_GROUPS = 64
_STEPS_PER_GROUP = 1000

_Steps = dict[tuple[str, str], dict[str, str]]
"""The parts of each step's key, by step and subject, the latest last."""


def save_log(store: Store, project: str, explain: bool) -> list[dict[str, str]]:
    """Move the store's log into the cache. With `explain`, returns the reason for each step."""
    log, store.log = store.log, []
    groups: dict[int, _Steps] = {}
    reasons = []
    for step, subject, parts in log:
        number = crc32(ascii(subject).encode()) % _GROUPS
        if number not in groups:
            groups[number] = store.load(_task(project, number)) or {}
        before = groups[number].pop((step, subject), None)
        groups[number][step, subject] = parts
        if explain:
            reasons.append({"step": step, "subject": subject, "reason": _reason(before, parts)})
    for number, steps in groups.items():
        store.save(_task(project, number), dict(list(steps.items())[-_STEPS_PER_GROUP:]))
    return reasons


def _task(project: str, group: int) -> Task:
    return Task("explain", {"project": project, "group": str(group)})


def _reason(before: Mapping[str, str] | None, now: Mapping[str, str]) -> str:
    if before is None:
        return "it has not run before"
    changed = [name for name in now if name in before and before[name] != now[name]]
    # A file is shown by its last name alone, as in "'common.jinja' changed".
    names = (re.sub(r"^\w+ '(.*/)?", "'", name) for name in changed or before.keys() ^ now.keys())
    listed = ", ".join(sorted(set(names)))
    return f"{listed} changed" if listed else "its result is no longer in the cache"
