"""`wgslbuild.toml`. docs/reference/configuration.md describes each key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wgslbuild.base.bounds import MAX_PATH_PARTS
from wgslbuild.base.cursor import IDENTIFIER, Cursor
from wgslbuild.base.tomltext import TomlDocument
from wgslbuild.inputs.project.kernel_config import (
    FITS,
    KernelConfig,
    read_kernel,
    read_variant_list,
)
from wgslbuild.inputs.project.options import PATH_NAMES
from wgslbuild.inputs.project.output_names import OUT_NAMES, OWNED_LIST
from wgslbuild.inputs.project.requests import RequestConfig, read_request
from wgslbuild.inputs.project.variants import (
    FILE_DIALECTS,
    ListedVariant,
    Params,
    read_defines,
    read_replacements,
)

CONFIG_NAME = "wgslbuild.toml"
CONFIG_FORMAT = 1
NOT_OWN = {
    CONFIG_NAME: ("",),
    OWNED_LIST: tuple(f"{name}/" for name in OUT_NAMES),
    "capture.json": ("calls/", "data/", "shaders/"),
}
"""By a file's name, what beside it in a subfolder is another project's, or is output of ours."""

_KEYS = (
    *("format", "name", "version", "license"),
    *("ignore", "unchecked", "strings", "replace", "pins", "accepted", "targets"),
    *("dialect", "variants", "fit", "engine", "wesl", "generator"),
    *("paths", "kernel", "profile", "request", "rules", "references", "cache", "test"),
)
_MAX_CACHE_MEGABYTES = 10**12
_GENERATOR_SECONDS = 120
_MAX_GENERATOR_SECONDS = 24 * 3600


class RulesConfig(NamedTuple):
    table: Cursor
    file: str
    routes: dict[str, str]
    """The operation that each list routes to, by the list's dotted path in the file."""


@dataclass(frozen=True, eq=False)
class GeneratorConfig:
    name: str
    table: Cursor
    command: tuple[str, ...]
    inputs: tuple[str, ...]
    timeout: float
    cases: str | None


class Config(NamedTuple):
    """Paths and globs are relative to the project, except `ignore` and `unchecked`."""

    table: Cursor
    name: str | None
    version: str | None
    license: str | None
    ignore: tuple[str, ...]
    unchecked: tuple[str, ...]
    strings: tuple[str, ...]
    replace: tuple[tuple[str, str], ...]
    pins: tuple[str, ...]
    accepted: str | None
    targets: tuple[str, ...]
    paths: dict[str, str]
    kernel_folders: tuple[str, ...]
    """If `paths.kernels` is a list."""
    kernels: list[KernelConfig]
    requests: list[RequestConfig]
    dialect: str
    variants: list[ListedVariant | Cursor]
    fit: str
    engine: str | None
    wesl_packages: dict[str, str]
    wesl_constants: Params
    generators: list[GeneratorConfig]
    rules: list[RulesConfig]
    references: dict[str, str]
    cache_megabytes: int | None
    findings_fail: bool
    """Whether the simulator's errors fail a test even if `--engine sim` was not given."""

    @property
    def left_out(self) -> tuple[str, ...]:
        """The globs of what is built only if a table or a variant names it."""
        return self.ignore + self.unchecked

    @property
    def kernels_with_cases(self) -> list[KernelConfig | GeneratorConfig]:
        tables: list[KernelConfig | GeneratorConfig] = [*self.kernels, *self.generators]
        return [table for table in tables if table.cases]


