"""A package's units: one for each distinct shader that its cases select."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.base.spans import SourceMap
from wgslbuild.building.units.sources import FailedSource
from wgslbuild.building.units.unit import Expanded, Unit, fit_as_warning
from wgslbuild.inputs.db.query import ByValue, Database, query
from wgslbuild.inputs.project.project import Project
from wgslbuild.packages.folder import MANIFEST, PackageFolder
from wgslbuild.packages.planned import PlannedShader, plan_package, shader_source_map
from wgslbuild.packages.targets import Targets, targets_of
from wgslbuild.packages.uses import ENTRY, CaseName, ShaderUse


class PackageUnits(NamedTuple):
    units: list[Unit]
    diagnostics: list[Diagnostic]
    summary: dict[str, Any]
    """Empty if the manifest could not be read."""


class PassSource(NamedTuple):
    """Planning is what finds a package's shaders, so this source already has its text."""

    folder: PackageFolder
    targets: Targets
    file: str
    text: str
    use: ShaderUse[CaseName]

    @property
    def params(self) -> Mapping[str, Any]:
        return {"case": self.use.case.name, "profile": self.use.target}

    def expand(self, db: Database, about: str) -> Expanded:
        return Expanded(self.text, {})

    def source_map(self, db: Database) -> SourceMap:
        return shader_source_map(db, self.folder, self.targets, self.text, ByValue(self.use))


@query
def package_units(db: Database, project: Project, folder: PackageFolder) -> PackageUnits:
    return units_for_targets(db, folder, targets_of(db, project), bool(project.chosen))


def units_for_targets(
    db: Database, folder: PackageFolder, targets: Targets, must_fit: bool
) -> PackageUnits:
    try:
        name, shaders, broken, diagnostics, summary = plan_package(db, folder, targets)
    except InputError as error:
        label = db.files.display(folder.path)
        failed = Unit(label, "pass", FailedSource(folder.label(MANIFEST), {}), (), label)
        faults = [replace(fault, kernel=label) for fault in error.diagnostics]
        return PackageUnits([failed], faults, {})

    def unit_of(shader: PlannedShader) -> Unit:
        first, text_hash = shader.uses[0], content_hash(shader.text.encode())
        # A shader has to fit only the devices that it was planned for.
        profiles = (targets.value[use.target].profile for use in shader.uses)
        return Unit(
            f"{name}/{first.variant}/{first.pass_id}@{text_hash[:7]}",
            "pass",
            PassSource(folder, targets, shader.file, shader.text, first),
            tuple({profile.name: profile for profile in profiles}.values()),
            group=name,
            entries=(ENTRY,),
            uses=tuple(shader.uses),
            must_fit=must_fit,
        )

    units = list(map(unit_of, shaders))
    for variant, file in broken.items():
        source = FailedSource(file, {"variant": variant})
        units.append(Unit(f"{name}/{variant}", "pass", source, (), name))
    return PackageUnits(units, diagnostics if must_fit else fit_as_warning(diagnostics), summary)
