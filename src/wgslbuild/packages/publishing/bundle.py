"""A surveyed source folder as the files to upload."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.text import decode
from wgslbuild.db.steps import Steps, Task
from wgslbuild.hub.jsonlayout import format_json
from wgslbuild.packages.checking.survey import Survey
from wgslbuild.packages.folder import MANIFEST, METADATA, PUBLISHED_FOLDER
from wgslbuild.packages.publishing.metadata import kept_fields, make_metadata

CARD = "README.md"


class Bundle(NamedTuple):
    metadata: dict[str, Any]
    files: dict[str, bytes]
    """By path within the package's repository."""


def bundle(
    survey: Survey, steps: Steps, license: str | None, provenance: Mapping[str, Any] | None
) -> Bundle:
    folder = survey.folder
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}[A-Za-z0-9_]", survey.name) or ".." in survey.name:
        raise InputError(
            f"the operator's id, '{survey.name}', cannot name a folder or a Hub repository",
            file=folder.label(MANIFEST),
            hint="use ASCII letters, digits, '_', '-' and '.' in 'name'",
        )
    formatted = steps.run(Task("publish", survey.name, survey.json_inputs), lambda: _format(survey))
    templates = {path: source.text for path, source in survey.sources.items() if source}
    files = {name: text.encode() for name, text in (formatted["json"] | templates).items()}
    variants = {name: each["shaders"] for name, each in survey.coverage["variants"].items()}
    fields = {"license": license, **kept_fields(folder), "provenance": provenance}
    metadata = make_metadata(survey.name, files, variants, fields)
    files[METADATA] = format_json(metadata).encode()
    published = {f"{PUBLISHED_FOLDER}/{name}": data for name, data in files.items()}
    card = _card(survey, metadata["license"], formatted["description"], formatted["tables"])
    return Bundle(metadata, {CARD: card.encode(), **published})


def _format(survey: Survey) -> dict[str, Any]:
    from wgslbuild.packages.publishing.card import contract_tables
    from wgslbuild.packages.publishing.contents import published_json

    manifest = survey.package().manifest
    return {
        "json": published_json(survey.folder),
        "tables": contract_tables(manifest),
        "description": manifest.description,
    }


def _card(survey: Survey, license: str, description: str | None, tables: str) -> str:
    """The author's README takes the place of the title; with front matter, it is the whole card."""
    own = survey.folder.read(CARD)
    prose = "" if own is None else decode(own, survey.folder.label(CARD))
    if prose.startswith("---\n"):
        return prose
    if not prose.strip():
        prose = f"# {survey.name}\n\n{html.escape(description or 'A WebGPU kernel.', quote=False)}"
    is_plain = re.fullmatch(r"[A-Za-z][\w.+-]*", license)
    return (
        "---\nlibrary_name: kernels\n"
        f"license: {license.lower() if is_plain else json.dumps(license.lower())}\n"
        f"tags:\n- kernel\n- webgpu\n- wgsl\n---\n\n{prose.strip()}\n\n{tables}"
    )
