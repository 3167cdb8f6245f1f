"""Which kernels a project builds: its files, its config's variants, and its registry's choice."""

import dataclasses
import functools
import os
from dataclasses import dataclass, field

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, InputError, plural, suggest
from wgslbuild.base.paths import path_fault
from wgslbuild.db.files import Files, join
from wgslbuild.db.steps import Steps
from wgslbuild.project.config import CONFIG_NAME
from wgslbuild.project.kernel_config import KernelConfig
from wgslbuild.project.project import Project
from wgslbuild.project.registry import Registry, Variant
from wgslbuild.units.kernel import EVERY_ENTRY, Kernel, Place
from wgslbuild.units.scan import is_ignored, kernel_name, scan_kernels
from wgslbuild.units.templates import Templates, text_digest
from wgslbuild.wgsl.facts import Constants


@dataclass
class Sources:
    kernels: list[Kernel] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def collect_sources(
    project: Project,
    registry: Registry | None,
    files: Files,
    steps: Steps,
    only: set[str] | None = None,
) -> Sources:
    """A faulty kernel is left out and reported, so that the others can still be checked."""
    return _Collector(project, registry, files, steps).collect(only)


class _Collector:
    def __init__(
        self, project: Project, registry: Registry | None, files: Files, steps: Steps
    ) -> None:
        self._project = project
        self._registry = registry
        self._files = files
        self._steps = steps
        self._plain, packages = scan_kernels(project, files)
        self._sources = Sources(packages=packages)
        self._report = self._sources.diagnostics.append
        self._configs: dict[str, KernelConfig] = {}
        self._listed: dict[str, list[Variant]] = {}

    def collect(self, only: set[str] | None) -> Sources:
        self._match_configs()
        names = [*self._plain, *(n for n, config in self._configs.items() if config.template)]
        if not (names or self._sources.packages or self._sources.diagnostics):
            raise self._nothing_to_build()
        if self._registry:
            names = self._match_registry(self._registry, names)
        chosen = set(names if only is None else only & {*names}) - self._unusable(names)
        for name, path in self._plain.items():
            if name in chosen:
                self._read_plain(name, path)
        templates = Templates(self._project.templates, self._files, self._steps)
        for config in self._project.config.kernels:
            own = [n for n in config.variants if n in chosen and self._configs.get(n) is config]
            for each in (
                templates.variants(config, own, self._registry, self._configure) if own else ()
            ):
                if isinstance(each, Kernel):
                    self._sources.kernels.append(each)
                else:
                    self._report(each)
        return self._sources

    def _match_configs(self) -> None:
        for config in self._project.config.kernels:
            key = "source" if config.source else "output"
            for name in [kernel_name(config.source)] if config.source else config.variants:
                if other := self._configs.get(name):
                    problem = f"gives the kernel '{name}', and so does 'kernel.{other.name}'"
                elif config.template and name in self._plain:
                    file = self._files.display(self._plain[name])
                    problem = f"gives the kernel '{name}', and so does the file {file}"
                else:
                    if config.template or name in self._plain:
                        self._configs[name] = config
                    elif not is_ignored(self._project, name):
                        fault = config.table.diagnostic(key, *self._no_such_kernel(name))
                        self._report(dataclasses.replace(fault, code="input"))
                    continue
                self._report(config.table.diagnostic(key, problem, "rename or remove one of them"))
                break

    def _match_registry(self, registry: Registry, names: list[str]) -> list[str]:
        known = set(names)
        for variant in registry.variants:
            name, at = kernel_name(variant.wgsl), (*variant.path, "wgsl")
            if name in known:
                self._listed.setdefault(name, []).append(variant)
            elif fault := path_fault(name):
                self._report(
                    registry.diagnostic("error", "config", at, f"is '{name}', which {fault}")
                )
            elif not is_ignored(self._project, name):
                found = registry.diagnostic("error", "input", at, *self._no_such_kernel(name))
                self._report(dataclasses.replace(found, variant=variant.id, kernel=name))
        if not registry.variants and not self._sources.packages:
            raise ConfigError("nothing to build: the registry has no variants", file=registry.file)
        for config in self._project.config.kernels:
            if left := [name for name in config.variants if name not in self._listed]:
                problem = f"has {plural(len(left), 'variant')} that the registry does not name"
                note = config.table.diagnostic(None, f"{problem}, left out: {', '.join(left[:3])}")
                self._report(dataclasses.replace(note, severity="note", code="unlisted"))
        return [name for name in names if name in self._listed]

    def _no_such_kernel(self, name: str) -> tuple[str, str | None]:
        file = self._files.display(join(self._project.kernels, name))
        return f"names {file}, which is not a kernel file", suggest(name, self._plain)

    def _unusable(self, names: list[str]) -> set[str]:
        faults = self._steps.memo(("names", *names), lambda: _name_faults(names))
        for name, message in faults.items():
            self._refuse_name(name, message)
        return set(faults)

    def _refuse_name(self, name: str, message: str) -> None:
        if name in self._plain:
            file = self._files.display(self._plain[name])
            self._report(Diagnostic("error", "input", message, file, hint="rename the file"))
        else:
            self._report(self._configs[name].table.diagnostic("output", f"clashes: {message}"))

    def _read_plain(self, name: str, path: str) -> None:
        def read() -> Kernel:
            text, file = self._files.text(path), self._files.display(path)
            return self._configure(Kernel(name, text, file, {f"kernels/{name}": text_digest(text)}))

        try:
            key = name, path, self._files.hash(path), self._configs.get(name), self._registry
            self._sources.kernels.append(self._steps.memo(key, read))
        except InputError as error:
            self._report(dataclasses.replace(error.diagnostics[0], kernel=name))

    def _configure(self, kernel: Kernel) -> Kernel:
        config = self._configs.get(kernel.name)
        sets = config.constant_sets if config else []
        if config:
            kernel.group, kernel.requires = config.name, config.requires
        if variants := self._listed.get(kernel.name):
            kernel.wanted = tuple(sorted({variant.entry for variant in variants}))
            kernel.constant_sets = {
                entry: _merge_sets([v.constants for v in variants if v.entry == entry], sets)
                for entry in kernel.wanted
            }
        elif sets:
            kernel.constant_sets = {EVERY_ENTRY: sets}
        kernel.locate_constants = functools.partial(
            _constants_place, config, self._registry, variants or []
        )
        return kernel

    def _nothing_to_build(self) -> ConfigError:
        folder = self._files.display(self._project.kernels)
        cause = "has no .wgsl file" if os.path.isdir(self._project.kernels) else "does not exist"
        return ConfigError(
            f"nothing to build: the folder '{folder}' {cause}, and no template is configured",
            hint="add a kernel there, name another folder with --kernels, or run 'wgslbuild init'",
        )


