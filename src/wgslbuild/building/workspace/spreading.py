"""Spreading the work of a large build over the machine's cores."""

import time
from collections.abc import Iterator, Sequence

from wgslbuild.building.checks import CHECKS
from wgslbuild.building.checks.checker import batches
from wgslbuild.building.engines.engine import usable_cores
from wgslbuild.building.outputs.entries import entries_of
from wgslbuild.building.units.shader import expand, shader_of
from wgslbuild.building.units.unit import Unit
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.options import Options

_LEAST_UNITS_PER_JOB = 16
_MOST_UNITS_PER_JOB = 128
_JOBS_PER_BUILD = 80
_STARTING_SECONDS = 0.12
# Loading a worker's results takes about a fifth of the time to make them, so more would only wait.
_MOST_WORKERS = 6
# How much work must be left for workers to gain. On two cores the engines keep one busy already.
_WORTH_SECONDS = 0.25
_WORTH_SECONDS_ON_TWO_CORES = 3.0


def spare_cores(db: Database, options: Options) -> int:
    """Zero if workers could not see our inputs, or could not send their results back."""
    if type(db.files.disk) is not Disk or db.store.cache.folder is None:
        return 0
    return (options.jobs or usable_cores()) - 1


def unit_batches(db: Database, options: Options, units: Sequence[Unit]) -> Iterator[Sequence[Unit]]:
    """If the caller's work on one batch shows that much is left, workers prepare the rest."""
    spare = spare_cores(db, options)
    size = min(max(len(units) // _JOBS_PER_BUILD, _LEAST_UNITS_PER_JOB), _MOST_UNITS_PER_JOB)
    # Each batch ends with a wait for the remote cache.
    jobs = list(batches(units, _MOST_UNITS_PER_JOB if options.remote_cache else size))
    worth = _WORTH_SECONDS if spare > 1 else _WORTH_SECONDS_ON_TWO_CORES
    for done, job in enumerate(jobs, 1):
        began, runs = time.thread_time(), db.store.runs.total()
        yield job
        seconds = time.thread_time() - began
        was_new = db.store.runs.total() - runs >= len(job) / 2
        # The first batch also pays for imports, so it says little about the others.
        if spare and was_new and done > 1 and seconds * (len(jobs) - done) > worth:
            from wgslbuild.inputs.db.workers import prepared

            workers = min(max(spare, 2), _MOST_WORKERS)
            kept = round(_STARTING_SECONDS / seconds)  # while the workers start
            yield from prepared(db, prepare_units, jobs[done:], workers, kept)
            return


def prepare_units(db: Database, units: Sequence[Unit]) -> None:
    """Ask every stored query that a build will ask about these units."""
    shaders = [shader_of(db, unit) for unit in units if expand(db, unit).text is not None]
    for shader in shaders:
        for check in CHECKS:
            list(check(shader))
    entries_of(db, (shader for shader in shaders if shader.unit.is_output))
