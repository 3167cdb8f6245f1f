"""Running stored queries in worker processes, for projects large enough to gain from it.

A worker has its own database. It only sends back cache entries, which this process then finds as
it would after an earlier build. So a worker that fails, or sees a newer file, only makes the build
slower.
"""

import contextlib
import functools
import itertools
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wgslbuild.base import fork
from wgslbuild.base.channel import Channel
from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import TransientError, WgslbuildError
from wgslbuild.inputs.db.cache import Cache, Row
from wgslbuild.inputs.db.query import Database

T = TypeVar("T")

_JOBS_SENT_AHEAD = 3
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
    store, handed = db.store, jobs[kept:]
    with contextlib.ExitStack() as stack:
        workers = []
        with contextlib.suppress(OSError):  # it goes on with those that could start
            for _ in range(min(processes, len(handed))):
                workers.append(_start(db))
                stack.callback(workers[-1].close)
        for worker in workers:  # all at once, since each takes a while to end
            stack.callback(worker.kill)
        on_started()
        unsent = zip(itertools.cycle(workers), handed)
        sent: deque[Child] = deque()
        for index, job in enumerate(jobs):
            room = max(_JOBS_SENT_AHEAD, kept) * len(workers) - len(sent)
            for worker, later in itertools.islice(unsent, room):
                worker.send(pickle.dumps((work, later)))
                sent.append(worker)
            if index >= kept and sent:
                with contextlib.suppress(ChildEnded):
                    entries, log = sent.popleft().receive(_JOB_SECONDS)
                    for key, step, data, outdated in entries:
                        store.cache.put(key, step, Row(data, False, outdated))
                    for ran in log:
                        store.count(*ran)
            yield job


def _start(db: Database) -> Child:
    if fork.is_allowed():
        db.store.cache.disconnect()  # SQLite's locks go wrong if a copy shares the connection
        return Child(fork.Fork(functools.partial(_work, db)))
    child = Child(__name__)
    child.send((db.files.root, db.store.cache.folder))
    return child


def serve(channel: Channel) -> None:
    root, folder = next(iter(channel))
    db = Database(root)
    db.store.cache = Cache(folder)
    _work(db, channel)


def _work(db: Database, channel: Channel) -> None:
    import gc

    gc.freeze()
    gc.enable()
    gc.set_threshold(100_000)  # as in the parent: a build makes many objects and few cycles
    store = db.store
    store.cache.take_pending()
    for message in channel:
        work, job = pickle.loads(message)
        db.begin()
        store.log = []
        try:
            work(db, job)
        except TransientError:
            return  # such as a time limit, which the parent would wait for again in each later job
        except WgslbuildError:
            pass  # the parent meets it too, and reports it
        channel.send((store.cache.take_pending(), store.log))
        db.sweep()
