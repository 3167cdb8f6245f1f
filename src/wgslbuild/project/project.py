"""A project: its config and options resolved into folders and device profiles."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from wgslbuild.base.diagnostics import ConfigError, InputError, suggest
from wgslbuild.base.webgpu import Profile
from wgslbuild.db.files import Files
from wgslbuild.db.steps import Steps
from wgslbuild.project.config import CONFIG_NAME, Config, parse_config
from wgslbuild.project.options import Options
from wgslbuild.project.profiles import adapter_profile, load_profiles
from wgslbuild.project.registry import Registry, parse_registry

_DEFAULT_PATHS = {
    "kernels": "kernels",
    "templates": "templates",
    "out": "out",
    "digests": "digests",
    "cache": ".wgslbuild",
}


@dataclass(frozen=True)
class Project:
    """Paths are absolute. Any folder loads as a project; only a build needs kernels in it."""

    root: str
    config: Config
    kernels: str
    templates: str
    registry: str | None
    out: str
    digests: str
    cache: str
    profiles: dict[str, Profile]
    """All that are defined, built-in ones first."""
    chosen: tuple[Profile, ...]
    """Those that every kernel must fit: `--profile`, or else the config's `targets`."""
    path: Callable[[str], str]
    """Makes a path from a flag or the config absolute."""


def load_project(options: Options, files: Files, steps: Steps) -> Project:
    root = os.path.abspath(options.project)
    if not os.path.isdir(root):
        raise ConfigError(f"the project folder '{options.project}' does not exist")
    config = _load_config(os.path.join(root, CONFIG_NAME), files, steps)
    named = _DEFAULT_PATHS | config.paths | options.paths
    paths = {name: files.resolve(path) for name, path in named.items()}
    if paths["out"] == paths["kernels"]:
        raise ConfigError(
            "'out' is the kernels folder, so the next build would take outputs for kernels",
            hint="choose another folder; one inside the kernels folder will do",
        )
    profiles = load_profiles(config.table, lambda relative: files.text(files.resolve(relative)))
    for name in options.profiles:
        if name.lower().endswith(".json") and name not in profiles:
            path = files.resolve(name)
            if files.hash(path) is None:
                raise ConfigError("there is no such profile file", file=files.display(path))
            profiles[name] = adapter_profile(name, files.text(path), files.display(path))
    return Project(
        root=root,
        path=files.resolve,
        config=config,
        registry=paths.pop("registry", None),
        profiles=profiles,
        chosen=_choose(profiles, options, config),
        **paths,
    )


def load_registry(project: Project, files: Files, steps: Steps) -> Registry | None:
    path = project.registry
    if path is None:
        return None
    if files.hash(path) is None:
        raise ConfigError("there is no such registry file", file=files.display(path))
    return steps.memo(
        ("registry", path, files.hash(path)),
        lambda: parse_registry(files.text(path), files.display(path)),
    )


def _load_config(path: str, files: Files, steps: Steps) -> Config:
    try:
        text = "" if files.read(path) is None else files.text(path)
    except InputError as error:
        (fault,) = error.diagnostics
        raise ConfigError(
            fault.message, file=fault.file, line=fault.line, hint=fault.hint
        ) from None
    return steps.memo(("config", text), lambda: parse_config(text, CONFIG_NAME))


def _choose(profiles: dict[str, Profile], options: Options, config: Config) -> tuple[Profile, ...]:
    names = dict.fromkeys(options.profiles or config.targets)
    for name in names:
        if name not in profiles:
            hint = suggest(name, profiles)
            if options.profiles:
                raise ConfigError(f"there is no profile '{name}'", hint=hint)
            problem = f"names '{name}', which is no profile"
            raise ConfigError.of([config.table.diagnostic("targets", problem, hint)])
    return tuple(profiles[name] for name in names)
