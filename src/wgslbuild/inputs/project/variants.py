"""Listed variants, and the settings that they share with a `[kernel.NAME]` table."""

import functools
import math
import unicodedata
from typing import Any, NamedTuple

from wgslbuild.base.cursor import Cursor, misspelling
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.base.paths import path_fault
from wgslbuild.base.text import normalise_newlines
from wgslbuild.inputs.project.registry import read_constants
from wgslbuild.language.wgsl.facts import Constants

Params = dict[str, Any]

VARIANTS_FORMAT = 1
FILE_DIALECTS = ("wgsl", "ggml", "vello", "gpp", "wesl")
BUNDLE_NAME = "name"
SETTING_KEYS = (
    *("params", "dialect", "prepend", "replace"),
    *("entries", "overrides", "stages", "targets"),
)
_VARIANT_KEYS = ("source", "output", *SETTING_KEYS)
_SYNONYMS = {"defines": "params", "constants": "overrides", "entry": "entries"}


class ConstantSet(NamedTuple):
    entry: str | None
    """`None` if it is for every entry point."""
    constants: Constants


class Written(NamedTuple):
    """Where a table was written, so that an error can give its line."""

    file: str
    path: JsonPath


class KernelSettings(NamedTuple):
    """`None` is a setting that was not given."""

    params: Params
    dialect: str | None = None
    prepend: tuple[str, ...] | None = None
    entries: tuple[str, ...] | None = None
    constant_sets: tuple[ConstantSet, ...] | None = None
    targets: tuple[str, ...] | None = None
    stages: tuple[tuple[str, str], ...] | None = None
    written: tuple[Written, ...] = ()
    """The tables that gave them, the one that wins first."""
    replace: tuple[tuple[str, str], ...] = ()
    """Each text and what replaces it. Of two pairs for one text, the later wins."""

    def over(self, base: "KernelSettings") -> "KernelSettings":
        """Returns these settings, with `base` for what they leave out."""
        given = {name: value for name, value in self._asdict().items() if value is not None}
        given |= {"params": base.params | self.params, "written": self.written + base.written}
        given["replace"] = base.replace + self.replace
        return base._replace(**given)


NO_SETTINGS = KernelSettings({})


class ListedVariant(NamedTuple):
    at: Cursor
    source: str | None
    output: str | None
    settings: KernelSettings


def read_settings(table: Cursor, params: Params) -> KernelSettings:
    entries, prepend, overrides = table["entries"], table["prepend"], table["overrides"]
    if entries.value == []:
        entries.fault("must not be an empty list", "leave it out to build every entry point")
    prepended = (relative_path(at) or "" for at in prepend.one_or_many())
    return KernelSettings(
        params=params,
        dialect=table["dialect"].choice(FILE_DIALECTS),
        prepend=tuple(prepended) if prepend else None,
        entries=tuple(dict.fromkeys(entries.texts())) or None,
        constant_sets=tuple(map(_constant_set, overrides.one_or_many())) if overrides else None,
        targets=table["targets"].texts() if table["targets"] else None,
        stages=tuple(map(_pair, table["stages"].one_or_many())) if table["stages"] else None,
        written=(Written(table.faults.document.file, table.path),),
        replace=read_replacements(table["replace"]),
    )


def read_replacements(table: Cursor) -> tuple[tuple[str, str], ...]:
    pairs = []
    for key, at in table.entries().items():
        if not key:
            table.fault("has an empty key")
        elif type(at.value) is list:
            hint = 'for several values, write "{size}" here, and matrix = { size = [...] }'
            at.fault("must be one value", hint)
        elif at.check(_is_define(at.value), "true, false, a finite number or a string"):
            pairs.append((normalise_newlines(key), normalise_newlines(spell(at.value))))
    return tuple(pairs)


def spell(value: Any) -> str:
    """A parameter's value as it is written in WGSL and TOML."""
    return str(value).lower() if type(value) is bool else str(value)


def _pair(table: Cursor) -> tuple[str, str]:
    table.is_object(("vertex", "fragment"), required=("vertex", "fragment"), what="setting")
    return table["vertex"].name() or "", table["fragment"].name() or ""


def _constant_set(table: Cursor) -> ConstantSet:
    # An override may be called `entry`, but its value is never a string.
    if type(table["entry"].value) is not str:
        return ConstantSet(None, read_constants(table))
    table.is_object(("entry", "constants"), required=("constants",), what="setting")
    return ConstantSet(table["entry"].value, read_constants(table["constants"]))


def read_variant(at: Cursor) -> ListedVariant:
    params = read_defines(at["params"])
    output = relative_path(at["output"])
    output = output and unicodedata.normalize("NFC", output)
    return ListedVariant(at, relative_path(at["source"]), output, read_settings(at, params))


def read_inline_variant(at: Cursor) -> ListedVariant:
    at.is_object(_VARIANT_KEYS, what="setting")
    return read_variant(at)


def read_variants_file(root: Cursor) -> list[ListedVariant]:
    """A list, or an object with a `format` and that list as its `variants`. Raises for a fault."""
    listed = root
    if type(root.value) is dict:
        root.format_version(VARIANTS_FORMAT, default=1)
        listed = root.required("variants")
    variants = []
    for at in listed.items(may_be_empty=True):
        # The tool that wrote the file may keep data of its own there, such as a digest.
        for key in at.value if at.is_object() else ():
            meant = None if key in _VARIANT_KEYS else _misspelt_key(key)
            if meant and not (key in _SYNONYMS and meant in at.value):
                at[key].fault("is not a known key", f"did you mean '{meant}'?")
        if type(at.value) is dict:  # many tools write `null` for what they leave out
            given = {key: value for key, value in at.value.items() if value is not None}
            variants.append(read_variant(at.holding(given)))
    root.faults.raise_faults()
    return variants


@functools.lru_cache(maxsize=256)
def _misspelt_key(key: str) -> str | None:
    return _SYNONYMS.get(key) or misspelling(_VARIANT_KEYS, key)


def read_defines(table: Cursor) -> Params:
    """Reads the parameters for a preprocessor or for WESL.

    A table among them is a bundle of more.
    """
    for name, value in table.value.items() if table.is_object() else ():
        if not _is_define(value):
            check_define(table[name])
    return flatten_bundles(table.value) if type(table.value) is dict else {}


def check_define(at: Cursor) -> None:
    members = at.entries().values() if type(at.value) is dict else (at,)
    for member in members:
        member.check(_is_define(member.value), "true, false, a finite number or a string")


def _is_define(value: object) -> bool:
    return type(value) in (str, bool, int) or (type(value) is float and math.isfinite(value))


def flatten_bundles(params: Params) -> Params:
    defines: Params = {}
    for name, value in params.items():
        if type(value) is dict:
            defines |= {key: member for key, member in value.items() if key != BUNDLE_NAME}
        else:
            defines[name] = value
    return defines


def relative_path(at: Cursor) -> str | None:
    if (path := at.text()) is None:
        return None
    path = path.replace("\\", "/").removeprefix("./")
    if fault := path_fault(path):
        at.fault(f"is '{path}', which {fault}")
        return None
    return path
