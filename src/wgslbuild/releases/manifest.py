"""A manifest that came from outside: a release's, or a file that the user names."""

from typing import Any

from wgslbuild.base.jsontext import parse_json
from wgslbuild.base.text import decode
from wgslbuild.outputs.tables import MANIFEST_FORMAT
from wgslbuild.project.jsonshape import JsonDocument, ShapeChecker
from wgslbuild.releases.layout import refuse_other_format

Entries = dict[str, dict[str, Any]]


def read_entries(data: bytes, file: str) -> Entries:
    """Each entry is known to have a `digest`, and no more than that."""
    text = decode(data, file)
    document = parse_json(text, file)
    refuse_other_format(document, MANIFEST_FORMAT, "manifest", file)
    shapes = ShapeChecker(JsonDocument(text, file, document))
    entries: Entries = shapes.required(document, (), "entries", "an object") or {}
    for key, entry in entries.items():
        if shapes.is_a(entry, ("entries", key), "an object"):
            shapes.required(entry, ("entries", key), "digest", "a string")
    shapes.raise_faults()
    return entries
