"""`wgslbuild.toml`. docs/configuration.md describes each key."""

from collections.abc import Iterator
from dataclasses import dataclass

from wgslbuild.base.bounds import MAX_PATH_PARTS
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.tomltext import TomlDocument
from wgslbuild.project.kernel_config import KernelConfig, read_kernel
from wgslbuild.project.options import PATH_NAMES
from wgslbuild.project.requests import RequestConfig, read_request

CONFIG_NAME = "wgslbuild.toml"
CONFIG_FORMAT = 1

_KEYS = (
    *("format", "name", "version", "license"),
    *("ignore", "pins", "accepted", "targets"),
    *("paths", "kernel", "profile", "request", "rules", "references", "cache"),
)
_MAX_CACHE_MEGABYTES = 10**12


@dataclass(frozen=True)
class RulesConfig:
    table: Cursor
    file: str
    routes: dict[str, str]
    """The operation that each list routes to, by the list's dotted path in the file."""


@dataclass(frozen=True)
class Config:
    """Paths and globs are relative to the project, except `ignore`, which is under the kernels."""

    table: Cursor
    name: str | None
    version: str | None
    license: str | None
    ignore: tuple[str, ...]
    pins: tuple[str, ...]
    accepted: str | None
    targets: tuple[str, ...]
    paths: dict[str, str]
    kernels: list[KernelConfig]
    requests: list[RequestConfig]
    rules: list[RulesConfig]
    references: dict[str, str]
    cache_megabytes: int | None


def parse_config(text: str, file: str) -> Config:
    """Raises a `ConfigError` with every fault. Profiles are read apart, as they can name files."""
    root = Cursor.root(TomlDocument(text, file))
    root.format_version(CONFIG_FORMAT, default=1)
    root.is_object(_KEYS, what="setting")
    root["paths"].is_object((*PATH_NAMES, "releases"), what="setting")
    root["cache"].is_object(("max_megabytes",), what="setting")
    config = Config(
        table=root,
        name=root["name"].text(),
        version=root["version"].text(),
        license=root["license"].text(),
        ignore=root["ignore"].texts(),
        pins=tuple(map(_path, root["pins"].one_or_many())),
        accepted=_path(root["accepted"]) or None,
        targets=root["targets"].texts(),
        paths={name: _path(at) for name, at in root["paths"].entries().items() if at.name()},
        kernels=[read_kernel(name, table) for name, table in root["kernel"].entries().items()],
        requests=[read_request(table) for table in root["request"].one_or_many()],
        rules=[_rules(table) for table in root["rules"].one_or_many()],
        references={name: _path(path) for name, path in _dotted(root["references"])},
        cache_megabytes=root["cache"]["max_megabytes"].whole(1, _MAX_CACHE_MEGABYTES),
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


def _rules(table: Cursor) -> RulesConfig:
    if table.is_object(("file", "routes"), what="setting") and table.value.keys() <= {"routes"}:
        table.fault("needs a 'file'")
    routes = {name: operation.value for name, operation in _dotted(table["routes"])}
    return RulesConfig(table, _path(table["file"]), routes)
