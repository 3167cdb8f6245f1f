"""Tracked queries: functions whose results are kept until something that they used changes.

    @query
    def line_count(db: Database, file: str) -> int:
        return db.files.text(file).count("\\n")

A query's arguments, the inputs that it reads and the queries that it asks are its key. If it runs
again and gives an equal result, the queries that asked it do not run again. Results are shared,
so nobody may change one. A `WgslbuildError` is kept and raised again like any other result.
"""

import json
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar, TypeVarTuple

from wgslbuild.base.diagnostics import Diagnostic, TransientError, WgslbuildError
from wgslbuild.base.hashing import content_hash
from wgslbuild.inputs.db.bundle import Bundle
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.store import Store, Task
from wgslbuild.inputs.db.tool import tool_hash
from wgslbuild.inputs.db.trace import FILE, TRANSIENT

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_Key = tuple[Any, ...]
"""A query followed by its arguments, or an input's kind and name."""
_Input = tuple[str, str]

_LONGEST_UNHASHED = 100


def _as_json(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, bytes):
        return content_hash(value)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return value.key


_encode = json.JSONEncoder(check_circular=False, default=_as_json).encode


class ByValue(Generic[T]):
    """Lets lists and dicts be a query's argument. Unlike `==`, it tells 1 from 1.0 and True."""

    __slots__ = ("key", "value")

    def __init__(self, value: T, key: str | None = None) -> None:
        """A caller that has a hash of the value can give it as the `key`."""
        self.value = value
        self.key = key or _encode(value)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByValue) and self.key == other.key

    def __repr__(self) -> str:
        return self.key


class _Failure(NamedTuple):
    error: type[WgslbuildError]
    diagnostics: list[Diagnostic]