def _name_faults(names: list[str]) -> dict[str, str]:
    """Outputs must be able to exist side by side on every file system."""
    faults = {}
    by_folded: dict[str, str] = {}
    for name in names:
        if fault := path_fault(name):
            faults[name] = f"the file's name {fault}"
        elif (other := by_folded.setdefault(kernel_name(name).lower(), name)) != name:
            faults[name] = f"'{name}' and '{other}' differ only in letter case"
    for folded, name in by_folded.items():
        while "/" in folded:
            folded = folded.rpartition("/")[0]
            if folded in by_folded:
                faults[name] = f"'{name}' would be inside '{by_folded[folded]}'"
    return faults


def _merge_sets(from_registry: list[Constants], from_config: list[Constants]) -> list[Constants]:
    """A variant with no constants uses the defaults, unless the config says what its host sets."""
    sets: list[Constants] = []
    for each in [*(each for each in from_registry if each or not from_config), *from_config]:
        if each not in sets:
            sets.append(each)
    return [] if sets == [{}] else sets


def _constants_place(
    config: KernelConfig | None, registry: Registry | None, variants: list[Variant], entry: str
) -> Place:
    for variant in variants:
        if registry and variant.entry == entry and variant.constants:
            return Place(registry.file, *registry.place((*variant.path, "wgslOverrides")))
    line = config.table["overrides"].line if config else None
    return Place(CONFIG_NAME, line)
