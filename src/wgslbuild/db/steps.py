"""Pure steps, keyed by the content of their inputs: looked up in memory, on disk, then remotely."""

import json
import marshal
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.db.cache import Cache, Stored
from wgslbuild.db.sheet import Sheet

T = TypeVar("T")
Read = Callable[[str], bytes | None]

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_LAST_INPUTS = "explain"
# Results that stay on this machine are marshalled, which is several times faster than JSON.
_MARSHALLED = b"\0"


class Task:
    """One run of a step. The same `inputs` make its key and explain why it ran."""

    __slots__ = ("inputs", "key", "step", "subject")

    def __init__(self, step: str, subject: str, inputs: Mapping[str, str]) -> None:
        self.step = step
        self.subject = subject
        """What it works on, for people. It is no part of the key."""
        self.inputs = inputs
        self.key = content_hash(ascii((step, *inputs.items())).encode())


class Result(NamedTuple):
    value: Any
    """JSON data, shared between callers: nobody may change it."""
    remote: bool


class Explanation(NamedTuple):
    step: str
    subject: str
    reason: str


class Remote(Protocol):
    """A shared cache. No method raises or waits long, whatever the server does."""

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]: ...

    def publish(self, key: str, data: bytes) -> None: ...

    def offer(self, key: str, data: bytes) -> None:
        """Publish it unless the server has a sound entry for the key."""


class Steps:
    def __init__(self, cache: Cache, project: str = "") -> None:
        self.cache = cache
        self.sheet = Sheet()
        self.remote: Remote | None = None
        self.trust_remote = True
        """When false, results that ever came from a remote cache are misses."""
        self.explain = False
        self._project = project
        self._memory: dict[Hashable, Any] = {}
        self.begin()

    def begin(self) -> None:
        """Start a build. Memory keeps only what the last one used, so a watcher stays flat."""
        self._last_memory, self._memory = self._memory, {}
        self._missing: set[str] = set()
        self._hashes: dict[bytes, str] = {}
        self.repeatable = True
        """Cleared by a fault that the next run may not meet, such as a crash or a time limit."""
        self.explanations: list[Explanation] = []
        self.ran: dict[str, int] = {}
        """How many times each step really ran in this build."""

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For work too cheap to store, but worth skipping on the next save."""
        if key not in self._memory:
            known = key in self._last_memory
            self._memory[key] = self._last_memory[key] if known else compute()
        value: T = self._memory[key]
        return value

    def run(self, task: Task, compute: Callable[[], T]) -> T:
        """`compute` returns JSON data. It is called only when no result is stored."""
        found = self.find(task)
        if found is not None:
            stored: T = found.value
            return stored
        value = compute()
        self.record(task, value)
        return value

    def run_reading(self, task: Task, read: Read, compute: Callable[[Read], T]) -> T:
        """For a step that learns which files it needs as it goes, as a template does.

        `read` gives a name's bytes, or `None` if it is absent. Names must not be machine paths.
        """
        last = self._with_last_files(task, read)
        if last and (found := self.find(last)):
            stored: T = found.value
            return stored
        names: dict[str, None] = {}

        def read_and_note(name: str) -> bytes | None:
            names[name] = None
            return read(name)

        value = compute(read_and_note)
        self.keep(task, list(names))
        self.record(self._with_files(task, names, read), value)
        return value

    def prefetch_reading(self, tasks: Collection[Task], read: Read) -> None:
        self.prefetch(tasks)
        self.prefetch(filter(None, (self._with_last_files(task, read) for task in tasks)))

    def prefetch(self, tasks: Iterable[Task], shared: bool = False) -> None:
        """Look many up at once. With `shared`, each cache gets what only the other has."""
        steps = {task.key: task.step for task in tasks if not self._recall(task.key)}
        found = self.cache.get_many(list(steps))
        if not self.trust_remote:
            found = {key: stored for key, stored in found.items() if not stored.remote}
        if shared and self.remote:
            found |= self._exchange(self.remote, steps, found)
        for key in steps:
            try:
                self._memory[key] = _result(found[key])
            except (KeyError, ValueError, EOFError):
                self._missing.add(key)

    def find(self, task: Task) -> Result | None:
        if not self._recall(task.key) and task.key not in self._missing:
            self.prefetch([task])
        return self._memory.get(task.key)

    def keep(self, task: Task, value: Any, shared: bool = False) -> None:
        """Store a value without counting it as work. `shared` also publishes it."""
        self._memory[task.key] = Result(value, remote=False)
        if self.cache.folder or self.remote:
            data = _encode(value).encode() if shared else _packed(value)
            self.cache.put(task.key, task.step, Stored(data, remote=False))
            if shared and self.remote:
                self.remote.publish(task.key, data)

    def record(self, task: Task, value: Any, shared: bool = False) -> None:
        """Store the result of a step that has just run."""
        self.keep(task, value, shared)
        self.ran[task.step] = self.ran.get(task.step, 0) + 1
        key = content_hash(ascii((self._project, task.step, task.subject)).encode())
        if self.explain:
            last = self.cache.get_many([key]).get(key)
            reason = _reason(_result(last).value if last else None, task.inputs)
            self.explanations.append(Explanation(task.step, task.subject, reason))
        self.cache.put(key, _LAST_INPUTS, Stored(_packed(task.inputs), remote=False))

    def _exchange(
        self, remote: Remote, steps: Mapping[str, str], here: Mapping[str, Stored]
    ) -> dict[str, Stored]:
        wanted = [key for key in steps if key not in here and self.trust_remote]
        fetched = {key: Stored(data, remote=True) for key, data in remote.fetch(wanted).items()}
        for key, stored in fetched.items():
            self.cache.put(key, steps[key], stored)
        for key, stored in here.items():
            # Passing on another cache's entry would lend it this machine's word.
            if not stored.remote and not stored.data.startswith(_MARSHALLED):
                remote.offer(key, stored.data)
        return fetched

    def _with_last_files(self, task: Task, read: Read) -> Task | None:
        """`task` with the files that it read when it last ran, as they are now."""
        names = self.find(task)
        try:
            return self._with_files(task, names.value, read) if names else None
        except InputError:  # it may not need that file any more
            return None

    def _with_files(self, task: Task, names: Iterable[str], read: Read) -> Task:
        inputs = dict(task.inputs)
        for name in names:
            data = read(name)
            if data is not None and data not in self._hashes:
                self._hashes[data] = content_hash(data)
            inputs[f"'{name}'"] = "absent" if data is None else self._hashes[data]
        # The last input keeps the key apart from the task's own when no file was read.
        return Task(task.step, task.subject, inputs | {"files read": "known"})

    def _recall(self, key: str) -> bool:
        if key in self._last_memory:
            self._memory.setdefault(key, self._last_memory[key])
        return key in self._memory


def _packed(value: Any) -> bytes:
    try:
        return _MARSHALLED + marshal.dumps(value)
    except ValueError:  # a subclass of one of JSON's types
        return _encode(value).encode()


def _result(stored: Stored) -> Result:
    if stored.data.startswith(_MARSHALLED) and not stored.remote:
        return Result(marshal.loads(stored.data[len(_MARSHALLED) :]), remote=False)
    return Result(json.loads(stored.data), stored.remote)


def _reason(before: Mapping[str, str] | None, now: Mapping[str, str]) -> str:
    if before is None:
        return "it has not run before"
    changed = [name for name in now if name in before and before[name] != now[name]]
    changed = changed or sorted(before.keys() ^ now.keys())
    return f"{', '.join(changed)} changed" if changed else "its result is no longer in the cache"