class _QueryResult:
    __slots__ = ("dependencies", "run", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self.dependencies: dict[_Key, object] = {}
        """In the order of use: each input's fingerprint, and each query's `_QueryResult`."""
        self.run = 0
        """The last run in which it was known to be current."""


class Query(Generic[*Arguments, T]):
    def __init__(
        self,
        function: Callable[["Database", *Arguments], T],
        stored: bool = False,
        step: str | None = None,
    ) -> None:
        self.function = function
        self.stored = stored
        self.step = step
        self._name = f"{function.__module__}.{function.__name__}"
        self._parameters = function.__code__.co_varnames[1 : function.__code__.co_argcount]

    def __call__(self, db: "Database", *arguments: *Arguments, about: str = "") -> T:
        """`about` names the work for `--explain`."""
        key = self, *arguments
        result = db.current(key, about)
        if result.dependencies:  # one with none can never change
            db.files.dependencies[key] = result
        if type(result.value) is _Failure:
            raise result.value.error.of(result.value.diagnostics)
        value: T = result.value
        return value

    def is_known(self, db: "Database", *arguments: *Arguments) -> bool:
        """Whether it has run before with these arguments. What it read may have changed since."""
        return db.is_known((self, *arguments))

    def files_read(self, db: "Database", *arguments: *Arguments) -> list[str]:
        """The names of the files that the result depends on, absent ones too."""
        return db.files_read((self, *arguments))

    def task(self, arguments: tuple[Any, ...], store: Store) -> Task:
        parts = dict(zip(self._parameters, map(key_of, arguments), strict=True))
        # Hashing our source takes a while, and matters only to a result that outlasts the process.
        parts["wgslbuild"] = (tool_hash() if store.cache.folder else "") + self._name
        return Task(self.step or self.function.__name__.strip("_"), parts)


def query(function: Callable[["Database", *Arguments], T]) -> Query[*Arguments, T]:
    """Makes a function a query, whose results are kept in memory.

    Its arguments must be hashable.
    """
    return Query(function)


def stored_query(
    step: str | None = None,
) -> Callable[[Callable[["Database", *Arguments], T]], Query[*Arguments, T]]:
    """Makes a query whose results are also cached, under the contents of all that it read.

    Its arguments are plain data, named tuples, dataclasses, or objects with a `key`.
    They name files by `Files.display`, so that a moved project finds its results. A result is
    plain data, named tuples and dataclasses. With a `step`, its runs are counted and explained.
    """
    return lambda function: Query(function, stored=True, step=step)


class Database:
    """The database of queries, for one thread at a time.

    With no cache given to `store`, it keeps results only in memory.
    """

    def __init__(self, root: str, disk: Disk | None = None) -> None:
        self.files = Files(root, disk)
        self.store = Store()
        self.bundle = Bundle()
        self._results: dict[_Key, _QueryResult] = {}
        self._run = 1

    def begin(self) -> None:
        """Start a run: inputs may have changed since the last one."""
        self._run += 1
        self.files.begin()
        self.store.begin()

    def sweep(self) -> None:
        """Forget what this run has not used, so that a watcher's memory stays flat."""
        for key in [key for key, result in self._results.items() if result.run != self._run]:
            del self._results[key]
        self.store.sweep()

    def do_not_keep(self) -> None:
        """The running query's result may be different next time, as after a crash."""
        self.files.depend_on(TRANSIENT)

    def bundled(self, name: str, key: str, work: Callable[[], T]) -> T:
        """Runs a query's whole body, and stores it like a `stored_query`, but in the bundle."""
        value: T
        if (known := self.bundle.results.get(name)) and known[0] == key:
            _, read, value = known
            if self._fingerprints(read) == read:
                self._depend_on(read)
                return value
        value = work()
        read = _inputs(self.files.dependencies)
        # As after a hit, it depends on its inputs alone. They are quicker to check than queries.
        self.files.dependencies.clear()
        self.files.dependencies.update(read.items())
        if (TRANSIENT, "") not in read:
            self.bundle.add({name: (key, read, value)})
        return value

    def _fingerprints(self, inputs: dict[_Input, object]) -> dict[_Input, object]:
        return {(kind, name): self.files.peek(kind, name)[2] for kind, name in inputs}

    def _depend_on(self, inputs: dict[_Input, object]) -> None:
        for kind, name in inputs:
            self.files.dependencies[kind, name] = self.files.observe(kind, name)[2]

    def is_known(self, key: _Key) -> bool:
        return key in self._results or self.store.has(key[0].task(key[1:], self.store))

    def files_read(self, key: _Key | None = None) -> list[str]:
        """Lists the files that a query has read, directly or through others.

        The default is the running query.
        """
        dependencies = self.current(key, "").dependencies if key else self.files.dependencies
        return [name for kind, name in _inputs(dependencies) if kind == FILE]

    def current(self, key: _Key, about: str) -> _QueryResult:
        result = self._results.get(key)
        if result is None or (result.run != self._run and not self._holds(result, about)):
            outer = self.files.dependencies
            dependencies: dict[_Key, object] = {}
            self.files.dependencies = dependencies
            try:
                value = self._load_or_run(key, about) if key[0].stored else self._execute(key)
            finally:
                self.files.dependencies = outer
            # Python treats 1, 1.0 and True as equal, and ignores dict order. Our outputs do not.
            if result is None or result.value != value or repr(result.value) != repr(value):
                result = self._results[key] = _QueryResult(value)
            result.dependencies = dependencies
        result.run = self._run
        return result

    def _holds(self, result: _QueryResult, about: str) -> bool:
        """Whether a result is still valid. Stops at a change, as later inputs may be unused."""
        for key, before in result.dependencies.items():
            if type(key[0]) is str:
                if self.files.observe(*key)[2] != before:
                    return False
            elif self.current(key, about) is not before:
                return False
        return True

    def _execute(self, key: _Key) -> Any:
        try:
            return key[0].function(self, *key[1:])
        except WgslbuildError as error:
            if isinstance(error, TransientError):
                self.do_not_keep()
            return _Failure(type(error), error.diagnostics)

    def _load_or_run(self, key: _Key, about: str) -> Any:
        """A task's entry has its latest result, with what it read and those inputs' fingerprints.

        A result that a newer one replaces moves to a key that includes its inputs. So it is still
        found when an edit is undone, and the usual case takes one lookup.
        """
        task = key[0].task(key[1:], self.store)
        if latest := self.store.load(task):
            now = self._fingerprints(latest[0])
            if known := latest if now == latest[0] else self.store.load(_with_inputs(task, now)):
                self._depend_on(now)
                return known[1]
        value = self._execute(key)
        read = _inputs(self.files.dependencies)
        if (TRANSIENT, "") not in read:
            if latest:
                self.store.save(_with_inputs(task, latest[0]), latest, outdated=True)
            self.store.save(task, (read, value))
            if key[0].step:
                self.store.count(task.step, about, task.parts | _contents(read))
        return value


def _inputs(dependencies: dict[_Key, object]) -> dict[_Input, object]:
    """The inputs behind some dependencies, with their fingerprints."""
    inputs: dict[_Input, object] = {}
    for key, used in dependencies.items():
        if type(used) is _QueryResult:
            inputs.update(_inputs(used.dependencies))
        else:
            inputs[key] = used
    return inputs


def _with_inputs(task: Task, inputs: dict[_Input, object]) -> Task:
    return Task(task.step, task.parts | _contents(inputs))


def _contents(inputs: dict[_Input, object]) -> dict[str, str]:
    return {f"{kind} '{name}'": repr(value) for (kind, name), value in inputs.items()}


def key_of(argument: object) -> str:
    if isinstance(argument, str) and len(argument) > _LONGEST_UNHASHED:
        return content_hash(argument.encode(errors="surrogatepass"))
    key = argument.key if type(argument) is ByValue else _encode(argument)
    return key if len(key) <= _LONGEST_UNHASHED else f"#{content_hash(key.encode())}"
