"""Reading an untrusted manifest: a release's, or a file that the user names."""

from typing import Any

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.text import decode
from wgslbuild.building.outputs.tables import MANIFEST_FORMAT

Entries = dict[str, dict[str, Any]]


def read_entries(data: bytes, file: str) -> Entries:
    """Checks only that each entry has a `digest`."""
    root = Cursor.root(JsonDocument(decode(data, file), file))
    root.format_version(MANIFEST_FORMAT)
    entries = root.required("entries").entries()
    for entry in entries.values():
        entry.required("digest").text()
    root.faults.raise_faults()
    return {key: entry.value for key, entry in entries.items()}
