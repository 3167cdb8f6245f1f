"""A project: its config and options resolved into folders and device profiles."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, InputError, suggest
from wgslbuild.base.document import JsonDocument
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.query import ByValue, Database, query, stored_query
from wgslbuild.inputs.db.records import DEFAULT_CACHE
from wgslbuild.inputs.project.config import CONFIG_NAME, Config, parse_config
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.profiles import adapter_profile, load_profiles
from wgslbuild.inputs.project.registry import Registry, RegistryVariant, parse_registry
from wgslbuild.inputs.project.variants import ListedVariant, read_variants_file
from wgslbuild.webgpu.device import Device

_DEFAULT_PATHS = {
    "kernels": "kernels",
    "templates": "templates",
    "out": "out",
    "digests": "digests",
    "cache": DEFAULT_CACHE,
    "releases": "dist",
}


@dataclass(frozen=True, eq=False)
class Project:
    """Paths are absolute. Any folder loads as a project; only a build needs kernels in it."""

    root: str
    config: Config
    kernels: str
    """Kernels are named from here. With several kernel folders, it is above them all."""
    kernel_folders: tuple[str, ...]
    """Their paths under `kernels`, each with a final `/`. A single folder is the empty string."""
    templates: str
    registry: str | None
    out: str
    digests: str
    cache: str
    releases: str
    profiles: dict[str, Device]
    """All that are defined, built-in ones first."""
    chosen: tuple[Device, ...]
    """Those that every kernel must fit: `--profile`, or else the config's `targets`."""
    path: Callable[[str], str]
    """Makes a path from a flag or the config absolute."""
    run_project_code: bool

    def folder_of(self, file: str) -> str:
        """The innermost of `kernel_folders` that holds a file, from which it includes others."""
        above = (file[: end + 1] for end in reversed(range(len(file))) if file[end] == "/")
        return next((folder for folder in above if folder in self._folder_set), "")

    @cached_property
    def _folder_set(self) -> frozenset[str]:
        return frozenset(self.kernel_folders)


def load_project(db: Database, options: Options) -> Project:
    """The project in the database's root folder."""
    if db.files.type_of(".") != "folder":
        raise ConfigError(f"the project folder '{options.project}' does not exist")
    return _project(db, ByValue(options.paths), options.profiles, options.run_project_code)


def load_registry(db: Database, path: str) -> Registry:
    return _registry(db, db.files.display(path))


@query
def _registry(db: Database, file: str) -> Registry:
    if db.files.read(file) is None:
        raise ConfigError("there is no such registry file", file=file)
    registry = Registry(db.files.text(file), file)
    registry.variants = _registry_variants(db, file)
    return registry


@stored_query()
def _registry_variants(db: Database, file: str) -> list[RegistryVariant]:
    """Lists the registry's variants.

    It is cached, as checking a large registry's shape takes a fifth of a small build.
    """
    return parse_registry(db.files.text(file), file).variants


@query
def load_json(db: Database, path: str) -> JsonDocument:
    """Loads a JSON file that extends the config."""
    return JsonDocument(db.files.text(path), db.files.display(path), ConfigError)


@query
def load_variants(db: Database, path: str) -> list[ListedVariant]:
    return read_variants_file(Cursor.root(load_json(db, path)))


@query
def load_config(db: Database) -> Config:
    try:
        text = "" if db.files.read(CONFIG_NAME) is None else db.files.text(CONFIG_NAME)
    except InputError as error:
        (fault,) = error.diagnostics
        raise ConfigError(
            fault.message, file=fault.file, line=fault.line, hint=fault.hint
        ) from None
    return parse_config(text, CONFIG_NAME)


@query
def _project(
    db: Database, flags: ByValue[dict[str, str]], asked: tuple[str, ...], run_project_code: bool
) -> Project:
    files, config = db.files, load_config(db)
    named = _DEFAULT_PATHS | config.paths | flags.value
    paths = {name: files.resolve(path) for name, path in named.items()}
    listed = () if "kernels" in flags.value else config.kernel_folders
    folders = list(dict.fromkeys(map(files.resolve, listed))) or [paths["kernels"]]
    # Several folders' kernels are named from the project, so that adding a folder renames none.
    paths["kernels"] = os.path.commonpath([files.root, *folders]) if folders[1:] else folders[0]
    under = (os.path.relpath(folder, paths["kernels"]).replace(os.sep, "/") for folder in folders)
    outputs = set(map(files.real_path, (paths["out"], join(paths["out"], "wgsl"))))
    if not outputs.isdisjoint(map(files.real_path, folders)):
        raise ConfigError(
            "the outputs would go into the kernels folder, and be taken for kernels",
            hint="choose another 'out', or remove the link; one inside the kernels folder will do",
        )
    profiles = load_profiles(config.table, lambda relative: files.text(files.resolve(relative)))
    for name in asked:
        if name.lower().endswith(".json") and name not in profiles:
            path = files.resolve(name)
            if files.read(path) is None:
                raise ConfigError("there is no such profile file", file=files.display(path))
            profiles[name] = adapter_profile(name, files.text(path), files.display(path))
    return Project(
        root=files.root,
        path=files.resolve,
        config=config,
        kernel_folders=tuple("" if folder == "." else f"{folder}/" for folder in under),
        run_project_code=run_project_code,
        registry=paths.pop("registry", None),
        profiles=profiles,
        chosen=_choose(profiles, asked, config),
        **paths,
    )


def _choose(
    profiles: dict[str, Device], asked: tuple[str, ...], config: Config
) -> tuple[Device, ...]:
    names = dict.fromkeys(asked or config.targets)
    for name in names:
        if name not in profiles:
            hint = suggest(name, profiles)
            if asked:
                raise ConfigError(f"there is no profile '{name}'", hint=hint)
            problem = f"names '{name}', which is no profile"
            raise ConfigError.of([config.table.diagnostic("targets", problem, hint)])
    return tuple(profiles[name] for name in names)
