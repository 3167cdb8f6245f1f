"""A project's own units: its files and its config's variants, as far as its registry lists them."""

import dataclasses
from typing import NamedTuple

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, Suggester, plural
from wgslbuild.base.paths import path_fault
from wgslbuild.db.files import join
from wgslbuild.db.query import ByValue, Database, query
from wgslbuild.project.kernel_config import KernelConfig
from wgslbuild.project.project import Project, load_registry
from wgslbuild.project.registry import Registry, Variant
from wgslbuild.units.scan import is_ignored, kernel_name, scan_kernels
from wgslbuild.units.sources import FailedSource, FileSource, Folder
from wgslbuild.units.unit import EVERY_ENTRY, NO_CONSTANTS, Source, Unit
from wgslbuild.wgsl.facts import Constants


class Listing(NamedTuple):
    units: list[Unit]
    packages: list[str]
    """Their folders. `package_units` gives their units."""
    diagnostics: list[Diagnostic]


@query
def list_units(db: Database, project: Project) -> Listing:
    """It reads no kernel, so an edit to one does not run it again."""
    return _Lister(db, project).run()


class _Lister:
    def __init__(self, db: Database, project: Project) -> None:
        self._db = db
        self._files = db.files
        self._project = project
        self._registry = load_registry(db, project.registry) if project.registry else None
        self._plain, packages = scan_kernels(project, db.files)
        self._plain_names = Suggester(self._plain)
        self._listing = Listing([], packages, [])
        self._report = self._listing.diagnostics.append
        self._configs: dict[str, KernelConfig] = {}
        self._listed: dict[str, list[Variant]] = {}

    def run(self) -> Listing:
        project, listing = self._project, self._listing
        self._match_configs()
        names = [*self._plain, *(n for n, config in self._configs.items() if config.template)]
        if not (names or listing.packages or listing.diagnostics):
            raise self._nothing_to_build()
        if self._registry:
            names = self._match_registry(self._registry, names)
        kernels = Folder.of(self._db, project.kernels, "kernels")
        templates = Folder.of(self._db, project.templates, "templates")
        faults = _name_faults(names)
        missing = self._missing_templates([name for name in names if name not in self._plain])
        for name in names:
            if name in faults:
                self._refuse_name(name, faults[name])
            elif name in self._plain:
                listing.units.append(self._unit(name, FileSource(kernels, self._plain[name])))
            else:
                config = self._configs[name]
                params, template = config.variants[name], config.template or ""
                source: Source = FileSource(templates, template, "jinja", ByValue(params))
                if config in missing:
                    source = FailedSource(source.file, params)
                listing.units.append(self._unit(name, source))
        return listing

    def _unit(self, name: str, source: Source) -> Unit:
        config, variants = self._configs.get(name), self._listed.get(name, [])
        sets = config.constant_sets if config else []
        entries = tuple(sorted({variant.entry for variant in variants}))
        constants = {
            entry: _merge_sets([v.constants for v in variants if v.entry == entry], sets)
            for entry in entries
        } or (sets and {EVERY_ENTRY: sets})
        return Unit(
            name,
            "file" if name in self._plain else "variant",
            source,
            self._project.chosen,
            group=config.name if config else None,
            entries=entries or None,
            constants=ByValue(constants) if constants else NO_CONSTANTS,
            requires=config.requires if config else None,
            registry=self._registry.file if self._registry else None,
            variants=tuple(variants),
        )

    def _missing_templates(self, names: list[str]) -> set[KernelConfig]:
        missing, templates = set(), Suggester(self._files.walk(self._project.templates))
        for config in dict.fromkeys(self._configs[name] for name in names):
            path = join(self._project.templates, config.template or "")
            if self._files.type_of(path) != "file":
                problem = f"names {self._files.display(path)}, which does not exist"
                hint = templates.hint(config.template or "")
                fault = config.table.diagnostic("template", problem, hint)
                self._report(dataclasses.replace(fault, code="input"))
                missing.add(config)
        return missing

    def _match_configs(self) -> None:
        for config in self._project.config.kernels:
            key = "source" if config.source else "output"
            for name in [kernel_name(config.source)] if config.source else config.variants:
                if other := self._configs.get(name):
                    problem = f"gives the kernel '{name}', and so does 'kernel.{other.name}'"
                elif config.template and name in self._plain:
                    file = self._shown(name)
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
        if not registry.variants and not self._listing.packages:
            raise ConfigError("nothing to build: the registry has no variants", file=registry.file)
        for config in self._project.config.kernels:
            if left := [name for name in config.variants if name not in self._listed]:
                problem = f"has {plural(len(left), 'variant')} that the registry does not name"
                note = config.table.diagnostic(None, f"{problem}, left out: {', '.join(left[:3])}")
                self._report(dataclasses.replace(note, severity="note", code="unlisted"))
        return [name for name in names if name in self._listed]

    def _no_such_kernel(self, name: str) -> tuple[str, str | None]:
        file = self._files.display(join(self._project.kernels, name))
        return f"names {file}, which is not a kernel file", self._plain_names.hint(name)

    def _shown(self, name: str) -> str:
        return self._files.display(join(self._project.kernels, self._plain[name]))

    def _refuse_name(self, name: str, message: str) -> None:
        if name in self._plain:
            file = self._shown(name)
            self._report(Diagnostic("error", "input", message, file, hint="rename the file"))
        else:
            self._report(self._configs[name].table.diagnostic("output", f"clashes: {message}"))

    def _nothing_to_build(self) -> ConfigError:
        folder = self._files.display(self._project.kernels)
        exists = self._files.type_of(self._project.kernels) == "folder"
        cause = "has no .wgsl file" if exists else "does not exist"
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
    for constants in [*(own for own in from_registry if own or not from_config), *from_config]:
        if constants not in sets:
            sets.append(constants)
    return [] if sets == [{}] else sets
