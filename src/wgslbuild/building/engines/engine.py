"""One compiler as the build sees it: verdicts from the cache, or else from its processes."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.building.engines.protocol import Hello, PipelineRequest, Role, Verdict
from wgslbuild.building.engines.roles import module_of
from wgslbuild.inputs.db.machine import machine_fingerprint
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.db.store import SharedResult, Task
from wgslbuild.inputs.db.tool import code_hash, package_version
from wgslbuild.inputs.db.trace import MACHINE
from wgslbuild.inputs.project.options import Options

if TYPE_CHECKING:
    from wgslbuild.building.engines.pool import CompileJob, Pool


class Kind(NamedTuple):
    package: str
    code: tuple[str, ...]
    """Those of our files that run in its process, and so can change a verdict."""
    jobs_per_worker: int
    needs_adapter: bool


_SHARED_CODE = ("base/channel.py", "building/engines/worker.py")
_NAGA_CODE = (
    *(f"building/engines/{name}.py" for name in ("naga", "naga_reports", "folding", "wgpu_native")),
    "language/wgsl/lexer.py",
)
KINDS = {
    "dawn": Kind("wgpudawn", (*_SHARED_CODE, "building/engines/dawn.py"), 48, needs_adapter=False),
    "naga": Kind("wgpu", (*_SHARED_CODE, *_NAGA_CODE), 60, needs_adapter=True),
}


class CompileRequest(NamedTuple):
    """All that is sent to an engine, and the task that its verdict is stored under."""

    subject: str
    text: str
    pipelines: list[PipelineRequest]
    task: Task


def make_request(
    engine: str,
    role: Role,
    subject: str,
    text: str,
    text_hash: str,
    pipelines: list[PipelineRequest],
) -> CompileRequest:
    """The key leaves out the adapter, so that a machine with none can reuse the verdict."""
    kind = KINDS[engine]
    compiler = f"{package_version(kind.package)} {code_hash(*kind.code)}"
    parts = {"WGSL": text_hash, "pipelines": repr(pipelines), "compiler": compiler, "role": role}
    return CompileRequest(subject, text, pipelines, Task(f"validate:{engine}", parts))


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Engine:
    """Lives as long as the workspace, so its processes and unfinished jobs outlast a build."""

    def __init__(self, name: str, role: Role, options: Options, db: Database) -> None:
        self.name = name
        self.role = role
        self.required = role != "quick"
        self.on_idle: Callable[[], None] | None = None
        self._kind = KINDS[name]
        self._version = package_version(self._kind.package)
        self._options = options
        self._db = db
        self._pool: Pool | None = None
        self._jobs: dict[str, CompileJob] = {}
        self._no_adapter_on: str | None = None
        """The machine's fingerprint when this process last looked for an adapter in vain."""
        self.begin()

    def begin(self) -> None:
        self._asked: set[str] = set()
        self._compiled: dict[str, SharedResult[Verdict]] = {}
        self._tally: Counter[str] = Counter()
        self._adapters: set[str] = set()
        self._why_unavailable: str | None = None
        self._machine: str | None = None

    def expect(self, jobs: int) -> None:
        """Start processes for this many jobs. They load while the caller prepares those."""
        if not (self._is_unavailable() or self._options.shard or self._options.remote_cache):
            self._started().expect(jobs)

    def submit(self, requests: Sequence[CompileRequest]) -> None:
        """Start compiling the requests that have no stored verdict."""
        self._db.store.fetch_shared(request.task for request in requests)
        for request in requests:
            key = request.task.key
            self._asked.add(key)
            if key in self._jobs or self._stored(request.task) or not self._in_shard(request):
                continue
            if not self._is_unavailable():
                from wgslbuild.building.engines.pool import CompileJob

                self._jobs[key] = CompileJob(request.text, request.pipelines, self.role)
                # In a watcher, the kernel that was just saved goes before a backlog.
                self._started().submit(self._jobs[key], urgent=self.on_idle is not None)

    def verdict(
        self, request: CompileRequest, entries: int, wait: bool
    ) -> SharedResult[Verdict] | None:
        """Returns `None` if the engine is unavailable or busy, or it is another shard's job."""
        key = request.task.key
        if (job := self._jobs.get(key)) and key not in self._compiled:
            if not (job.done or wait):
                self._tally["pending"] += entries
                return None
            self._started().wait(job)
            self._collect(request, job)
        verdict = self._compiled.get(key) if job else self._stored(request.task)
        if verdict is None or "unchecked" in verdict.value or "crash" in verdict.value:
            self._tally["unchecked"] += entries
        else:
            self._tally["checked"] += entries
        if verdict:
            self._tally["remote"] += entries * verdict.remote
            if "adapter" in verdict.value:
                self._adapters.add(verdict.value["adapter"])
            if "unchecked" in verdict.value:
                self._db.files.depend_on(MACHINE)
        return verdict

    def is_done(self, request: CompileRequest) -> bool:
        job = self._jobs.get(request.task.key)
        return job is None or job.done

    def ran(self, request: CompileRequest) -> bool:
        """Whether this build got the verdict from a process, and not from a cache."""
        return request.task.key in self._compiled

    def progress(self) -> list[bool]:
        """Whether each job is done. Any thread may ask."""
        return [job.done for job in list(self._jobs.values())]

    def finish(self) -> dict[str, Any]:
        """End a build, and describe the engine's part in it for the report."""
        unwanted = {key: job for key, job in self._jobs.items() if key not in self._asked}
        if self._pool:
            self._pool.withdraw(set(unwanted.values()))
        for key in (*unwanted, *self._compiled):
            self._jobs.pop(key, None)
        status = {"name": self.name, "status": self._status(), "version": self._version}
        if status["status"] == "unavailable":
            status["reason"] = self._why_unavailable
            self._db.do_not_keep()
            self.close()  # the next build may find a driver
        elif self._options.shard and self._tally["unchecked"]:
            status["reason"] = "in other shards"
        if self._adapters:
            status["adapter"] = ", ".join(sorted(self._adapters))
        if self._options.verbose and self._pool and self._pool.log:
            status["log"] = "\n".join(self._pool.log)
        return {**status, "checked": 0, **+self._tally}

    def probe(self) -> tuple[Hello, list[str]]:
        """Start a process even if none is needed. Returns what it runs on and what it printed."""
        return self._started().wait_for_hello(), self._started().log

    def dismiss(self) -> None:
        if self._pool:
            self._pool.dismiss()

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self._jobs = None, {}

    def _status(self) -> str:
        if self._why_unavailable and self._tally["unchecked"]:
            return "unavailable"
        if self._tally["pending"]:
            return "pending"
        if self._compiled:
            return "ran"
        return "cached" if self._tally["checked"] else "unused"

    def _in_shard(self, request: CompileRequest) -> bool:
        part, parts = self._options.shard or (1, 1)
        return int(request.task.parts["WGSL"][:8], 16) % parts == part - 1

    def _stored(self, task: Task) -> SharedResult[Verdict] | None:
        verdict = self._db.store.find_shared(task)
        if verdict is None and self._kind.needs_adapter:
            return self._db.store.find_shared(self._only_here(task))
        return verdict

    def _only_here(self, task: Task) -> Task:
        """Makes the task for "not checked", which holds only for this machine's adapter."""
        return Task(task.step, {**task.parts, "machine": self._fingerprint()})

    def _collect(self, request: CompileRequest, job: "CompileJob") -> None:
        subject, _, _, task = request
        if job.verdict is None:
            self._why_unavailable = self._started().wait_for_hello().get("unavailable")
            if self._why_unavailable == "no adapter":
                self._no_adapter_on = self._fingerprint()
        elif "crash" in job.verdict:
            self._compiled[task.key] = SharedResult(job.verdict)
            self._db.do_not_keep()
        else:
            if quick := job.verdict.pop("quick", None):  # so that CI's cache serves plain builds
                self._record(Task(task.step, task.parts | {"role": "quick"}), None, quick)
            self._compiled[task.key] = self._record(task, subject, job.verdict)

    def _record(self, task: Task, subject: str | None, verdict: Verdict) -> SharedResult[Verdict]:
        is_final = "unchecked" not in verdict
        task = task if is_final else self._only_here(task)
        return self._db.store.record_shared(task, subject, verdict, publish=is_final)

    def _is_unavailable(self) -> bool:
        """A watcher does not look for an adapter at every save, unless the engine was asked for."""
        if self._version is None:
            self._why_unavailable = f"the package {self._kind.package} is not installed"
        elif (
            not self.required and self._no_adapter_on and self._no_adapter_on == self._fingerprint()
        ):
            self._why_unavailable = "no adapter"
        return self._why_unavailable is not None

    def _fingerprint(self) -> str:
        self._machine = self._machine or machine_fingerprint()
        return self._machine

    def _started(self) -> "Pool":
        if self._pool is None:
            from wgslbuild.building.engines.pool import Pool

            size, per_worker = self._options.jobs or usable_cores(), self._kind.jobs_per_worker
            if self.role == "quick":  # opening an adapter takes as long as a hundred such jobs
                size, per_worker = max(size // 2, 1), 2 * per_worker
            module, timeout = module_of(self.name), self._options.timeout
            self._pool = Pool(module, size, usable_cores(), per_worker, timeout)
        self._pool.on_idle = self.on_idle
        return self._pool
