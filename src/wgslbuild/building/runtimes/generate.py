"""From manifest entries to the files of out/js/, out/python/ and out/registry.json.

`describe` does the work for one entry. `file_groups` splits the files into groups, each made by a
pure function from hashable parts, so that a build joins again only the groups whose parts changed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.building.runtimes.bundling import (
    Export,
    chunk_module,
    export_of,
    index_modules,
    split_into_chunks,
)
from wgslbuild.building.runtimes.rendering import (
    PYTHON_PACKAGE,
    js_literal,
    json_block,
    quote,
    render,
    render_js,
    to_json,
)
from wgslbuild.building.runtimes.signatures import Definition, SignatureWriter, python_kernel_type
from wgslbuild.language.wgsl.facts import ManifestEntry

if TYPE_CHECKING:
    from wgslbuild.building.runtimes.derived import DerivedEntry


class EntryListing(NamedTuple):
    """An entry's part of the tables of all kernels. Editing its code does not change this."""

    structs: tuple[Definition, ...]
    signature: Definition
    json: str
    typescript: str
    python: str


class Description(NamedTuple):
    """All that the runtimes say of an entry."""

    digest_line: str
    listing: EntryListing
    export: Export


class FileGroup(NamedTuple):
    join: Callable[[Any], Mapping[str, str | bytes]]
    parts: Any

    def files(self) -> dict[str, bytes]:
        """Returns the files by their paths under out/."""
        joined = self.join(self.parts).items()
        return {path: text.encode() if isinstance(text, str) else text for path, text in joined}


def file_groups(
    descriptions: Sequence[Description],
    sources: Mapping[str, str],
    registry: "str | tuple[DerivedEntry, ...]",
) -> list[FileGroup]:
    """All the files but `fixed_files` and `route_files`.

    `descriptions` are in the order of the digest table, and `sources` is the WGSL by kernel name.
    `registry` is the text of a hand-kept one, or else `derive_entry` of each entry.
    """
    chunks = split_into_chunks([description.export for description in descriptions])
    names = tuple([tuple([(export.name, export.key) for export in chunk]) for chunk in chunks])
    return [
        FileGroup(_registry_files if isinstance(registry, str) else _derived_files, registry),
        FileGroup(_digest_files, tuple([description.digest_line for description in descriptions])),
        FileGroup(_description_files, tuple([description.listing for description in descriptions])),
        FileGroup(index_modules, names),
        *[
            FileGroup(chunk_module, (number, chunk, tuple([sources[e.kernel] for e in chunk])))
            for number, chunk in enumerate(map(tuple, chunks))
        ],
    ]


def describe(key: str, entry: ManifestEntry) -> Description:
    writer = SignatureWriter(entry)
    name = writer.signature.name
    facts: dict[str, object] = {
        "signature": name,
        "interfaceDigest": entry["interfaceDigest"],
        "stage": entry["stage"],
        "workgroupSize": entry["workgroupSize"],
        "workgroupBytes": entry["workgroupBytes"],
        "requiredFeatures": entry["requiredFeatures"],
        "requiredLimits": entry["requiredLimits"],
        "pipelines": [
            {
                "constants": pipeline["constants"],
                "workgroupSize": pipeline["workgroupSize"],
                "workgroupBytes": pipeline["workgroupBytes"],
            }
            for pipeline in entry["pipelines"]
        ],
    }
    if language := entry["requiredLanguageFeatures"]:
        facts["requiredLanguageFeatures"] = language
    if "params" in entry:
        facts["params"] = entry["params"]
    if grid := entry.get("grid"):
        facts["grid"] = grid
    key, json, structs = quote(key), to_json(facts), tuple(writer.structs.values())
    listing = EntryListing(
        structs,
        writer.signature,
        f"    {key}: {json}",
        f"  {key}: {name};",
        f"    {key}: {python_kernel_type(name)},",
    )
    export = export_of(key, entry, js_literal(json), [writer.signature, *structs])
    return Description(f'{key}: "{entry["digest"]}"', listing, export)


def _digest_files(lines: tuple[str, ...]) -> dict[str, str]:
    json = json_block(list(lines), "", "{}")
    return {
        "js/digests.js": render_js("digests.js", json),
        f"{PYTHON_PACKAGE}/digests.json": json + "\n",
    }


def _description_files(listings: tuple[EntryListing, ...]) -> dict[str, str]:
    structs = {struct.name: struct for row in listings for struct in row.structs}.values()
    signatures = {row.signature.name: row.signature for row in listings}.values()
    definitions = [*structs, *signatures]
    json = render(
        "descriptions",
        structs=",\n".join([item.json for item in structs]),
        signatures=",\n".join([item.json for item in signatures]),
        kernels=",\n".join([row.json for row in listings]),
    )
    return {
        "js/descriptions.js": render_js("descriptions.js", json),
        "js/descriptions.d.ts": render(
            "descriptions.d.ts",
            types="\n".join([item.typescript for item in definitions]),
            kernels="\n".join([row.typescript for row in listings]),
        ),
        f"{PYTHON_PACKAGE}/descriptions.json": json,
        f"{PYTHON_PACKAGE}/signatures.py": render(
            "signatures.py",
            types="\n".join([item.python for item in definitions]),
            kernels="\n".join([row.python for row in listings]),
        ),
    }


def _derived_files(entries: tuple["DerivedEntry", ...]) -> dict[str, str]:
    from wgslbuild.building.runtimes.derived import derived_registry

    return _registry_files(derived_registry(entries))


def _registry_files(text: str) -> dict[str, str]:
    """registry.js looks for a copy beside itself, as Doppler's does."""
    return {"registry.json": text, "js/registry.json": text}
