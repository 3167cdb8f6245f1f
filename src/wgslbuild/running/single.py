"""`wgslbuild run`: one entry of one kernel, once, on the buffers of a case file."""

import contextlib
import os

from wgslbuild.base.diagnostics import InputError, UnavailableError, suggest
from wgslbuild.building.checks.accepted import SIMULATOR
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.units.shader import expand, shader_of
from wgslbuild.building.units.sources import FileSource, IncludeFolder, is_plain
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace import Workspace
from wgslbuild.building.workspace.named import one_unit
from wgslbuild.inputs.db.query import Database
from wgslbuild.language.wgsl.entry_points import find_entry_points
from wgslbuild.running.case_file import RunCase, read_case
from wgslbuild.running.gpu import Gpu
from wgslbuild.running.protocol import Skip
from wgslbuild.running.results import Run
from wgslbuild.running.simulation import Simulator


def run_case(workspace: Workspace, file: str, case_file: str, engine: str) -> Run:
    """Both files are named from the working folder. Raises if either is at fault."""
    project, options = workspace.begin(), workspace.options
    case = read_case(workspace.db.files.text(os.path.abspath(case_file)), case_file)
    unit = _named_from_project(workspace.db, one_unit(workspace.db, project, file))
    unit = _with_entry(workspace, unit, case)
    profile = project.chosen[0] if options.profiles else None
    names = [name for name in KINDS if engine in (name, "auto", "all")]
    gpus = [Gpu(name, profile, options.timeout) for name in names]
    simulator = Simulator(workspace, profile)
    run = Run(counts={"entries": 1})
    with contextlib.ExitStack() as stack:
        stack.callback(simulator.close)
        started = simulator.start_checking([unit])
        for gpu in gpus:
            stack.callback(gpu.close)
            gpu.start()
        # numpy and the simulator load while the other processes start.
        from wgslbuild.running.case_run import CaseRun

        (shader,) = simulator.valid_shaders(started)
        run.counts["validated"] = 1
        try:
            case_run = CaseRun(case, shader, run)
            case_run.on_adapters(gpus, engine)
            if engine not in KINDS:
                case_run.on_simulator(simulator, strict=engine == SIMULATOR)
        except Skip as reason:
            run.diagnostics += UnavailableError(f"skipped: {reason}", file=unit.file).diagnostics
            run.counts["skipped"] = 1
    return run


def _named_from_project(db: Database, unit: Unit) -> Unit:
    """So that an accepted finding names its file in one way, wherever the command is run."""
    source = unit.source
    if not isinstance(source, FileSource):
        return unit
    folder, name = db.files.path(source.folder.path), source.template
    if is_plain(source):
        folder, name = os.path.split(os.path.normpath(os.path.join(folder, name)))
    return unit._replace(source=source._replace(folder=IncludeFolder.of(db, folder), template=name))


def _with_entry(workspace: Workspace, unit: Unit, case: RunCase) -> Unit:
    text, _, faults = expand(workspace.db, unit)
    if text is None:
        raise InputError.of(faults) if faults else InputError("it has a fault", file=unit.file)
    names = [entry.name for entry in find_entry_points(text) if entry.stage == "compute"]
    entry = case.entry or (names[0] if len(names) == 1 else "main")
    if not names:
        raise InputError("it has no compute entry point", file=unit.file)
    if entry not in names:
        problem = f"is '{entry}', which is not in" if case.entry else "must name an entry of"
        fault = case.at.diagnostic("entry", f"{problem} {unit.name}", suggest(entry, names))
        raise InputError.of([fault])
    if case.constants and (facts := shader_of(workspace.db, unit).facts):
        known = [override["name"] for override in facts["overrides"]]
        ids = {str(override.get("id")) for override in facts["overrides"]}
        if unknown := [name for name in case.constants if name not in known and name not in ids]:
            at, problem = case.at["constants"], f"is no override of {unit.name}"
            raise InputError.of(at.diagnostic(n, problem, suggest(n, known)) for n in unknown)
    return unit.only(entry, case.constants)
