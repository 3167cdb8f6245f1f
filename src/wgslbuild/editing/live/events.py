"""File system events from watchdog, and deciding when an editor has finished saving."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from wgslbuild.editing.live.baseline import is_clutter
from wgslbuild.editing.live.plan import WatchPlan, fold

# Only Linux reports when a writer closes its file. Elsewhere, wait for events to stop.
_TELLS_OF_CLOSING = sys.platform == "linux"
_QUIET_SECONDS = 0.001 if _TELLS_OF_CLOSING else 0.015
_OPEN_FILE_SECONDS = 0.5
# More files than one save touches: a checkout or a generator is at work, and may pause.
_BURST_FILES = 4
_BURST_QUIET_SECONDS = 0.1

# Not opening or reading, which every build does.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_NAMING = (events.EVENT_TYPE_CREATED, events.EVENT_TYPE_MOVED, events.EVENT_TYPE_DELETED)

_Identity = tuple[int, int, int] | None


class Events(events.FileSystemEventHandler):
    """Calls `on_event`, on another thread, when something that the plan names may have changed."""

    def __init__(self, on_event: Callable[[], None]) -> None:
        _do_not_wait_to_pair_moves()
        self._on_event = on_event
        self._observer = Observer()
        self._plan = WatchPlan()
        self._watches: dict[str, tuple[ObservedWatch, _Identity]] = {}
        self._anchors: dict[str, _Identity] = {}
        self._lock = threading.Lock()
        self._lost: set[str] = set()
        self._touched: set[str] = set()
        self._open: set[str] = set()
        self._last_event = 0.0
        self._observer.start()

    def follow(self, plan: WatchPlan) -> bool:
        """Whether anything is newly watched, and so may have changed unseen.

        Raises `OSError` or `RuntimeError` when the system has no more watches or threads to give.
        """
        is_new = plan != self._plan
        with self._lock:
            self._plan, lost, self._lost = plan, self._lost, set()
        self._anchors = {path: _identity(path) for path in plan.anchors}
        for folder, (watch, identity) in list(self._watches.items()):
            if folder in lost or folder not in plan.names or identity != _identity(folder):
                self._observer.unschedule(watch)
                del self._watches[folder]
        for folder in plan.names.keys() - self._watches.keys():
            identity = _identity(folder)
            try:
                watch = self._observer.schedule(self, folder, event_filter=_WANTED)
            except (FileNotFoundError, NotADirectoryError):  # the next plan will do without it
                is_new = True
            except PermissionError:  # its parent tells when that changes
                pass
            else:
                self._watches[folder], is_new = (watch, identity), True
        return is_new

    def is_stale(self) -> bool:
        """Whether a folder above the watched ones was renamed, replaced or mounted."""
        return any(_identity(path) != known for path, known in self._anchors.items())

    def seconds_to_settle(self) -> float:
        """How much longer to wait, if no more events come, until the save counts as done."""
        with self._lock:
            if self._open:
                quiet = _OPEN_FILE_SECONDS
            else:
                is_burst = len(self._touched) > _BURST_FILES
                quiet = _BURST_QUIET_SECONDS if is_burst else _QUIET_SECONDS
            return self._last_event + quiet - time.monotonic()

    def take_touched(self) -> set[str]:
        """The paths of the events since the last call."""
        with self._lock:
            touched, self._touched = self._touched, set()
            self._open.clear()
        return touched

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        kind = event.event_type
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        with self._lock:
            # A folder that is made again can get its old inode, so only this shows a dead watch.
            is_lost = kind in (events.EVENT_TYPE_DELETED, events.EVENT_TYPE_EVENTS_LOST)
            if is_lost and paths[0] in self._plan.names:
                self._lost.add(paths[0])
            elif not (paths := [path for path in paths if self._matters(path, event)]):
                return
            self._touched.update(paths)
            if kind == events.EVENT_TYPE_MODIFIED and _TELLS_OF_CLOSING:
                self._open.update(paths)
            elif kind != events.EVENT_TYPE_ATTRIB:
                self._open.difference_update(paths)
            self._last_event = time.monotonic()
        self._on_event()

    def _matters(self, path: str, event: events.FileSystemEvent) -> bool:
        folder, name = os.path.split(path)
        if path in self._touched or fold(name) in self._plan.names.get(folder, ()):
            return True
        is_listed = event.event_type in _NAMING and folder in self._plan.listed
        return is_listed and not is_clutter(name, event.is_directory)


def _do_not_wait_to_pair_moves() -> None:
    """On Linux, watchdog holds a folder's events back for half a second after a move out of it.

    We need no pairs, and editors that keep backups elsewhere move on every save. The setting is
    private to watchdog. Without it we still see every event, only later.
    """
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):
            from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

            InotifyMoveEventGrouper.delay = 0


def _identity(path: str) -> _Identity:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mode
