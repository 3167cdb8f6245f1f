"""`wgslbuild.toml`. docs/configuration.md describes each key."""

from dataclasses import dataclass

from wgslbuild.project.kernel_config import KernelConfig, read_kernel
from wgslbuild.project.options import PATH_NAMES
from wgslbuild.project.tomlfile import Table, TomlFile

CONFIG_NAME = "wgslbuild.toml"
CONFIG_FORMAT = 1

_KEYS = (
    *("format", "name", "version", "license"),
    *("ignore", "pins", "accepted", "targets"),
    *("paths", "kernel", "profile", "rules", "references", "cache"),
)


@dataclass(frozen=True)
class RulesConfig:
    table: Table
    file: str
    routes: dict[str, str]
    """The operation that each list routes to, by the list's dotted path in the file."""


@dataclass(frozen=True)
class Config:
    """Paths and globs are relative to the project, except `ignore`, which is under the kernels."""

    table: Table
    name: str | None
    version: str | None
    license: str | None
    ignore: tuple[str, ...]
    pins: tuple[str, ...]
    accepted: str | None
    targets: tuple[str, ...]
    paths: dict[str, str]
    kernels: list[KernelConfig]
    rules: list[RulesConfig]
    references: dict[str, str]
    cache_megabytes: int | None


def parse_config(text: str, file: str) -> Config:
    """Raises a `ConfigError` with every fault. Profiles are read apart, as they can name files."""
    source = TomlFile(text, file)
    root = source.root
    if (found := root.get("format", int)) not in (None, CONFIG_FORMAT):
        root.fault(
            "format", f"is {found}; this wgslbuild reads {CONFIG_FORMAT}", "upgrade wgslbuild"
        )
        source.raise_faults()
    root.only(_KEYS)
    root.table("paths").only(PATH_NAMES)
    config = Config(
        table=root,
        name=root.get("name", str),
        version=root.get("version", str),
        license=root.get("license", str),
        ignore=root.strings("ignore"),
        pins=root.strings("pins"),
        accepted=root.get("accepted", str),
        targets=root.strings("targets"),
        paths=_string_map(root.table("paths")),
        kernels=[read_kernel(name, table) for name, table in root.named_tables("kernel").items()],
        rules=[_rules(table) for table in root.tables("rules")],
        references=_string_map(root.table("references")),
        cache_megabytes=_cache_megabytes(root.table("cache")),
    )
    source.faults = list(dict.fromkeys(source.faults))
    source.raise_faults()
    return config


def _string_map(table: Table) -> dict[str, str]:
    """Dotted keys count as written, quoted or not: `router.topk = "topk"`."""
    found: dict[str, str] = {}
    for key, value in table.data.items():
        if type(value) is dict and table.path != ("paths",):
            found |= {f"{key}.{k}": v for k, v in _string_map(table.table(key)).items()}
        elif table.get(key, str) is not None:
            if "\0" in value or not value:
                table.fault(key, "is empty or holds a NUL character")
            found[key] = value
    return found


def _rules(table: Table) -> RulesConfig:
    if table.only(("file", "routes")) and "file" not in table.data:
        table.fault(None, "needs a 'file'")
    return RulesConfig(table, table.get("file", str) or "", _string_map(table.table("routes")))


def _cache_megabytes(table: Table) -> int | None:
    table.only(("max_megabytes",))
    megabytes: int | None = table.get("max_megabytes", int)
    if megabytes is not None and megabytes < 1:
        table.fault("max_megabytes", "must be at least 1")
    return megabytes
