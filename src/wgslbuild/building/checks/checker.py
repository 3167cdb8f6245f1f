"""Checking units. The engines compile in their own processes while we reflect and check."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from wgslbuild.base.diagnostics import Diagnostic, TransientError, plural
from wgslbuild.base.hashing import content_hash
from wgslbuild.building.checks.examining import Examined, examine
from wgslbuild.building.checks.verdicts import diagnose, is_answer, refuses_module
from wgslbuild.building.engines.engine import CompileRequest, Engine, make_request
from wgslbuild.building.engines.protocol import INSTALL_HINT, Role, Verdict
from wgslbuild.building.engines.roles import ROLES, Roles
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.unit import Expanded, Unit, fit_as_warning
from wgslbuild.inputs.db.query import Database, query
from wgslbuild.inputs.db.store import SharedResult
from wgslbuild.inputs.project.options import Options

T = TypeVar("T")

# The engines would be idle while a larger batch is prepared.
_UNITS_PER_BATCH = 8


Examine = Callable[[Database, Unit], Examined]


class Started:
    """A unit that the engines may still be compiling."""

    def __init__(self, db: Database, unit: Unit, examined: Examined, roles: Roles) -> None:
        (text, inputs, faults), reflection, findings = examined
        self.unit = unit
        self.diagnostics = faults
        """From expanding it."""
        self.findings = findings
        self.shader: Shader | None = None
        """`None` if it could not be expanded."""
        self.requests: list[CompileRequest] = []
        """One for each engine."""
        if text is not None and reflection:
            self.shader = shader = Shader(db, unit, text, inputs, reflection)
            job = text, shader.text_hash, shader.pipeline_requests()
            self.requests = [make_request(name, role, unit.name, *job) for name, role in roles]


class Checked(NamedTuple):
    unit: Unit
    shader: Shader | None
    compiles: bool
    """It has text that the judging engine did not refuse, so its reflection can be relied on."""
    by_engine: dict[str, str]
    """`valid`, `invalid` or `unchecked`."""
    diagnostics: list[Diagnostic]
    """Before those that variants share are merged."""


class Checker:
    def __init__(self, options: Options, db: Database, choice: str | None = None) -> None:
        self.engines: list[Engine] = []
        self._options = options
        self._db = db
        self._choice: str | None = None
        self._on_idle: Callable[[], None] | None = None
        self.choose(choice or options.engine)
        self.begin()

    def choose(self, choice: str) -> None:
        """Under a watcher, an edit to the config can change the engines."""
        if choice == self._choice:
            return
        self.close()
        self._choice = choice
        self._roles = ROLES[choice]
        self._names = tuple(name for name, _ in self._roles)
        self.engines = [Engine(name, role, self._options, self._db) for name, role in self._roles]
        self.on_late_verdicts(self._on_idle)

    def on_late_verdicts(self, callback: Callable[[], None] | None) -> None:
        self._on_idle = callback
        for engine in self.engines:
            if not engine.required:
                engine.on_idle = callback

    def begin(self) -> None:
        self.validated = 0
        """Entries that an engine really compiled in this build."""
        self.wait_for_naga = True
        self._not_checked: dict[str, list[tuple[Shader, Verdict]]] = {}
        self._too_slow: set[str] = set()
        for engine in self.engines:
            engine.begin()

    def start(self, units: Sequence[Unit], examine: Examine = examine) -> list[Started]:
        """Examine the units, and set the engines to work on them."""
        started: list[Started] = []
        for batch in batches(units, _UNITS_PER_BATCH):
            new = [self._prepare(unit, examine) for unit in batch]
            started += new
            if self._db.store.remote:  # it is asked while the next batches are prepared
                self._db.store.request_shared(r.task for item in new for r in item.requests)
            else:
                self._submit(new)
        if self._db.store.remote:
            self._submit(started)
        return started

    def expect(self, units: int) -> None:
        """Start the engines' processes for this many new units."""
        for engine in self.engines:
            engine.expect(units)

    def compile_early(self, texts: Iterable[str], entry: str) -> None:
        """Start compiling texts before their units have been listed."""
        if self._db.store.remote:  # it is asked first, in `start`
            return
        hashes = {text: content_hash(text.encode()) for text in texts}
        for engine in self.engines:
            engine.submit(
                [
                    make_request(engine.name, engine.role, "", *p, [(entry, {})])
                    for p in hashes.items()
                ]
            )

    def wait(self, started: Started) -> Checked:
        """Call it once for each unit, as it also counts for the report."""
        shader, requests = started.shader, started.requests
        if shader is None:
            unchecked = dict.fromkeys(self._names, "unchecked")
            return Checked(started.unit, None, False, unchecked, list(started.diagnostics))
        verdicts, ran = [], False
        for engine, request in zip(self.engines, requests, strict=True):
            wait = engine.required or self.wait_for_naga
            verdicts.append(verdict := engine.verdict(request, len(shader.entries), wait))
            if verdict and not is_answer(verdict.value):
                self._not_checked.setdefault(engine.name, []).append((shader, verdict.value))
            elif verdict:
                ran = ran or engine.ran(request)
        self.validated += len(shader.entries) * ran
        return _judge(self._db, started, shader, self._names, tuple(verdicts))

    def is_done(self, started: Started) -> bool:
        """Whether `wait` would return at once."""
        return all(map(Engine.is_done, self.engines, started.requests))

    def progress(self) -> tuple[int, int]:
        """How many engine jobs are done, and the total. Any thread may call it."""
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
                reasons = {v.get("unchecked") or f"it {v['crash']}" for _, v in skipped}
                status["reason"] = "; ".join(sorted(reasons))
                missed = [s for s, verdict in skipped if _is_missed(s, verdict, engine.role)]
                if not missed:
                    continue
                kernels = f"{plural(len(missed), 'kernel')}, such as {missed[0].name}"
                message = f"{engine.name} could not check {kernels}: {status['reason']}"
            else:
                continue
            if engine.required:
                hint = INSTALL_HINT if engine.name == "naga" else "run 'wgslbuild doctor'"
                errors.append(
                    Diagnostic("error", "unavailable", message, engine=engine.name, hint=hint)
                )
        return statuses, errors

    def dismiss(self) -> None:
        """Closes without waiting, because a process with a GPU's driver is slow to end."""
        for engine in self.engines:
            engine.dismiss()

    def close(self) -> None:
        for engine in self.engines:
            engine.close()

    def _prepare(self, unit: Unit, examine: Examine) -> Started:
        """Once a file hits a limit, its other variants are not tried: each would fail as slowly."""
        faults: Sequence[Diagnostic] = ()
        if not (self._too_slow and unit.file in self._too_slow):
            try:
                return _started(self._db, unit, examine, self._roles)
            except TransientError as error:
                self._too_slow.add(unit.file)
                faults = error.diagnostics
        return Started(self._db, unit, Examined(Expanded(None, {}, tuple(faults)), None, []), ())

    def _submit(self, started: list[Started]) -> None:
        for index, engine in enumerate(self.engines):
            engine.submit([item.requests[index] for item in started if item.requests])


