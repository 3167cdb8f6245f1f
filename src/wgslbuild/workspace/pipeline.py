"""One build, stage by stage, up to the outputs in memory."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.outputs.entries import Entry, collect_entries, shared_ref_ids
from wgslbuild.outputs.tables import LOCK, digest_files, index_files
from wgslbuild.outputs.writer import Outputs
from wgslbuild.project.project import Project, load_registry
from wgslbuild.project.registry import Registry
from wgslbuild.units.collect import collect_sources
from wgslbuild.workspace.context import Context
from wgslbuild.workspace.host import build_host_side
from wgslbuild.workspace.kernel_checks import (
    Checked,
    check_entry_points,
    check_module,
    check_together,
)

if TYPE_CHECKING:
    from wgslbuild.workspace.packages import PackageBuild


@dataclass
class Products:
    """All that a build made, faulty kernels included."""

    registry: Registry | None = None
    kernels: list[Checked] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    """By key, in table order."""
    out: dict[str, bytes] = field(default_factory=dict)
    digests: dict[str, bytes] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Before accepted findings are set aside and those that variants share are merged."""
    counts: dict[str, int] = field(default_factory=dict)
    shaders: list[Checked] = field(default_factory=list)
    """Those that the packages' cases select."""

    def outputs(self, project: Project) -> Outputs:
        return Outputs(project.digests, self.digests, project.out, self.out)


def run_pipeline(context: Context) -> Products:
    project, files, steps = context.project, context.files, context.steps
    registry = load_registry(project, files, steps)
    sources = collect_sources(project, registry, files, steps)
    modules = context.checker.submit(sources.kernels)
    packages = _start_packages(context, sources.packages) if sources.packages else None

    # The engines are at work in their own processes. All that needs no verdict is done meanwhile.
    entries = collect_entries(modules, steps)
    described = {key: entry.manifest for key, entry in entries.items()}
    texts = {module.kernel.name: module.kernel.text for module in modules}
    out, about_host = build_host_side(context, registry, described, texts)
    index = index_files(entries.values())
    out |= {f"wgsl/{module.kernel.name}": module.kernel.text.encode() for module in modules}
    digests = digest_files(entries.values())
    together = [*check_together(context, modules, registry), *shared_ref_ids(entries, modules)]

    steps.sheet.close()
    steps.cache.write_pending()

    kernels = [check_module(context, module) for module in modules]
    for checked in kernels:
        checked.diagnostics.extend(check_entry_points(checked, registry))
    # What follows from a kernel that is missing or does not compile would only be noise.
    broken = {each.module.kernel.name for each in kernels if not each.compiles}
    broken |= {each.kernel for each in sources.diagnostics if each.kernel}
    diagnostics = [
        *sources.diagnostics,
        *(found for checked in kernels for found in checked.diagnostics),
        *(found for found in (*together, *about_host) if found.kernel not in broken),
    ]
    counts = {"entries": len(entries), "kernels": len(kernels)}
    if packages:
        diagnostics += packages.finish()
        out |= packages.out
        digests[LOCK] += packages.lock_sections()
        counts |= packages.counts
    out |= index  # the manifest is written last, once all that it names is there
    shaders = packages.shaders if packages else []
    return Products(registry, kernels, entries, out, digests, diagnostics, counts, shaders)


def _start_packages(context: Context, folders: list[str]) -> "PackageBuild":
    """Imported here, so that a project with no packages does not pay for it."""
    from wgslbuild.workspace.packages import PackageBuild

    return PackageBuild(context, folders)
