"""What a build made, and putting its output files together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.outputs.entries import Entry
from wgslbuild.building.outputs.tables import digest_files, index_files, runtime_groups
from wgslbuild.building.outputs.writer import Outputs
from wgslbuild.building.runtimes.generate import FileGroup
from wgslbuild.building.runtimes.rendering import fixed_files
from wgslbuild.building.runtimes.routes import route_files
from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.project.output_names import LOCK
from wgslbuild.inputs.project.project import Project
from wgslbuild.inputs.project.registry import Registry

if TYPE_CHECKING:
    from wgslbuild.building.routing.rules import RulesFile


@dataclass
class Products:
    """All that a build made, faulty units included."""

    registry: Registry | None = None
    checked: list[Checked] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    """By key, in table order."""
    out: dict[str, bytes] = field(default_factory=dict)
    digests: dict[str, bytes] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Before accepted findings are set aside and those that variants share are merged."""
    counts: dict[str, int] = field(default_factory=dict)
    rules: "tuple[RulesFile, ...]" = ()

    def outputs(self, project: Project, files: Files) -> Outputs:
        digests, out, kernels = map(files.display, (project.digests, project.out, project.kernels))
        return Outputs(digests, self.digests, out, self.out, kernels)

    def assemble(
        self,
        db: Database,
        project: Project,
        shaders: Sequence[Shader],
        packages: Sequence[str],
        plans: Mapping[str, bytes],
    ) -> list[Diagnostic]:
        """Make `out` and `digests` from `entries`. Returns the packages' faults."""
        entries, faults = self.entries.values(), []
        self.out, self.digests = {**fixed_files(), **plans}, digest_files(entries)
        sources = {shader.name: shader.text for shader in shaders}
        routes = FileGroup(route_files, self.rules)
        for group in (routes, *runtime_groups(entries, sources, self.registry)):
            self.out |= _join(db, group)
        self.out |= {f"wgsl/{shader.name}": shader.data for shader in shaders}
        if packages:
            from wgslbuild.building.workspace.packages import publish

            published = publish(db, project, packages)
            self.out |= published.out
            self.digests[LOCK] += published.lock_sections
            faults = published.diagnostics
        self.out |= index_files(entries)  # the manifest is written last, after all that it names
        return faults


@query
def _join(db: Database, group: FileGroup) -> dict[str, bytes]:
    return group.files()
