"""Running stored queries in worker processes, for projects large enough to gain from it.

A worker has its own database. It only adds entries to the cache, which this process then finds as
it would after an earlier build. So a worker that fails, or sees a newer file, only makes the build
slower.
"""

import contextlib
import itertools
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wgslbuild.base.channel import Channel
from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import TransientError, WgslbuildError
from wgslbuild.inputs.db.cache import Cache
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
                workers.append(stack.enter_context(contextlib.closing(Child(__name__))))
                workers[-1].send((db.files.root, store.cache.folder))
        unsent = zip(itertools.cycle(workers), handed)
        sent: deque[Child] = deque()
        for index, job in enumerate(jobs):
            room = max(_JOBS_SENT_AHEAD, kept) * len(workers) - len(sent)
            for worker, later in itertools.islice(unsent, room):
                worker.send(pickle.dumps((work, later)))
                sent.append(worker)
            if index >= kept and sent:
                store.cache.unlock()  # or the worker could not write
                with contextlib.suppress(ChildEnded):
                    entries, log = sent.popleft().receive(_JOB_SECONDS)
                    store.cache.preload(entries)
                    for ran in log:
                        store.count(*ran)
            yield job


def serve(channel: Channel) -> None:
    import gc

    gc.set_threshold(100_000)  # as in the parent: a build makes many objects and few cycles
    messages = iter(channel)
    root, folder = next(messages)
    db = Database(root)
    store = db.store
    store.cache = Cache(folder)
    for message in messages:
        work, job = pickle.loads(message)
        db.begin()
        try:
            work(db, job)
        except TransientError:
            return  # such as a time limit, which the parent would wait for again in each later job
        except WgslbuildError:
            pass  # the parent meets it too, and reports it
        entries, log, store.log = store.cache.pending(), store.log, []
        store.cache.write_pending()
        channel.send((entries, log))
        db.sweep()
