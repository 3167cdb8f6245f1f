"""From manifest entries to the files of out/js/, out/python/ and out/registry.json."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.db.sheet import Sheet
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


class _Description(NamedTuple):
    """All that the runtimes say of an entry, but for its digest."""

    structs: list[Definition]
    signature: Definition
    json: str
    typescript: str
    python: str


class _Fragments:
    """One entry's text. It is kept for as long as the session passes the same entry object."""

    __slots__ = ("_derived", "description", "digest", "entry")

    def __init__(self, key: str, entry: ManifestEntry, sheet: Sheet) -> None:
        self.entry = entry
        self.digest = f'{quote(key)}: "{entry["digest"]}"'
        # The digest covers the text, and nothing else but the constants bears on reflection.
        constants = repr([each["constants"] for each in entry["pipelines"]])
        identity = "runtimes", key, entry["digest"], constants
        structs, signature, *texts = sheet.get(identity, lambda: _describe(quote(key), entry))
        self.description = _Description(
            list(map(Definition._make, structs)), Definition._make(signature), *texts
        )
        self._derived: DerivedEntry | None = None

    def derived(self) -> "DerivedEntry":
        if self._derived is None:
            from wgslbuild.runtimes.derived import derive_entry

            self._derived = derive_entry(self.entry)
        return self._derived


class Generator:
    """Pure, but for a memory of the last call: a file is joined again only if its parts changed."""

    def __init__(self) -> None:
        self._fragments: dict[str, _Fragments] = {}
        self._last: dict[Callable[..., Any], tuple[Any, dict[str, bytes]]] = {}

    def generate(
        self,
        entries: Mapping[str, ManifestEntry],
        registry: "Registry | None" = None,
        rules: Sequence["RulesFile"] = (),
        sheet: Sheet | None = None,
    ) -> dict[str, bytes]:
        """The files by their paths under out/. `entries` are in the order of the digest table."""
        known, sheet = self._fragments, sheet or Sheet()
        self._fragments = {
            key: old
            if (old := known.get(key)) and old.entry is entry
            else _Fragments(key, entry, sheet)
            for key, entry in entries.items()
        }
        fragments = self._fragments.values()
        if registry is None:
            registry_files = self._files(_derived_files, [each.derived() for each in fragments])
        else:
            registry_files = self._files(_registry_files, registry.text)
        return {
            **fixed_files(),
            **self._files(_digest_files, [each.digest for each in fragments]),
            **self._files(_description_files, [each.description for each in fragments]),
            **self._files(route_files, list(rules)),
            **registry_files,
        }

    def _files(self, write: Callable[[Any], dict[str, str]], parts: Any) -> dict[str, bytes]:
        last = self._last.get(write)
        if last is not None and last[0] == parts:
            files = last[1]
        else:
            files = {path: text.encode() for path, text in write(parts).items()}
        self._last[write] = parts, files
        return files


def _describe(key: str, entry: ManifestEntry) -> tuple[Any, ...]:
    """A `_Description` as plain tuples, which can be stored."""
    writer = SignatureWriter(entry)
    name = writer.signature.name
    facts = {
        "signature": name,
        "stage": entry["stage"],
        "workgroupSize": entry["workgroupSize"],
        "workgroupBytes": entry["workgroupBytes"],
        "requiredFeatures": entry["requiredFeatures"],
        "requiredLimits": entry["requiredLimits"],
        "pipelines": [
            {
                "constants": each["constants"],
                "workgroupSize": each["workgroupSize"],
                "workgroupBytes": each["workgroupBytes"],
            }
            for each in entry["pipelines"]
        ],
    }
    return (
        list(map(tuple, writer.structs.values())),
        tuple(writer.signature),
        f"    {key}: {to_json(facts)}",
        f"  {key}: {name};",
        f"    {key}: {python_kernel_type(name)},",
    )


def _digest_files(lines: list[str]) -> dict[str, str]:
    json = json_block(lines, "", "{}")
    return {
        "js/digests.js": render_js("digests.js", json),
        f"{PYTHON_PACKAGE}/digests.json": json + "\n",
    }


def _description_files(descriptions: list[_Description]) -> dict[str, str]:
    structs = {struct.name: struct for each in descriptions for struct in each.structs}.values()
    signatures = {each.signature.name: each.signature for each in descriptions}.values()
    definitions = [*structs, *signatures]
    json = render(
        "descriptions",
        structs=",\n".join([each.json for each in structs]),
        signatures=",\n".join([each.json for each in signatures]),
        kernels=",\n".join([each.json for each in descriptions]),
    )
    return {
        "js/descriptions.js": render_js("descriptions.js", json),
        "js/descriptions.d.ts": render(
            "descriptions.d.ts",
            types="\n".join([each.typescript for each in definitions]),
            kernels="\n".join([each.typescript for each in descriptions]),
        ),
        f"{PYTHON_PACKAGE}/descriptions.json": json,
        f"{PYTHON_PACKAGE}/signatures.py": render(
            "signatures.py",
            types="\n".join([each.python for each in definitions]),
            kernels="\n".join([each.python for each in descriptions]),
        ),
    }


def _derived_files(entries: list["DerivedEntry"]) -> dict[str, str]:
    from wgslbuild.runtimes.derived import derived_registry

    return _registry_files(derived_registry(entries))


def _registry_files(text: str) -> dict[str, str]:
    """registry.js looks for a copy beside itself, as Doppler's does."""
    return {"registry.json": text, "js/registry.json": text}
