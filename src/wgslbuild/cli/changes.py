"""A comparison as text for a terminal, and as Markdown for a pull request."""

from collections.abc import Sequence

from wgslbuild.base.text import code_span
from wgslbuild.cli.text import paint, strip_control_characters
from wgslbuild.releases.changes import BREAKS_HOSTS, KINDS, Kind, SnapshotChange

_TITLES: dict[Kind, str] = {
    "breaking": "breaking for the host",
    "removed": "removed",
    "added": "added",
    "code": "code changed",
    "comments": "comments only",
}
# A comment on GitHub may have 65,536 characters.
_MARKDOWN_CHARACTERS_PER_KIND = 12_000


def changes_as_text(changes: Sequence[SnapshotChange], colour: bool) -> str:
    lines = []
    for kind, some in _by_kind(changes).items():
        lines.append(
            paint(f"{_TITLES[kind]}:", "error" if kind in BREAKS_HOSTS else "bold", colour)
        )
        for change in some:
            lines.append(f"  {_one_line(change.key)}")
            lines += (f"    {_one_line(reason)}" for reason in change.reasons)
    return "".join(f"{line}\n" for line in (*lines, _tally(changes)))


def changes_as_markdown(changes: Sequence[SnapshotChange]) -> str:
    blocks = [f"### Kernels: {_tally(changes)}"]
    for kind, some in _by_kind(changes).items():
        title, items = f"{_TITLES[kind].capitalize()} ({len(some)})", _markdown_list(some)
        if kind in BREAKS_HOSTS:
            blocks.append(f"**{title}**\n\n{items}")
        else:
            blocks.append(f"<details><summary>{title}</summary>\n\n{items}\n\n</details>")
    return "\n\n".join(blocks) + "\n"


def _by_kind(changes: Sequence[SnapshotChange]) -> dict[Kind, list[SnapshotChange]]:
    return {kind: some for kind in KINDS if (some := [c for c in changes if c.kind == kind])}


def _tally(changes: Sequence[SnapshotChange]) -> str:
    counts = (f"{len(some)} {_TITLES[kind]}" for kind, some in _by_kind(changes).items())
    return ", ".join(counts) or "no changes"


def _markdown_list(changes: Sequence[SnapshotChange]) -> str:
    items, room = [], _MARKDOWN_CHARACTERS_PER_KIND
    for index, change in enumerate(changes):
        item = "\n  - ".join(map(_code_span, (change.key, *change.reasons)))
        room -= len(item) + len("\n- ")
        if room < 0:
            items.append(f"and {len(changes) - index} more")
            break
        items.append(item)
    return "\n".join(f"- {item}" for item in items)


def _code_span(text: str) -> str:
    """Inside a code span, a name cannot turn into a link, a mention or HTML."""
    return code_span(_one_line(text))


def _one_line(text: str) -> str:
    return strip_control_characters(text).replace("\n", " ")
