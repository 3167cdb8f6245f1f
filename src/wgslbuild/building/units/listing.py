"""A project's own units: its files and its config's variants, as far as its registry lists them."""

import dataclasses
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import ConfigError, Diagnostic, Severity, Suggester, plural, suggest
from wgslbuild.base.paths import is_wesl, path_fault
from wgslbuild.building.units.planning import KernelPlanner, Planned
from wgslbuild.building.units.scan import is_ignored, kernel_name
from wgslbuild.building.units.settings import setting_at
from wgslbuild.building.units.sources import (
    FailedSource,
    FileSource,
    IncludeFolder,
    kernel_source,
    parameters_in,
    prepended_path,
)
from wgslbuild.building.units.unit import EVERY_ENTRY, NO_CONSTANTS, Source, Unit
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.query import ByValue, Database, query
from wgslbuild.inputs.project.kernel_config import KernelConfig, names_several
from wgslbuild.inputs.project.project import Project, load_registry
from wgslbuild.inputs.project.registry import Registry, RegistryVariant
from wgslbuild.inputs.project.variants import ConstantSet
from wgslbuild.language.dialects.hosts import split_source
from wgslbuild.language.wgsl.facts import Constants
from wgslbuild.webgpu.device import Device

_REFUSED_BY_WINDOWS = re.compile(
    r'[<>:"|?*]|[. ](?=/|$)|(?<![^/])(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?![^./])', re.IGNORECASE
)


class NothingToBuild(ConfigError):
    """The project has no kernel."""


class UnitListing(NamedTuple):
    units: list[Unit]
    packages: list[str]
    """Their folders. `package_units` gives their units."""
    diagnostics: list[Diagnostic]


@query
def list_units(db: Database, project: Project) -> UnitListing:
    """An edit to a kernel runs it again only if that could change which files are fragments."""
    return _Lister(db, project).run()


