"""Spreading the work of a large build over the machine's cores."""

import functools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from wgslbuild.base import fork
from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.building.checks.checker import batches
from wgslbuild.building.engines.engine import usable_cores
from wgslbuild.building.units.scan import scan_kernels
from wgslbuild.building.units.unchecked import look_ahead
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace.preparing import prepare_units
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.project import Project

if TYPE_CHECKING:
    from wgslbuild.building.workspace import Workspace

_LEAST_UNITS_PER_JOB = 4
_MOST_UNITS_PER_JOB = 128
_JOBS_PER_BUILD = 80
# Loading a worker's results takes a twelfth of the time to make them, so more would only wait.
_MOST_WORKERS = 12
# The least work that is worth one more worker, since each takes the main process time to start.
_SECONDS_PER_WORKER = 0.04
# A new interpreter's. A fork has already imported and read all that it needs.
_STARTING_SECONDS = 0.12
# How much work must be left for workers to gain, besides twice the time that they take to start.
_WORTH_SECONDS = 0.05
# A single spare core is shared with the engines, so only a very large build gains from a worker.
_WORTH_SECONDS_ON_ONE_CORE = 3
_SAMPLES_ON_ONE_CORE = 8
_LEAST_SECONDS_PER_NEW_UNIT = 0.001


def spare_cores(db: Database, options: Options) -> int:
    """Counts the cores for workers.

    There are none if workers could not see our inputs, or could not send their results back.
    """
    if type(db.files.disk) is not Disk or db.store.cache.folder is None:
        return 0
    return (options.jobs or usable_cores()) - 1


def looking_ahead(workspace: "Workspace") -> AbstractContextManager[None]:
    """In a first build, a fork looks for unchecked shaders before the engines have work."""
    db, project, options = workspace.db, workspace.project, workspace.options
    if not (db.store.cache.is_new and fork.is_allowed() and spare_cores(db, options)):
        return nullcontext()
    # A generator may write shaders. And the search writes to the cache, which a command in the
    # wrong folder must not leave behind.
    if project.config.generators or not _has_kernel_files(db, project):
        return nullcontext()
    from wgslbuild.inputs.db.workers import alongside

    return alongside(db, functools.partial(look_ahead, db, project, options))


def _has_kernel_files(db: Database, project: Project) -> bool:
    try:
        return bool(scan_kernels(project, db.files).files)
    except WgslbuildError:  # listing the units reports it
        return False


def unit_batches(workspace: "Workspace", units: Sequence[Unit]) -> Iterable[Sequence[Unit]]:
    """The units in batches, which workers prepare if there are cores and enough work for them."""
    db, options = workspace.db, workspace.options
    spare = spare_cores(db, options)
    size = min(max(len(units) // _JOBS_PER_BUILD, _LEAST_UNITS_PER_JOB), _MOST_UNITS_PER_JOB)
    # Each batch ends with a wait for the remote cache.
    jobs = list(batches(units, _MOST_UNITS_PER_JOB if options.remote_cache else size))
    return _spread(workspace, jobs, spare) if jobs and spare else jobs


def _spread(
    workspace: "Workspace", jobs: list[Sequence[Unit]], spare: int
) -> Iterator[Sequence[Unit]]:
    """As soon as it is clear that much work is left, workers take the remaining jobs."""
    db = workspace.db
    starting = 0 if fork.is_allowed() else _STARTING_SECONDS
    worth = _WORTH_SECONDS if spare > 1 else _WORTH_SECONDS_ON_ONE_CORE
    is_cold = db.store.cache.is_new
    seconds = least = _LEAST_SECONDS_PER_NEW_UNIT * len(jobs[0]) if is_cold else 0.0
    samples = 1 if spare > 1 else _SAMPLES_ON_ONE_CORE
    in_a_row: list[float] = []
    """The times of the latest batches, while those were mostly new."""
    for done, job in enumerate(jobs):
        if (left := seconds * (len(jobs) - done)) > worth + 2 * starting:
            from wgslbuild.inputs.db.workers import prepared

            workers = min(spare, _MOST_WORKERS, math.ceil(left / _SECONDS_PER_WORKER))
            kept = round(starting / seconds)
            expected = sum(map(len, jobs)) if is_cold else 0
            start_engines = functools.partial(workspace.checker.expect, expected)
            yield from prepared(db, prepare_units, jobs[done:], workers, kept, start_engines)
            return
        began, made = time.thread_time(), len(db.bundle.new)
        yield job
        # The first batch also pays for imports, so it says little about the others.
        if done > 0 and len(db.bundle.new) - made >= len(job) / 2:
            in_a_row.append(time.thread_time() - began)
        else:
            in_a_row.clear()
        # One slow batch says little too, and on two cores a needless worker is a loss.
        seconds = sum(in_a_row) / len(in_a_row) if len(in_a_row) >= samples else least
