"""Saving a whole build with its trace, and answering a later build from that."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.report import Report
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.replay import StoredTrace
from wgslbuild.inputs.db.trace import OUTPUT, SEARCH, TRANSIENT
from wgslbuild.inputs.project.options import Options

if TYPE_CHECKING:
    from wgslbuild.building.workspace.build import Build
    from wgslbuild.inputs.db.query import Database


class SavedBuild(NamedTuple):
    trace: StoredTrace
    report: Report
    """What the same build reports when it has nothing to do."""


def save(options: Options, build: "Build", db: "Database", is_first: bool) -> SavedBuild | None:
    """Stores the build, or returns `None` if its result may not repeat, as after a crash."""
    trace, project = db.files.trace, build.project
    # `-v` looks for unchecked shaders in more files than a no-op does.
    if project is None or trace.seen[TRANSIENT] or options.verbose:
        return None
    # New outputs change their folders, which would leave the no-op a search to do.
    if trace.has_changed(SEARCH):
        return None
    stored = StoredTrace.create(project.cache, _key(options), trace)
    report = _as_repeated(build.report)
    # The copy of the outputs is for the next fresh checkout. It is large, so a build after a small
    # edit makes none.
    is_fresh = is_first or 2 * build.report.counts["written"] > len(build.products.out)
    if trace.seen[OUTPUT] and is_fresh:
        digests, tables, out, files, kernels = build.products.outputs(project, db.files)
        names = digests, list(tables), out, list(files), kernels
        stored.attach("outputs", names, [*tables.values(), *files.values()])
    stored.attach("report", report.to_json())
    stored.save()
    db.store.cache.trim_records()
    return SavedBuild(stored, report)


def load(options: Options, cache: str, disk: Disk, root: str) -> StoredTrace | None:
    return StoredTrace.load(cache, _key(options), disk, root)


def restore(options: Options, stored: StoredTrace) -> tuple[Report, SavedBuild] | None:
    """Repeats a stored build.

    It returns `None` if anything differs or goes wrong, and the caller then runs a full build.
    """
    if not (stored.holds() and (reported := stored.attached("report")[0])):
        return None
    report, written = Report.from_json(reported, options.strict), 0
    if stored.trace.has_changed(OUTPUT):
        from wgslbuild.building.outputs.writer import Outputs, write_outputs
        from wgslbuild.inputs.db.files import Files

        names, blobs = stored.attached("outputs")
        if names is None:
            return None
        digests, tables, out, others, kernels = names
        contents = iter(blobs)
        tables, others = ({name: next(contents) for name in each} for each in (tables, others))
        outputs = Outputs(digests, tables, out, others, kernels)
        files = Files(stored.trace.root, stored.trace.disk)
        files.trace, files.known_outputs = stored.trace, stored.trace.seen[OUTPUT]
        try:
            written = write_outputs(outputs, stored.cache, files)
        except WgslbuildError:
            return None
        stored.trace.refreshed = True
    if stored.trace.refreshed:
        stored.save()
    counts = report.counts | {"written": written}
    return dataclasses.replace(report, counts=counts), SavedBuild(stored, report)


def _key(options: Options) -> str:
    return repr(dataclasses.replace(options, project="."))


def _as_repeated(report: Report) -> Report:
    return dataclasses.replace(
        report,
        counts=report.counts | {"rendered": 0, "validated": 0, "written": 0},
        engines=[
            {key: value for key, value in engine.items() if key != "log"}
            | ({"status": "cached"} if engine["status"] == "ran" else {})
            for engine in report.engines
        ],
        details={name: [] for name in report.details},
    )
