"""`metadata.json`: the digests, the id, and the templates of each variant."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from wgslbuild.base.cursor import Cursor
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.hub.dialect.source import TemplateSource
from wgslbuild.packages.hub.manifest.model import MANIFEST_SPEC, Manifest

DEFAULT_LICENSE = "Apache-2.0"


def file_digest(data: bytes) -> str:
    return base64.b64encode(hashlib.sha256(data).digest()).decode()


def package_id(name: str, digests: Mapping[str, str]) -> str:
    listing = "".join(f"{path}\0{digests[path]}\0" for path in sorted(digests))
    slug = re.sub(r"[^a-z0-9]", "_", name.lower())
    return f"_{slug}_webgpu_{hashlib.sha256(listing.encode()).hexdigest()[:7]}"


def variants_map(manifest: Manifest, folder: PackageFolder) -> dict[str, list[str]]:
    """The loader downloads only what is listed, so included files are listed too."""
    shaders = {variant.id: variant.shaders() for variant in manifest.variants}
    sources = {path: folder.source(path) for path in _all(shaders.values())}
    return {
        variant: sorted(_all(_files(path, sources[path]) for path in paths))
        for variant, paths in shaders.items()
    }


def _all(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(path for group in groups for path in group))


def _files(path: str, source: TemplateSource | None) -> Iterable[str]:
    return source.files if source else [path]


def kept_fields(folder: PackageFolder) -> dict[str, Any]:
    """What a `metadata.json` in the folder says that the files do not determine."""
    document = folder.metadata()
    if document is None:
        return {}
    root = Cursor.root(document)
    root["version"].whole()
    root["license"].name()
    root.faults.raise_faults()
    return {key: root[key].value for key in ("version", "license", "provenance") if root[key]}


def make_metadata(
    name: str,
    files: Mapping[str, bytes],
    variants: Mapping[str, list[str]],
    fields: Mapping[str, Any],
) -> dict[str, Any]:
    """`fields` may give `version`, `license` and `provenance`."""
    digests = {path: file_digest(files[path]) for path in sorted(files)}
    return {
        "name": name,
        "id": package_id(name, digests),
        "version": fields.get("version", 1),
        "license": fields.get("license") or DEFAULT_LICENSE,
        "backend": {"type": "webgpu"},
        "digest": {"algorithm": "sha256", "files": digests},
        **({"provenance": fields["provenance"]} if fields.get("provenance") else {}),
        "webgpu": {"manifestSpec": MANIFEST_SPEC, "variants": dict(variants)},
    }