class _Lister:
    def __init__(self, db: Database, project: Project) -> None:
        self._db = db
        self._files = db.files
        self._project = project
        self._registry = load_registry(db, project.registry) if project.registry else None
        self._planner = KernelPlanner(db, project)
        self._report = self._planner.diagnostics.append
        self._listed: dict[str, list[RegistryVariant]] = {}
        self._templates = IncludeFolder.of(db, project.templates, "templates")
        self._folders = {
            top: IncludeFolder.of(db, join(project.kernels, top[:-1]), f"kernels/{top[:-1]}")
            if top
            else IncludeFolder.of(db, project.kernels, "kernels")
            for top in {"", *project.kernel_folders}
        }

    def run(self) -> UnitListing:
        planner, generators = self._planner, self._project.config.generators
        planner.plan()
        for generator in generators:
            planner.add_generated(generator)
        kernels = planner.kernels
        if not (kernels or planner.packages or planner.diagnostics or generators):
            raise self._nothing_to_build()
        names = self._match_registry(self._registry) if self._registry else list(kernels)
        faults = _name_faults(names)
        self._note_windows_names(kernels[name] for name in names)
        missing = self._missing_templates([kernels[name] for name in names])
        units = []
        for name in names:
            planned = kernels[name]
            if name in faults:
                self._refuse_name(planned, faults[name])
                continue
            source = planned.generated or self._source(planned)
            if planned.config in missing:
                source = FailedSource(source.file, source.params)
            if isinstance(source, FileSource) and source.joining.string:
                from wgslbuild.building.units.strings import unchecked_note

                if note := unchecked_note(self._db, source):
                    self._report(dataclasses.replace(note, kernel=name))
                    continue
            units.append(self._unit(planned, source))
        return UnitListing(units, planner.packages, list(dict.fromkeys(planner.diagnostics)))

    def _source(self, planned: Planned) -> Source:
        project, (_, file, settings, config, *_) = self._project, planned
        if config and config.template:
            return FileSource(self._templates, file, "jinja", ByValue(settings.params))
        if split_source(file)[1]:
            dialect, top = settings.dialect or "wgsl", ""
            folder = IncludeFolder.of(self._db, project.root, "strings")
        else:
            dialect = "wesl" if is_wesl(file) else settings.dialect or project.config.dialect
            top = project.folder_of(file)
            folder = self._folders[top]
        if project.config.replace:
            settings = settings._replace(replace=project.config.replace + settings.replace)
        source = kernel_source(self._db, project, folder, file[len(top) :], dialect, settings)
        if (
            dialect == "wgsl"
            and settings.params
            and parameters_in(settings.replace).isdisjoint(settings.params)
        ):
            key = "matrix" if config and config.table["matrix"] else "params"
            at = setting_at(self._db, settings.written, key)
            hint = 'if the file has macros or directives, set a dialect, such as dialect = "ggml"'
            if settings.replace:
                hint = "use a parameter in a value of 'replace', as in \"{size}\""
            fault = at.diagnostic(None, f"cannot apply: {source.file} is plain WGSL", hint)
            return FailedSource(source.file, settings.params, (fault,))
        for name in settings.prepend or ():
            path = split_source(prepended_path(self._db, project, name).replace(os.sep, "/"))[0]
            if self._files.type_of(os.path.normpath(path)) != "file":
                at = setting_at(self._db, settings.written, "prepend")
                fault = at.diagnostic(None, *self._planner.no_such_kernel(name))
                fault = dataclasses.replace(fault, code="input")
                return FailedSource(source.file, source.params, (fault,))
        return source

    def _unit(self, planned: Planned, source: Source) -> Unit:
        name, file, settings, config, named_at, _ = planned
        variants = self._listed.get(name, [])
        entries = tuple(sorted({variant.entry for variant in variants}))
        constants = _constants(settings.constant_sets or (), variants)
        # Each file that a pattern matches is a kernel of its own.
        is_group = config and not (config.source != file and names_several(config.source or ""))
        group = config.name if config and is_group else None
        fit = (config and config.fit) or self._project.config.fit
        return Unit(
            name,
            "variant" if named_at and not planned.generated else "file",
            source,
            self._devices(planned),
            group=group,
            entries=entries or settings.entries,
            constants=ByValue(constants) if constants else NO_CONSTANTS,
            requires=config.requires if config else None,
            registry=self._registry.file if self._registry else None,
            variants=tuple(variants),
            fallbacks=(group or source.file) if fit == "any" else None,
            written=settings.written,
            grids=config.grids if config else (),
            stages=settings.stages,
        )

    def _devices(self, planned: Planned) -> tuple[Device, ...]:
        profiles, targets = self._project.profiles, planned.settings.targets
        if targets is None:
            return self._project.chosen
        for name in targets:
            if name not in profiles:
                at = setting_at(self._db, planned.settings.written, "targets")
                problem = f"names '{name}', which is no profile"
                self._report(at.diagnostic(None, problem, suggest(name, profiles)))
        return tuple(profiles[name] for name in dict.fromkeys(targets) if name in profiles)

    def _missing_templates(self, kernels: list[Planned]) -> set[KernelConfig]:
        missing, templates = set(), Suggester(self._files.walk(self._project.templates))
        for config in dict.fromkeys(planned.config for planned in kernels):
            if not (config and config.template):
                continue
            path = join(self._project.templates, config.template)
            if self._files.type_of(path) != "file":
                problem = f"names {self._files.display(path)}, which does not exist"
                fault = config.table.diagnostic(
                    "template", problem, templates.hint(config.template)
                )
                self._report(dataclasses.replace(fault, code="input"))
                missing.add(config)
        return missing

    def _match_registry(self, registry: Registry) -> list[str]:
        kernels = self._planner.kernels
        for variant in registry.variants:
            name, at = kernel_name(variant.wgsl), (*variant.path, "wgsl")
            if name in kernels:
                self._listed.setdefault(name, []).append(variant)
            elif fault := path_fault(name):
                self._report(
                    registry.diagnostic("error", "config", at, f"is '{name}', which {fault}")
                )
            elif not is_ignored(self._project, name):
                problem, hint = self._planner.no_such_kernel(name)
                missing = registry.diagnostic("error", "input", at, problem, hint)
                self._report(dataclasses.replace(missing, variant=variant.id, kernel=name))
        if not registry.variants and not self._planner.packages:
            raise ConfigError("nothing to build: the registry has no variants", file=registry.file)
        left_out: dict[KernelConfig, list[str]] = {}
        for name, planned in kernels.items():
            if planned.config and planned.named_at and name not in self._listed:
                left_out.setdefault(planned.config, []).append(name)
        for config, left in left_out.items():
            problem = f"has {plural(len(left), 'variant')} that the registry does not name"
            note = config.table.diagnostic(None, f"{problem}, left out: {', '.join(left[:3])}")
            self._report(dataclasses.replace(note, severity="note", code="unlisted"))
        return [name for name in kernels if name in self._listed]

    def _refuse_name(self, planned: Planned, message: str) -> None:
        if planned.named_at:
            self._report(planned.named_at.diagnostic("output", f"clashes: {message}"))
        else:
            file = self._planner.shown(planned.file)
            self._report(Diagnostic("error", "input", message, file, hint="rename the file"))

    def _note_windows_names(self, kernels: Iterable[Planned]) -> None:
        """Reports names that Windows refuses.

        Elsewhere that is a note, so that a project that never meets Windows passes `--strict`.
        """
        noted: set[Cursor] = set()
        for name, _, _, _, at, _ in kernels:
            if at and at not in noted and (refused := _REFUSED_BY_WINDOWS.search(name)):
                noted.add(at)
                problem = f"gives the file '{name}', which Windows refuses for its '{refused[0]}'"
                hint = "choose another 'output', or make the matrix value a table with a 'name'"
                note = dataclasses.replace(at.diagnostic(None, problem, hint), code="file-name")
                severity: Severity = "warning" if os.name == "nt" else "note"
                self._report(dataclasses.replace(note, severity=severity))

    def _nothing_to_build(self) -> NothingToBuild:
        folder = self._files.display(self._project.kernels)
        if self._planner.fragments:
            cause = "has no file with an entry point"
        else:
            exists = self._files.type_of(self._project.kernels) == "folder"
            cause = "has no .wgsl file" if exists else "does not exist"
            if exists and self._project.config.left_out:
                cause += " that is not under 'ignore' or 'unchecked'"
        return NothingToBuild(
            f"nothing to build: the folder '{folder}' {cause}, and no template is configured",
            hint="add a kernel there, name another folder with --kernels, or run 'wgslbuild init'",
        )


def _name_faults(names: list[str]) -> dict[str, str]:
    """Returns errors for output names that could not exist together on every file system."""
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


def _constants(
    sets: tuple[ConstantSet, ...], variants: list[RegistryVariant]
) -> dict[str, list[Constants]]:
    def configured(entry: str | None) -> list[Constants]:
        return [constants for tied, constants in sets if tied in (None, entry)]

    if variants:
        return {
            entry: _merge_sets(
                [v.constants for v in variants if v.entry == entry], configured(entry)
            )
            for entry in sorted({variant.entry for variant in variants})
        }
    return {entry or EVERY_ENTRY: configured(entry) for entry, _ in sets}


def _merge_sets(from_registry: list[Constants], from_config: list[Constants]) -> list[Constants]:
    """A variant with no constants uses the defaults, unless the config says what its host sets."""
    sets: list[Constants] = []
    for constants in [*(own for own in from_registry if own or not from_config), *from_config]:
        if constants not in sets:
            sets.append(constants)
    return [] if sets == [{}] else sets