def _is_missed(shader: Shader, verdict: Verdict, role: Role) -> bool:
    """Whether a better adapter should have checked it. The others have findings of their own."""
    if "crash" in verdict or "native" in verdict:
        return False
    return role == "judge" or not _is_for_chromium(shader)


def _is_for_chromium(shader: Shader) -> bool:
    """Whether it is a package's pass that only Chromium selects, so that naga never meets it."""
    features = (name for _, entry in shader.entry_facts() for name in entry["requiredFeatures"])
    return shader.unit.origin == "pass" and any(name.startswith("chromium-") for name in features)


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@query
def _started(db: Database, unit: Unit, examine: Examine, roles: Roles) -> Started:
    return Started(db, unit, examine(db, unit), roles)


@query
def _judge(
    db: Database,
    started: Started,
    shader: Shader,
    engines: tuple[str, ...],
    answers: tuple[SharedResult[Verdict] | None, ...],
) -> Checked:
    verdicts = {
        engine: answer.value if answer else None
        for engine, answer in zip(engines, answers, strict=True)
    }
    by_engine = dict.fromkeys(engines, "unchecked")
    for engine, verdict in verdicts.items():
        if verdict and is_answer(verdict):
            by_engine[engine] = "invalid" if refuses_module(verdict) else "valid"
    compiles = by_engine[engines[0]] != "invalid" and "crash" not in (verdicts[engines[0]] or ())
    diagnostics = diagnose(shader, verdicts)
    for diagnostic in diagnostics:
        if diagnostic.engine and diagnostic.code in ("pipeline", "portability"):
            by_engine[diagnostic.engine] = "invalid"
    diagnostics += started.findings if compiles else []
    if not shader.unit.must_fit:
        diagnostics = fit_as_warning(diagnostics)
    diagnostics += started.diagnostics
    return Checked(shader.unit, shader, compiles, by_engine, diagnostics)
