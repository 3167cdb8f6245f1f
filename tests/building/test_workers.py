"""Workers prepare a large build's results, and change nothing but its speed."""

import shutil
import sys
from contextlib import nullcontext

import pytest

from support.hub_packages import write_package
from support.workspace import kernel
from wgslbuild.base import fork
from wgslbuild.base.diagnostics import TransientError
from wgslbuild.building.workspace import spreading
from wgslbuild.inputs.db import query, workers

VARIANTS = 24


@pytest.fixture(
    params=[False, True][: 1 + (sys.platform == "linux")], ids=["new", "forked"].__getitem__
)
def project(workspace, monkeypatch, request):
    monkeypatch.setattr(workers, "_JOBS_SENT_AHEAD", 1)
    monkeypatch.setattr(spreading, "_STARTING_SECONDS", 0)
    monkeypatch.setattr(spreading, "_WORTH_SECONDS", 0)
    monkeypatch.setattr(fork, "_is_allowed", request.param)
    workspace.write("templates/t.jinja", kernel("{{ n }}.0"))
    config = f'[kernel.t]\ntemplate = "t.jinja"\nmatrix.n = {list(range(VARIANTS))}'
    workspace.write("wgslbuild.toml", config)
    for name in ("One", "Two"):
        write_package(workspace.root / "kernels" / name, name=name)
    return workspace


@pytest.fixture
def run_here(monkeypatch):
    """The steps of the queries that this process runs itself."""
    steps, execute = [], query.Database._execute

    def noting(db, key):
        steps.append(key[0].step)
        return execute(db, key)

    monkeypatch.setattr(query.Database, "_execute", noting)
    return steps


def test_workers_do_the_work_and_it_is_counted(project, run_here):
    with project.open(jobs=3, explain=True) as opened:
        report = opened.build().report
    assert (report.ok, report.counts["rendered"]) == (True, VARIANTS + 2)
    assert (run_here.count("render"), run_here.count("plan")) == (0, 0)
    assert [row["step"] for row in report.details["explain"]].count("render") == VARIANTS + 2
    assert project.outputs() == project.clean_outputs("-j", "1")


def test_a_fork_looks_for_unchecked_shaders_meanwhile(project, monkeypatch):
    from wgslbuild.language.dialects import sightings

    project.write("kernels/a.wgsl", kernel())
    project.write("app.js", f"const code = `{kernel()}`;")
    read_here, shaders_in = [], sightings.shaders_in
    monkeypatch.setattr(
        sightings, "shaders_in", lambda file, text: read_here.append(file) or shaders_in(file, text)
    )
    with project.open(jobs=2) as opened:
        assert opened.build().report.counts["unchecked"] == 1
    assert ("app.js" in read_here) != fork.is_allowed()


def test_no_fork_looks_in_a_folder_with_no_kernels_or_before_a_generator(workspace, monkeypatch):
    forks = []
    monkeypatch.setattr(fork, "_is_allowed", True)
    monkeypatch.setattr(workers, "alongside", lambda *_: forks.append(1) or nullcontext())

    def forked():
        forks.clear()
        shutil.rmtree(workspace.root / ".wgslbuild", ignore_errors=True)
        with workspace.open(jobs=2) as opened:
            assert opened.build().project
        return bool(forks)

    workspace.write("kernels/add.cu", "")
    assert not forked()
    workspace.write("kernels/a.wgsl", kernel())
    assert forked()
    generator = 'command = ["python3", "-V", "{out}"]\ninputs = ["kernels/*.cu"]'
    workspace.write("wgslbuild.toml", f"[generator.g]\n{generator}")
    assert not forked()


def test_on_two_cores_a_worker_plans_half_of_the_packages(project, run_here):
    with project.open(jobs=2) as opened:
        assert opened.build().report.counts["packages"] == 2
    assert run_here.count("plan") == 1
    assert project.outputs() == project.clean_outputs("-j", "1")


def test_workers_results_are_stored_when_the_cache_is_not_new(project):
    project.build()
    project.write("templates/t.jinja", "{# the same WGSL #}" + kernel("{{ n }}.0"))
    for rendered in (VARIANTS, 0):
        with project.open(jobs=3) as opened:
            assert opened.build().report.counts["rendered"] == rendered


def test_what_two_workers_both_render_is_counted_once(project):
    tables = (
        f'[kernel.k{number}]\ntemplate = "t.jinja"\nparams.n = {min(number, 8)}\n'
        for number in range(VARIANTS)
    )
    project.write("wgslbuild.toml", "".join(tables))
    with project.open(jobs=3) as opened:
        assert opened.build().report.counts["rendered"] == 9 + 2


def test_a_fault_that_a_worker_meets_is_reported_once(project):
    project.write("templates/t.jinja", kernel("{{ 1 // (n - 20) }}.0"))
    project.write("kernels/Two/manifest.json", "{")
    with project.open(jobs=3) as opened:
        faults = [(d.file, d.count) for d in opened.build().report.diagnostics]
    assert faults == [("kernels/Two/manifest.json", 1), ("templates/t.jinja", 1)]


def test_a_worker_that_dies_costs_only_time(project, monkeypatch):
    class Killed(workers.Child):
        def __init__(self, module):
            super().__init__(module)
            self.kill()

    monkeypatch.setattr(workers, "Child", Killed)
    with project.open(jobs=3) as opened:
        assert opened.build().report.counts["rendered"] == VARIANTS + 2
    assert project.outputs() == project.clean_outputs()


def run_out_of_time(db, marker):
    marker.touch()
    raise TransientError("over the limit")


def test_a_worker_that_runs_out_of_time_tries_no_more_jobs(tmp_path):
    jobs = [tmp_path / str(number) for number in range(10)]
    db = query.Database(str(tmp_path))
    assert list(workers.prepared(db, run_out_of_time, jobs, 2, kept=0)) == jobs
    assert sorted(tmp_path.iterdir()) == jobs[:2]


def test_the_command_gives_the_same_with_workers_and_without(workspace):
    for number in range(60):
        workspace.write(f"kernels/k{number}.wgsl", kernel(f"{number % 50}.0", size=5 * number + 1))
    spread = workspace.build("-j", "4")
    outputs = workspace.outputs()
    assert spread.diagnostics and spread.counts["validated"] == 60
    assert workspace.build("-j", "1", "--cache", "other").diagnostics == spread.diagnostics
    assert outputs == workspace.outputs()
