"""The files that a package publishes."""

from collections.abc import Mapping
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.packages.folder import MANIFEST, SUITES, PackageFolder
from wgslbuild.packages.hub.jsonlayout import format_file, parse_exactly
from wgslbuild.packages.hub.manifest.passes import PATH_RULE, is_package_path
from wgslbuild.packages.package import Package
from wgslbuild.packages.publishing.metadata import kept_fields, make_metadata, variants_map
from wgslbuild.packages.publishing.verify import encoding_fault


def source_files(package: Package) -> tuple[dict[str, bytes], dict[str, list[str]]]:
    """What a source folder publishes, and each variant's templates.

    JSON gets the published layout, so that formatting changes no id. Includes are pasted in.
    """
    folder = package.files
    texts = {
        name: format_file(parse_exactly(document.text), document.file)
        for name in (MANIFEST, *SUITES)
        if (document := folder.document(name))
    }
    variants = {variant.id: variant.shaders() for variant in package.manifest.variants}
    for path in dict.fromkeys(path for paths in variants.values() for path in paths):
        if source := folder.source(path):
            texts[path] = source.text
    return {name: text.encode() for name, text in texts.items()}, variants


def derive_metadata(
    folder: PackageFolder, defaults: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Diagnostic]]:
    """The metadata of a folder's files, and warnings. A source folder's are those it builds to."""
    package = Package(folder)
    if folder.templates and not package.published:
        files, variants = source_files(package)
    else:
        variants = variants_map(package.manifest, folder)
        files = _files_as_they_are(folder)
    absent = sorted({path for paths in variants.values() for path in paths} - files.keys())
    warnings = [
        Diagnostic("warning", "digest", f"missing: {path} gets no digest", folder.label(path))
        for path in absent
    ]
    return make_metadata(
        package.name, files, variants, {**defaults, **kept_fields(folder)}
    ), warnings


def _files_as_they_are(folder: PackageFolder) -> dict[str, bytes]:
    files, faults = {}, []
    for name in folder.names():
        if not is_package_path(name):
            problem = f"has a name that the Hub's loader rejects: it takes {PATH_RULE}"
        elif (data := folder.read(name)) is None:
            problem = "is not a regular file"
        elif (fault := encoding_fault(data)) is not None:
            problem = fault
        else:
            files[name] = data
            continue
        faults.append(Diagnostic("error", "input", f"this file {problem}", folder.label(name)))
    if faults:
        raise InputError.of(faults)
    return files
