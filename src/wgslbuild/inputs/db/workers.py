"""Running stored queries in worker processes, for projects large enough to gain from it.

A worker has its own database. It only sends back stored results, which this process then finds as
it would after an earlier build. So a worker that fails, or sees a newer file, only makes the build
slower.
"""

import contextlib
import functools
import gc
import itertools
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wgslbuild.base import fork
from wgslbuild.base.channel import Channel
from wgslbuild.base.child import Child, ChildEnded, dismiss
from wgslbuild.base.diagnostics import TransientError, WgslbuildError
from wgslbuild.inputs.db.cache import Cache, Row
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.db.trace import FILE

T = TypeVar("T")

_JOBS_SENT_AHEAD = 5
_JOB_SECONDS = 600.0


def prepared(
    db: Database,
    work: Callable[[Database, T], object],
    jobs: Sequence[T],
    processes: int,
    kept: int,
    on_started: Callable[[], None] = lambda: None,
) -> Iterator[T]:
    """Each job in turn, once a worker has run `work` on it. Both must be picklable.

    The first `kept` jobs are left to the caller, who would otherwise only wait. Each worker is sent
    at least as many, so that it stays busy meanwhile.
    """
    workers: list[Child] = []

    def start_workers() -> Iterator[Child]:
        """One at a time, so that each has a job while the next starts."""
        with contextlib.suppress(OSError):  # it goes on with those that could start
            for _ in range(processes):
                workers.append(_start(db))
                yield workers[-1]

    unsent = zip(jobs[kept:], itertools.cycle(start_workers()))
    sent: deque[Child] = deque()
    try:
        for index, job in enumerate(jobs):
            room = max(_JOBS_SENT_AHEAD, kept) * processes - len(sent)
            for later, worker in itertools.islice(unsent, room):
                worker.send(pickle.dumps((work, later)))
                sent.append(worker)
            if index == 0:
                on_started()
            if index >= kept and sent:
                _receive(db, sent.popleft())
            yield job
    finally:
        dismiss(workers)


@contextlib.contextmanager
def alongside(db: Database, work: Callable[[], object]) -> Iterator[None]:
    """A fork runs `work`, and the block ends once its results are in."""
    with contextlib.ExitStack() as stack:
        worker = None
        with contextlib.suppress(OSError):
            worker = _fork(db, lambda channel: _answer(db, channel, work))
            stack.callback(worker.close)
        yield
        if worker:
            _receive(db, worker)


def _start(db: Database) -> Child:
    if fork.is_allowed():
        return _fork(db, functools.partial(_work, db))
    child = Child(__name__)
    child.send((db.files.root, db.store.cache.folder))
    return child


def _fork(db: Database, serve: Callable[[Channel], object]) -> Child:
    db.store.cache.disconnect()  # SQLite's locks go wrong if a copy shares the connection
    return Child(fork.Fork(serve))


def _receive(db: Database, worker: Child) -> None:
    with contextlib.suppress(ChildEnded):
        entries, bundled, log, read = worker.receive(_JOB_SECONDS)
        db.files.known_files |= read
        for key, step, data, outdated in entries:
            db.store.cache.put(key, step, Row(data, False, outdated))
        db.bundle.receive(bundled)
        for ran in log:
            db.store.count(*ran)


def serve(channel: Channel) -> None:
    root, folder = next(iter(channel))
    db = Database(root)
    db.store.cache = Cache(folder)
    _work(db, channel)


def _work(db: Database, channel: Channel) -> None:
    gc.freeze()
    gc.enable()
    gc.set_threshold(100_000)  # as in the parent: a build makes many objects and few cycles
    for message in channel:
        work, job = pickle.loads(message)
        db.begin()
        if not _answer(db, channel, functools.partial(work, db, job)):
            return
        db.sweep()


def _answer(db: Database, channel: Channel, work: Callable[[], object]) -> bool:
    """Answers a job.

    It returns false after a time limit, which the parent would wait for again in each later job.
    """
    db.store.cache.take_pending()  # a fork starts with its parent's
    db.store.log, db.bundle.new = [], {}
    try:
        work()
    except TransientError:
        return False
    except WgslbuildError:
        pass  # the parent meets it too, and reports it
    read = db.files.trace.without_values(FILE)
    channel.send((db.store.cache.take_pending(), db.bundle.take_new(), db.store.log, read))
    return True
