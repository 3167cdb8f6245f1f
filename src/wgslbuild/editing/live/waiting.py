"""Sleeping until the disk differs from what the last build saw, by events or by polling."""

import threading
import time
from collections.abc import Callable

from wgslbuild.editing.live.baseline import BuildBaseline, FileChange
from wgslbuild.editing.live.events import Events
from wgslbuild.editing.live.plan import make_plan

_POLL_SECONDS = 0.2
# In a very large project or on a slow mount, polling slows down to keep to this share of the time.
_POLL_DUTY = 0.05
# How often to look for what sends no event. It also lets Ctrl-C through on Windows.
_HEARTBEAT_SECONDS = 1.0
# How long a file may be gone or empty before that counts as its new state.
_MIDWAY_SECONDS = 0.15
_MIDWAY_STEP_SECONDS = 0.01
# After this long, build even if the files are still changing.
_PATIENCE_SECONDS = 2.0


class Waiter:
    def __init__(self, root: str, poll: bool, tell_user: Callable[[str], None]) -> None:
        """`tell_user` is called when events fail and polling takes over."""
        self._root = root
        self._tell_user = tell_user
        self._notified = threading.Event()
        self._events = None if poll else Events(self.notify)

    def notify(self) -> None:
        """Have `wait` look again. Any thread may call it."""
        self._notified.set()

    def wait(
        self, baseline: BuildBaseline, also: list[str], is_due: Callable[[], bool]
    ) -> list[FileChange]:
        """Returns when something has changed or `is_due`, which may depend on the files `also`."""
        while True:
            self._follow(baseline, also)
            started = time.monotonic()
            # This finds what changed during the build, or before its folder was watched.
            if not (self._notified.is_set() or baseline.changes() or is_due()):
                self._sleep(time.monotonic() - started)
            if (changes := self._settled(baseline)) or is_due():
                return changes

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    def _follow(self, baseline: BuildBaseline, also: list[str]) -> None:
        """Repeats until the plan is stable: a folder can appear between planning and watching."""
        try:
            while self._events and self._events.follow(
                make_plan(self._root, [*baseline.files, *also], baseline.folders)
            ):
                pass
        except (OSError, RuntimeError) as error:
            self.close()
            self._tell_user(f"cannot watch for events ({error}), so polling instead")

    def _sleep(self, seconds_per_look: float) -> None:
        if self._events is None:
            self._notified.wait(max(_POLL_SECONDS, 2 * seconds_per_look / _POLL_DUTY))
            return
        while not self._notified.wait(_HEARTBEAT_SECONDS) and not self._events.is_stale():
            pass

    def _settled(self, baseline: BuildBaseline) -> list[FileChange]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        midway_since: dict[str, float] = {}
        while True:
            self._notified.clear()
            now = time.monotonic()
            pause = self._events.seconds_to_settle() if self._events else 0
            if pause <= 0 or now > deadline:
                touched = self._events.take_touched() if self._events else ()
                changes = (not midway_since and baseline.edits(touched)) or baseline.changes()
                since = [midway_since.setdefault(c.path, now) for c in changes if c.midway]
                if now > deadline or all(now - start > _MIDWAY_SECONDS for start in since):
                    return changes
                pause = _MIDWAY_STEP_SECONDS
            self._notified.wait(pause)
