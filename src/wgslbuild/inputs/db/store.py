"""Results that outlast the process: in the local cache, and in one that a team shares."""

import functools
import importlib
import io
import json
import pickle
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.hashing import content_hash
from wgslbuild.inputs.db.cache import Cache, Row

if TYPE_CHECKING:
    from wgslbuild.inputs.db.remote_process import RemoteProcess

T = TypeVar("T")

RENDER_STEP = "render"
"""The step whose runs the report counts as `rendered`."""


class Task:
    """One run of a step. The same named `parts` make its key and explain why it ran."""

    __slots__ = ("key", "parts", "step")

    def __init__(self, step: str, parts: dict[str, str]) -> None:
        self.step = step
        self.parts = parts
        text = "\0".join([step, *parts, *parts.values()])
        self.key = content_hash(text.encode(errors="surrogatepass"))


class SharedResult(Generic[T]):
    """A result that may be shared between machines. It is JSON data, which is safe to download."""

    __slots__ = ("remote", "value")

    def __init__(self, value: T, remote: bool = False) -> None:
        self.value = value
        self.remote = remote
        """Whether it first came from a remote cache."""


class Store:
    def __init__(self) -> None:
        self.cache = Cache(None)
        self.remote: RemoteProcess | None = None
        self.trust_remote = True
        """When false, results that ever came from a remote cache are misses."""
        self.log: list[tuple[str, str, dict[str, str]]] = []
        """The step, subject and parts of each task that ran, for `explain.save_log`."""
        self._shared: dict[str, SharedResult[Any]] = {}
        self.begin()

    def begin(self) -> None:
        self.runs: Counter[str] = Counter()
        """How many times each step really ran in this run."""
        self._counted: set[tuple[str, ...]] = set()
        self._asked: set[str] = set()
        self._requested: dict[str, str] = {}
        """The step of each key that the remote cache was asked for."""

    def sweep(self) -> None:
        self._shared = {key: kept for key, kept in self._shared.items() if key in self._asked}

    def has(self, task: Task) -> bool:
        return self.cache.has(task.key)

    def load(self, task: Task) -> Any:
        """A local result, or `None`."""
        row = self.cache.get(task.key)
        return unpickle(row.data) if row and not row.remote else None

    def save(self, task: Task, value: object, outdated: bool = False) -> None:
        if self.cache.folder:
            self.cache.put(task.key, task.step, Row(pickle.dumps(value, -1), False, outdated))

    def count(self, step: str, subject: str, parts: dict[str, str]) -> None:
        """Note that a step really ran, and with what, so that its next run can be explained."""
        identity = step, *parts.values()
        if identity not in self._counted:  # two workers may have done the same
            self._counted.add(identity)
            self.runs[step] += 1
            self.log.append((step, subject, parts))

    def find_shared(self, task: Task) -> SharedResult[Any] | None:
        """Looks up a shared result. It asks the remote cache only through `fetch_shared`."""
        if task.key not in self._asked:
            self._asked.add(task.key)
            if task.key not in self._shared and (row := self.cache.get(task.key)):
                self._remember(task.key, row)
        return self._shared.get(task.key)

    def request_shared(self, tasks: Iterable[Task]) -> None:
        """Start giving the local and the remote cache what only the other has."""
        if self.remote is None:
            return
        missing = {}
        for task in tasks:
            if task.key in self._shared or task.key in self._requested:
                continue
            if (known := self.find_shared(task)) is None:
                missing[task.key] = task.step
            elif not known.remote:  # a downloaded result is never uploaded
                self.remote.offer(task.key, _encode(known.value))
        if self.trust_remote:
            self._requested |= missing
            self.remote.request(list(missing))

    def fetch_shared(self, tasks: Iterable[Task]) -> None:
        """Does what `request_shared` does, and waits for all downloads."""
        self.request_shared(tasks)
        for key, data in self.remote.fetch([]).items() if self.remote else ():
            if step := self._requested.get(key):
                self.cache.put(key, step, Row(data, remote=True))
                self._remember(key, Row(data, remote=True))

    def record_shared(
        self, task: Task, subject: str | None, value: T, publish: bool = True
    ) -> SharedResult[T]:
        """Store the result of a step that has just run. One with no `subject` is not counted."""
        data = _encode(value)
        self.cache.put(task.key, task.step, Row(data, remote=False))
        if publish and self.remote:
            self.remote.publish(task.key, data)
        if subject is not None:
            self.count(task.step, subject, task.parts)
        self._asked.add(task.key)
        shared = self._shared[task.key] = SharedResult(value)
        return shared

    def _remember(self, key: str, row: Row) -> None:
        if self.trust_remote or not row.remote:
            try:
                self._shared[key] = SharedResult(json.loads(row.data), row.remote)
            except ValueError:
                return


def unpickle(data: bytes) -> Any:
    try:
        return _Unpickler(io.BytesIO(data)).load()
    except Exception:  # whatever is wrong with it, it is a miss
        return None


class _Unpickler(pickle.Unpickler):
    """A cache can come with a cloned project, so loading it builds our data types and no more."""

    @staticmethod
    @functools.cache
    def find_class(module: str, name: str) -> Any:
        if module.startswith("wgslbuild.") and "__" not in module and name.isidentifier():
            kind = getattr(importlib.import_module(module), name)
            is_ours = isinstance(kind, type) and kind.__module__ == module
            if is_ours and (
                issubclass(kind, tuple | WgslbuildError) or hasattr(kind, "__dataclass_fields__")
            ):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is not a type of result")


def _encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
