"""Whether a package's files are the ones that its `metadata.json` describes."""

import codecs
from collections.abc import Iterator
from typing import Any

from wgslbuild.base.cursor import STABLE_ID, Cursor
from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.document import JsonDocument, describe
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.packages.folder import MANIFEST, METADATA, PackageFolder
from wgslbuild.packages.hub.manifest.model import TEMPLATE_SUFFIXES
from wgslbuild.packages.hub.manifest.passes import PATH_RULE, is_package_path
from wgslbuild.packages.package import Package
from wgslbuild.packages.publishing.metadata import file_digest, package_id, variants_map

_REWRITE = "if the change is yours, run: wgslbuild package metadata DIR --write"


def verify_package(folder: PackageFolder) -> tuple[list[Diagnostic], dict[str, Any]]:
    """The faults, and a summary. In it, `None` means that a check could not be made."""
    document = folder.metadata()
    if document is None:
        raise InputError(
            "no such file",
            file=folder.label(METADATA),
            hint="build the package, or run: wgslbuild package metadata DIR --write",
        )
    _check_shape(document)
    name, digests = document.data["name"], document.data["digest"]["files"]
    states, diagnostics = _check_files(folder, digests)

    expected_id = package_id(name, digests)
    id_matches = document.data.get("id") == expected_id
    if not id_matches:
        stated = describe(document.data.get("id"), whole=True)
        problem = f'is {stated}, and the listed digests give "{expected_id}"'
        diagnostics.append(document.diagnostic("error", "digest", ("id",), problem, _REWRITE))

    variants_match = None
    try:
        if MANIFEST not in states["missing"]:
            differences = list(_compare_with_manifest(document, Package(folder)))
            variants_match = all(path == ("name",) for path, _ in differences)
            diagnostics += (
                document.diagnostic("error", "digest", *difference, _REWRITE)
                for difference in differences
            )
    except InputError as error:
        diagnostics += error.diagnostics
    summary = {"name": name, "id": expected_id, "idMatches": id_matches, "files": len(digests)}
    return list(dict.fromkeys(diagnostics)), {**summary, **states, "variantsMatch": variants_match}


def _check_shape(document: JsonDocument) -> None:
    """What the Hub's loader rejects without reading another file."""
    root = Cursor.root(document)
    root.is_object(required=("name", "backend", "digest", "webgpu"))
    root["name"].name()
    root["backend"].is_object(required=["type"])
    root["backend"]["type"].choice(["webgpu"], '"webgpu"')
    root["digest"].is_object(required=("algorithm", "files"))
    root["digest"]["algorithm"].choice(["sha256"], '"sha256"')
    files = root["digest"]["files"].entries()
    for path, digest in files.items():
        digest.text()
        if not is_package_path(path):
            digest.fault(f"must have a path of {PATH_RULE}")
    if type(root["digest"]["files"].value) is dict and MANIFEST not in files:
        root["digest"]["files"].fault(f"has no '{MANIFEST}'")
    root["webgpu"].is_object(required=("manifestSpec", "variants"))
    variants = root["webgpu"]["variants"]
    if variants.value == {}:
        variants.fault("must not be empty")
    for listed in variants.entries(STABLE_ID).values():
        for item in listed.items():
            if (name := item.text()) is not None:
                holds = name in files and name.endswith(TEMPLATE_SUFFIXES)
                item.check(holds, "a .wgsl or .wgsl.jinja file that has a digest")
    root.faults.raise_faults()


def _check_files(
    folder: PackageFolder, digests: dict[str, str]
) -> tuple[dict[str, list[str]], list[Diagnostic]]:
    states: dict[str, list[str]] = {"missing": [], "changed": [], "unlisted": []}
    diagnostics: list[Diagnostic] = []
    # The listing decides, as a name in another letter case is another file on the Hub.
    present = set(folder.names())
    for name in sorted({*present, *digests}):
        hint: str | None
        try:
            data = folder.read(name) if name in present and name in digests else None
        except InputError as error:
            states["changed"].append(name)
            diagnostics += error.diagnostics
            continue
        if name not in digests:
            state, problem, hint = "unlisted", "has no digest", f"remove it; or, {_REWRITE}"
        elif data is None:
            state, problem, hint = "missing", "has a digest, and is not there", None
        elif file_digest(data) != digests[name]:
            state, problem, hint = (
                "changed",
                "does not match its digest",
                _cause(data, digests[name]),
            )
        elif fault := encoding_fault(data):
            state, problem, hint = "changed", fault, "save it as UTF-8 with no byte-order mark"
        else:
            continue
        states[state].append(name)
        message = f"{state}: {name} {problem}"
        diagnostics.append(Diagnostic("error", "digest", message, folder.label(name), hint=hint))
    return states, diagnostics


def _cause(data: bytes, digest: str) -> str:
    if file_digest(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")) == digest:
        return "only line ends or a byte-order mark differ: check it out with core.autocrlf=false"
    if data.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer: run 'git lfs pull'"
    return _REWRITE


def encoding_fault(data: bytes) -> str | None:
    """The loader hashes a file's text, not its bytes, so these can never match."""
    try:
        is_marked = data.decode().startswith("\ufeff")
    except UnicodeDecodeError:
        return "is not UTF-8, so the Hub's loader will compute another digest"
    return "has a byte-order mark, which the Hub's loader does not hash" if is_marked else None


def _compare_with_manifest(
    document: JsonDocument, package: Package
) -> Iterator[tuple[JsonPath, str]]:
    if document.data["name"] != package.name:
        yield ("name",), f'is not the manifest\'s "{package.name}"'
    at, listed = ("webgpu", "variants"), document.data["webgpu"]["variants"]
    needed = variants_map(package.manifest, package.files)
    for variant in listed:
        if variant not in needed:
            yield (*at, variant), "is no variant of the manifest"
    for variant, paths in needed.items():
        if variant not in listed:
            yield at, f"lacks the manifest's variant '{variant}'"
        elif absent := [path for path in paths if path not in listed[variant]]:
            yield (*at, variant), f"lacks {', '.join(absent)}, which that variant renders"
