"""One compiler as the build sees it: verdicts from the cache, or else from its processes."""

import os
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.db.steps import Steps, Task
from wgslbuild.db.versions import code_version, package_version
from wgslbuild.engines.machine import machine_fingerprint
from wgslbuild.engines.protocol import Hello, PipelineRequest, Verdict
from wgslbuild.project.options import Options

if TYPE_CHECKING:
    from wgslbuild.engines.pool import Job, Pool


class Kind(NamedTuple):
    package: str
    jobs_per_worker: int


KINDS = {"dawn": Kind("wgpudawn", 16), "naga": Kind("wgpu", 60)}


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Engine:
    """Lives as long as the session, so its processes and unfinished jobs outlast a build."""

    def __init__(self, name: str, required: bool, options: Options, steps: Steps) -> None:
        self.name = name
        self.required = required
        self.on_idle: Callable[[], None] | None = None
        self._kind = KINDS[name]
        self._version = package_version(self._kind.package)
        self._options = options
        self._steps = steps
        self._pool: Pool | None = None
        self._jobs: dict[str, Job] = {}
        self.begin()

    def begin(self) -> None:
        self._asked: set[str] = set()
        self._fresh: set[str] = set()
        self._tally: Counter[str] = Counter()
        self._adapters: set[str] = set()
        self._why_unavailable: str | None = None
        self._machine: str | None = None

    def task(self, subject: str, inputs: dict[str, str]) -> Task:
        """The adapter is no part of the key, so that a machine without one can use the verdict."""
        compiler = f"{self._version} {code_version('engines', 'wgsl', 'checks/module.py')}"
        return Task(f"validate:{self.name}", subject, {**inputs, "compiler": compiler})

    def prepare(self, tasks: list[Task]) -> None:
        """Look the verdicts up, and start processes at once if any are missing."""
        self._steps.prefetch(tasks, shared=True)
        missing = {task.key for task in tasks if self._needs_job(task)}
        if missing and not self._known_unavailable():
            self._started().expect(len(missing))

    def request(
        self, task: Task, text: str, pipelines: Callable[[], list[PipelineRequest]]
    ) -> None:
        self._asked.add(task.key)
        if self._needs_job(task) and not self._why_unavailable:
            from wgslbuild.engines.pool import Job

            # In a watcher, the kernel that was just saved goes before a backlog.
            urgent = self.on_idle is not None
            self._jobs[task.key] = Job(text, pipelines())
            self._started().submit(self._jobs[task.key], urgent)

    def verdict(self, task: Task, entries: int, wait: bool) -> Verdict | None:
        """`None` if the engine is unavailable or still at work, or the task is another shard's."""
        if (job := self._jobs.get(task.key)) and not job.done:
            if not wait:
                self._tally["pending"] += entries
                return None
            self._started().wait(job)
        if job and task.key not in self._fresh:
            self._collect(task, job)
        verdict: Verdict | None = job.verdict if job else self._stored(task)
        if verdict is None:
            self._tally["unchecked"] += entries
            return None
        self._tally["unchecked" if {"unchecked", "crash"} & verdict.keys() else "checked"] += (
            entries
        )
        if not job and (found := self._steps.find(task)) and found.remote:
            self._tally["remote"] += entries
        if "adapter" in verdict:
            self._adapters.add(verdict["adapter"])
        return verdict

    def ran(self, task: Task) -> bool:
        """Whether this build got the task's verdict from a process, and not from a cache."""
        return task.key in self._fresh

    def progress(self) -> list[bool]:
        """Whether each job is done. Any thread may ask."""
        return [job.done for job in list(self._jobs.values())]

    def finish(self) -> dict[str, Any]:
        """End a build, and describe the engine's part in it for the report."""
        unwanted = {key: job for key, job in self._jobs.items() if key not in self._asked}
        if self._pool:
            self._pool.withdraw(set(unwanted.values()))
        for key in (*unwanted, *self._fresh):
            self._jobs.pop(key, None)
        status = {"name": self.name, "status": self._status(), "version": self._version}
        if self._why_unavailable:
            status["reason"] = self._why_unavailable
            self.close()  # the next build may find a driver
        elif self._options.shard and self._tally["unchecked"]:
            status["reason"] = "in other shards"
        if self._adapters:
            status["adapter"] = ", ".join(sorted(self._adapters))
        if self._options.verbose and self._pool and self._pool.log:
            status["log"] = "\n".join(self._pool.log)
        return {**status, "checked": 0, **+self._tally}

    def probe(self) -> tuple[Hello, list[str]]:
        """Start a process now, whatever is known: what it runs on, and what it printed."""
        return self._started().wait_for_hello(), self._started().log

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self._jobs = None, {}

    def _status(self) -> str:
        if self._why_unavailable:
            return "unavailable"
        if self._tally["pending"]:
            return "pending"
        if self._fresh:
            return "ran"
        return "cached" if self._tally["checked"] else "unused"

    def _needs_job(self, task: Task) -> bool:
        shard = self._options.shard
        if shard and int(task.inputs["WGSL"][:8], 16) % shard[1] != shard[0] - 1:
            return False
        return task.key not in self._jobs and self._stored(task) is None

    def _stored(self, task: Task) -> Verdict | None:
        found = self._steps.find(task)
        if found is None and self.name != "dawn":
            found = self._steps.find(self._only_here(task))
        return found.value if found else None

    def _only_here(self, task: Task) -> Task:
        """For "not checked", which holds for this machine's adapter and must not be shared."""
        return Task(task.step, task.subject, {**task.inputs, "machine": self._here()})

    def _collect(self, task: Task, job: "Job") -> None:
        if job.verdict is None:
            hello = self._started().wait_for_hello()
            self._why_unavailable = hello.get("unavailable")
            if self._why_unavailable == "no adapter":
                self._steps.keep(self._availability(), hello)
            else:
                self._steps.repeatable = False
            return
        self._fresh.add(task.key)
        if "crash" in job.verdict:
            self._steps.repeatable = False
        elif "unchecked" in job.verdict:
            self._steps.record(self._only_here(task), job.verdict)
        else:
            self._steps.record(task, job.verdict, shared=True)

    def _known_unavailable(self) -> bool:
        """An engine that was asked for by name always gets another try."""
        if self._version is None:
            self._why_unavailable = f"the package {self._kind.package} is not installed"
        elif not self.required and (known := self._steps.find(self._availability())):
            self._why_unavailable = known.value.get("unavailable")
        return self._why_unavailable is not None

    def _availability(self) -> Task:
        return Task(
            "probe", self.name, {"engine": f"{self.name} {self._version}", "machine": self._here()}
        )

    def _here(self) -> str:
        if self._machine is None:
            self._machine = content_hash(machine_fingerprint().encode())
        return self._machine

    def _started(self) -> "Pool":
        if self._pool is None:
            from wgslbuild.engines.pool import Pool

            self._pool = Pool(
                f"wgslbuild.engines.{self.name}",
                self._options.jobs or usable_cores(),
                self._kind.jobs_per_worker,
                self._options.timeout,
            )
        self._pool.on_idle = self.on_idle
        return self._pool