def parse_config(text: str, file: str) -> Config:
    """Raises a `ConfigError` with every error. Profiles can name files, so are read later."""
    root = Cursor.root(TomlDocument(text, file))
    root.format_version(CONFIG_FORMAT, default=1)
    root.is_object(_KEYS, what="setting")
    root["paths"].is_object((*PATH_NAMES, "releases"), what="setting")
    root["cache"].is_object(("max_megabytes",), what="setting")
    root["test"].is_object(("findings",), what="setting")
    root["wesl"].is_object(("packages", "constants"), what="setting")
    dialect = root["dialect"].choice(FILE_DIALECTS) or "wgsl"
    paths, packages = root["paths"].entries(), root["wesl"]["packages"].entries(IDENTIFIER)
    folders = paths.pop("kernels").items() if type(root["paths"]["kernels"].value) is list else []
    config = Config(
        table=root,
        name=root["name"].text(),
        version=root["version"].text(),
        license=root["license"].text(),
        ignore=root["ignore"].texts(),
        unchecked=root["unchecked"].texts(),
        strings=tuple(map(_path, root["strings"].one_or_many())),
        replace=read_replacements(root["replace"]),
        pins=tuple(map(_path, root["pins"].one_or_many())),
        accepted=_path(root["accepted"]) or None,
        targets=root["targets"].texts(),
        paths={name: _path(at) for name, at in paths.items() if at.name()},
        kernel_folders=tuple(_path(at) for at in folders if at.name()),
        kernels=[
            read_kernel(name, table, dialect, bool(root["replace"]))
            for name, table in root["kernel"].entries().items()
        ],
        dialect=dialect,
        variants=read_variant_list(root["variants"]),
        fit=root["fit"].choice(FITS) or "all",
        engine=root["engine"].choice(("auto", "dawn", "naga", "all")),
        wesl_packages={name: _path(at) for name, at in packages.items() if at.name()},
        wesl_constants=read_defines(root["wesl"]["constants"]),
        generators=[_generator(*item) for item in root["generator"].entries().items()],
        requests=[read_request(table) for table in root["request"].one_or_many()],
        rules=[_rules(table) for table in root["rules"].one_or_many()],
        references={name: _path(path) for name, path in _dotted(root["references"])},
        cache_megabytes=root["cache"]["max_megabytes"].whole(1, _MAX_CACHE_MEGABYTES),
        findings_fail=root["test"]["findings"].choice(("error", "warning")) == "error",
    )
    root.faults.raise_faults()
    return config


def _path(at: Cursor) -> str:
    """A path or a glob, which may lead out of the project."""
    path = at.text() or ""
    if path.replace("\\", "/").count("/") >= MAX_PATH_PARTS:
        at.fault(f"has more than {MAX_PATH_PARTS} parts")
    return path


def _dotted(table: Cursor) -> Iterator[tuple[str, Cursor]]:
    """A table's strings by key. Dotted keys count as written, quoted or not: `router.topk`."""
    for key, member in table.entries().items():
        if type(member.value) is dict:
            yield from ((f"{key}.{rest}", string) for rest, string in _dotted(member))
        elif member.name():
            yield key, member


def _generator(name: str, table: Cursor) -> GeneratorConfig:
    required = ("command", "inputs")
    table.is_object((*required, "timeout", "cases"), required, what="setting")
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        table.fault("must have a name of letters, digits, '_' and '-', as it becomes a folder")
    command = tuple(word.text() or "" for word in table["command"].items())
    seconds = table["timeout"].number()
    if seconds is not None and not 0 < seconds <= _MAX_GENERATOR_SECONDS:
        table["timeout"].fault(f"must be above 0 and at most {_MAX_GENERATOR_SECONDS:,} seconds")
    inputs = tuple(map(_path, table["inputs"].one_or_many()))
    cases = table["cases"].text()
    return GeneratorConfig(name, table, command, inputs, seconds or _GENERATOR_SECONDS, cases)


def _rules(table: Cursor) -> RulesConfig:
    if table.is_object(("file", "routes"), what="setting") and table.value.keys() <= {"routes"}:
        table.fault("needs a 'file'")
    routes = {name: operation.value for name, operation in _dotted(table["routes"])}
    return RulesConfig(table, _path(table["file"]), routes)
