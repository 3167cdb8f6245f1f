"""Reflecting and validating kernels, side by side: the engines compile while we reflect."""

import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.base.webgpu import Profile
from wgslbuild.checks.module import Module, make_module, reflect_kernel
from wgslbuild.checks.verdicts import diagnose, refuses_module
from wgslbuild.db.steps import Steps, Task
from wgslbuild.db.versions import code_version
from wgslbuild.engines.engine import Engine
from wgslbuild.engines.machine import INSTALL_HINT
from wgslbuild.engines.protocol import Verdict
from wgslbuild.project.options import Options
from wgslbuild.units.kernel import Kernel
from wgslbuild.wgsl.demands import WORKGROUP_STORAGE


class Judgement(NamedTuple):
    diagnostics: list[Diagnostic]
    compiles: bool
    """The judging engine did not refuse the module, so its reflection can be relied on."""
    by_engine: dict[str, str]
    """`valid`, `invalid` or `unchecked`."""


class Checker:
    def __init__(self, options: Options, steps: Steps) -> None:
        choice = options.engine
        names = ("dawn", "naga") if choice in ("auto", "all") else (choice,)
        self.engines = [
            Engine(name, name == "dawn" or choice != "auto", options, steps) for name in names
        ]
        self._options = options
        self._steps = steps
        self.begin()

    def begin(self, wait_for_naga: bool = True) -> None:
        self.validated = 0
        """Entries that an engine really compiled in this build."""
        self._wait_for_all = wait_for_naga
        self._not_checked: dict[str, list[tuple[str, str]]] = {}
        for engine in self.engines:
            engine.begin()

    def submit(self, kernels: Sequence[Kernel]) -> list[Module]:
        """Returns once all are reflected. The engines are still at work until `judge`."""
        memo = self._steps.memo
        tasks = [memo(("tasks", each), functools.partial(self._tasks, each)) for each in kernels]
        for engine in self.engines:
            engine.prepare([validations[engine.name] for _, validations in tasks])
        self._steps.prefetch(reflection for reflection, _ in tasks)
        modules = []
        for kernel, (reflection, validations) in zip(kernels, tasks, strict=True):
            reflect = functools.partial(self._reflect, kernel, reflection, validations)
            module = memo(("module", kernel), reflect)
            for engine in self.engines:
                engine.request(validations[engine.name], kernel.text, module.pipeline_requests)
            modules.append(module)
        return modules

    def judge(self, module: Module, chosen: Sequence[Profile] = ()) -> Judgement:
        """Wait for the engines. Call it once a module, as it also counts for the report."""
        verdicts, outcomes, ran = {}, [], False
        for engine in self.engines:
            task = module.validations[engine.name]
            wait = engine.required or self._wait_for_all
            verdict = verdicts[engine.name] = engine.verdict(task, len(module.entries), wait)
            # All else in a verdict follows from the module.
            outcomes.append(verdict and (verdict.get("unchecked"), verdict.get("crash")))
            if verdict and "unchecked" in verdict:
                skipped = self._not_checked.setdefault(engine.name, [])
                skipped.append((module.kernel.name, verdict["unchecked"]))
            elif verdict:
                ran = ran or engine.ran(task)
        self.validated += len(module.entries) * ran
        storage = tuple([each.limits[WORKGROUP_STORAGE] for each in chosen])
        key = "judgement", module, storage, *outcomes
        found, compiles, by_engine = self._steps.memo(
            key, lambda: _judgement(module, verdicts, chosen)
        )
        return Judgement(list(found), compiles, by_engine)

    def progress(self) -> tuple[int, int]:
        """The engines' jobs that are done, and all of them. Any thread may ask."""
        jobs = [done for engine in self.engines for done in engine.progress()]
        return sum(jobs), len(jobs)

    def finish(self) -> tuple[list[dict[str, Any]], list[Diagnostic]]:
        """Each engine's status, and an error for each check that was asked for and did not run."""
        statuses = [engine.finish() for engine in self.engines]
        errors = []
        for engine, status in zip(self.engines, statuses, strict=True):
            skipped = self._not_checked.get(engine.name)
            if status["status"] == "unavailable":
                message = f"{engine.name} cannot run: {status['reason']}"
            elif skipped:
                status["reason"] = "; ".join(sorted({why for _, why in skipped}))
                kernels = f"{plural(len(skipped), 'kernel')}, such as {skipped[0][0]}"
                message = f"{engine.name} could not check {kernels}: {status['reason']}"
            else:
                continue
            if engine.required:
                hint = INSTALL_HINT if engine.name == "naga" else "run 'wgslbuild doctor'"
                errors.append(
                    Diagnostic("error", "unavailable", message, engine=engine.name, hint=hint)
                )
        return statuses, errors

    def close(self) -> None:
        for engine in self.engines:
            engine.close()

    def _tasks(self, kernel: Kernel) -> tuple[Task, dict[str, Task]]:
        constants = json.dumps(kernel.constant_sets) if kernel.constant_sets else ""
        inputs = {"WGSL": kernel.text_hash, "pipeline constants": constants}
        front_end = code_version("wgsl", "base/webgpu.py", "checks/module.py")
        reflection = Task("reflect", kernel.name, {**inputs, "front end": front_end})
        inputs["entry points"] = "*" if kernel.wanted is None else " ".join(kernel.wanted)
        return reflection, {each.name: each.task(kernel.name, inputs) for each in self.engines}

    def _reflect(self, kernel: Kernel, task: Task, validations: dict[str, Task]) -> Module:
        reflected = self._steps.run(task, functools.partial(reflect_kernel, kernel))
        return make_module(kernel, task.key, reflected, validations)


def _judgement(
    module: Module, verdicts: dict[str, Verdict | None], chosen: Sequence[Profile]
) -> Judgement:
    by_engine = dict.fromkeys(verdicts, "unchecked")
    for name, verdict in verdicts.items():
        if verdict and "unchecked" not in verdict:
            by_engine[name] = "invalid" if refuses_module(verdict) else "valid"
    compiles = next(iter(by_engine.values())) != "invalid"
    found = diagnose(module, verdicts, chosen)
    for each in found:
        if each.engine and each.code in ("pipeline", "portability"):
            by_engine[each.engine] = "invalid"
    return Judgement(found, compiles, by_engine)
