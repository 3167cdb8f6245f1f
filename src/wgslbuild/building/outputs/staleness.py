"""`build --check`: whether the committed digests are the ones that the sources give."""

import json
from collections.abc import Iterator, Mapping

from wgslbuild.base.diagnostics import Diagnostic, InputError, first_few
from wgslbuild.base.document import JsonDocument
from wgslbuild.inputs.db.files import Files, join
from wgslbuild.inputs.project.output_names import TABLE_JSON

_KEYS_SHOWN = 10


def stale_digests(folder: str, expected: Mapping[str, bytes], files: Files) -> Iterator[Diagnostic]:
    """Line ends do not count: git may have changed them on checkout."""
    for name, data in expected.items():
        path = join(folder, name)
        try:
            on_disk = files.text(path)
        except InputError as error:
            problem, notes = f"the file is missing or unreadable: {error}", []
        else:
            if on_disk == data.decode():
                continue
            problem = "the file is stale: the sources give other digests"
            notes = _differences(on_disk, data) if name == TABLE_JSON else []
        hint = "run 'wgslbuild build' and commit the result"
        yield Diagnostic(
            "error", "stale", problem, files.display(path), hint=hint, notes=tuple(notes)
        )


def _differences(on_disk: str, expected: bytes) -> list[str]:
    try:
        before = JsonDocument(on_disk, TABLE_JSON).data
    except InputError:
        return []
    if not isinstance(before, dict):
        return []
    now = json.loads(expected)
    notes = [
        f"{'removed' if key not in now else 'changed' if key in before else 'new'}: {key}"
        for key in now | before
        if before.get(key) != now.get(key)
    ]
    return first_few(notes, _KEYS_SHOWN)
