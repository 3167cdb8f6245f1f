"""Running stored queries in worker processes, for projects large enough to gain from it.

A worker has its own database. It sends back only cache entries, which this process then finds as it
would after an earlier build. So a worker that fails, or sees a newer file, only makes the build
slower.
"""

import contextlib
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from wgslbuild.base.channel import Channel
from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.db.cache import Cache, Row
from wgslbuild.db.query import Database
from wgslbuild.db.store import Explanation

T = TypeVar("T")

_JOBS_SENT_AHEAD = 2
_JOB_SECONDS = 600.0


def prepared(
    db: Database, work: Callable[[Database, T], object], jobs: Sequence[T], processes: int
) -> Iterator[T]:
    """Each job in turn, once a worker has run `work` on it. Both must be picklable."""
    store = db.store
    with contextlib.ExitStack() as stack:
        workers = []
        with contextlib.suppress(OSError):  # it goes on with those that could start
            for _ in range(min(processes, len(jobs))):
                workers.append(stack.enter_context(contextlib.closing(Child(__name__))))
                workers[-1].send((db.files.root, store.cache.folder, store.explain))
        sent: deque[Child] = deque()
        for index, job in enumerate(jobs):
            ahead = min(index + _JOBS_SENT_AHEAD * len(workers), len(jobs))
            for later in range(index + len(sent), ahead):
                sent.append(workers[later % len(workers)])
                sent[-1].send(pickle.dumps((work, jobs[later])))
            with contextlib.suppress(ChildEnded):
                entries, runs, explanations = (
                    sent.popleft().receive(_JOB_SECONDS) if sent else ({}, {}, [])
                )
                store.cache.add(
                    {key: (step, Row(data, False)) for key, (step, data) in entries.items()}
                )
                store.runs.update(runs)
                store.explanations += map(Explanation._make, explanations)
            yield job


class _ReadOnlyCache(Cache):
    """It keeps new entries for the parent to write."""

    def write_pending(self) -> None:
        pass

    def take_pending(self) -> dict[str, tuple[str, bytes]]:
        pending, self._pending = self._pending, {}
        return {key: (step, row.data) for key, (step, row) in pending.items()}


def serve(channel: Channel) -> None:
    import gc

    gc.set_threshold(100_000)  # as in the parent: a build makes many objects and few cycles
    messages = iter(channel)
    root, folder, explain = next(messages)
    db, cache = Database(root), _ReadOnlyCache(folder)
    db.store.cache, db.store.explain = cache, explain
    for message in messages:
        work, job = pickle.loads(message)
        db.begin()
        with contextlib.suppress(WgslbuildError):  # the parent meets it too, and reports it
            work(db, job)
        explanations = list(map(tuple, db.store.explanations))
        channel.send((cache.take_pending(), dict(db.store.runs), explanations))
        db.sweep()
