"""From manifest entries to the files of out/js/, out/python/ and out/registry.json.

`describe` does the work for one entry. `file_groups` splits the files into groups, each made by a
pure function from hashable parts, so that a build joins again only the groups whose parts changed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.db.sheet import Sheet
from wgslbuild.runtimes.bundling import (
    Export,
    chunk_module,
    export_of,
    index_modules,
    split_into_chunks,
)
from wgslbuild.runtimes.rendering import (
    PYTHON_PACKAGE,
    fixed_files,
    json_block,
    quote,
    render,
    render_js,
    to_json,
)
from wgslbuild.runtimes.routes import route_files
from wgslbuild.runtimes.signatures import Definition, SignatureWriter, python_kernel_type
from wgslbuild.wgsl.facts import ManifestEntry

if TYPE_CHECKING:
    from wgslbuild.project.registry import Registry
    from wgslbuild.routing.rules import RulesFile
    from wgslbuild.runtimes.derived import DerivedEntry


class Listing(NamedTuple):
    """An entry's share of the tables of all kernels. An edit of its code leaves this equal."""

    structs: tuple[Definition, ...]
    signature: Definition
    json: str
    typescript: str
    python: str


class Description(NamedTuple):
    """All that the runtimes say of an entry."""

    digest_line: str
    listing: Listing
    export: Export


class FileGroup(NamedTuple):
    join: Callable[[Any], dict[str, str]]
    parts: Any

    def files(self) -> dict[str, bytes]:
        """By their paths under out/."""
        return {path: text.encode() for path, text in self.join(self.parts).items()}


class Generator:
    """Pure, but for a memory of the last call."""

    def __init__(self) -> None:
        self._described: dict[str, tuple[ManifestEntry, Description, DerivedEntry | None]] = {}
        self._joined: dict[int, tuple[FileGroup, dict[str, bytes]]] = {}

    def generate(
        self,
        entries: Mapping[str, ManifestEntry],
        sources: Mapping[str, str],
        registry: "Registry | None" = None,
        rules: Sequence["RulesFile"] = (),
        sheet: Sheet | None = None,
    ) -> dict[str, bytes]:
        known, self._described = self._described, {}
        for key, entry in entries.items():
            old, description, derived = known.get(key, (None, None, None))
            if old is not entry or description is None:
                description, derived = _stored(key, entry, sheet or Sheet()), None
            if registry is None and derived is None:
                from wgslbuild.runtimes.derived import derive_entry

                derived = derive_entry(entry)
            self._described[key] = entry, description, derived
        described = self._described.values()
        listed = registry.text if registry else tuple([d for _, _, d in described if d])
        files = dict(fixed_files())
        groups = file_groups([d for _, d, _ in described], sources, listed)
        for slot, group in enumerate([FileGroup(route_files, list(rules)), *groups]):
            if slot not in self._joined or self._joined[slot][0] != group:
                self._joined[slot] = group, group.files()
            files |= self._joined[slot][1]
        return files


def _stored(key: str, entry: ManifestEntry, sheet: Sheet) -> Description:
    """A sheet holds only plain tuples."""

    def plain() -> Any:
        line, (structs, signature, *texts), export = describe(key, entry)
        return line, list(map(tuple, structs)), tuple(signature), texts, tuple(export)

    # The digest covers the text, and nothing else but the constants bears on reflection.
    constants = repr([pipeline["constants"] for pipeline in entry["pipelines"]])
    identity = "runtimes", key, entry["digest"], constants
    line, structs, signature, texts, export = sheet.get(identity, plain)
    listing = Listing(tuple(map(Definition._make, structs)), Definition._make(signature), *texts)
    return Description(line, listing, Export._make(export))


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
    facts = {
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
    key, json, structs = quote(key), to_json(facts), tuple(writer.structs.values())
    listing = Listing(
        structs,
        writer.signature,
        f"    {key}: {json}",
        f"  {key}: {name};",
        f"    {key}: {python_kernel_type(name)},",
    )
    export = export_of(key, entry, json, [writer.signature, *structs])
    return Description(f'{key}: "{entry["digest"]}"', listing, export)


def _digest_files(lines: tuple[str, ...]) -> dict[str, str]:
    json = json_block(list(lines), "", "{}")
    return {
        "js/digests.js": render_js("digests.js", json),
        f"{PYTHON_PACKAGE}/digests.json": json + "\n",
    }


def _description_files(listings: tuple[Listing, ...]) -> dict[str, str]:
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
    from wgslbuild.runtimes.derived import derived_registry

    return _registry_files(derived_registry(entries))


def _registry_files(text: str) -> dict[str, str]:
    """registry.js looks for a copy beside itself, as Doppler's does."""
    return {"registry.json": text, "js/registry.json": text}
