"""The latest build, handed from the watch loop to the server's threads."""

import threading
from typing import Any, NamedTuple

from wgslbuild.editing.live.loop import Round
from wgslbuild.editing.live.served import Served
from wgslbuild.editing.live.status import Status

EVENT_FORMAT = 1


class Update(NamedTuple):
    number: int
    served: Served
    status: Status

    def event(self, known: "Update | None") -> dict[str, Any]:
        """The event to send to a client whose last known state is `known`."""
        before, now = known.served.entries if known else {}, self.served.entries
        report = self.status.report
        # Its manifest has the interface, which the config can change while the WGSL stays.
        touched = {
            key: passed
            for key, passed in now.items()
            if key not in before or before[key].entry.manifest_line != passed.entry.manifest_line
        }
        return {
            "format": EVENT_FORMAT,
            "build": self.number,
            "ok": report.ok,
            "changed": {
                key: entry.digest
                for key, entry in touched.items()
                if key not in before or before[key].digest != entry.digest
            },
            "interfaces": {
                key: passed.entry.manifest["interfaceDigest"] for key, passed in touched.items()
            },
            "removed": [key for key in before if key not in now],
            "engines": report.engines,
            "diagnostics": [diagnostic.to_json() for diagnostic in report.diagnostics],
        }


class Feed:
    """There is no queue: a slow client skips to the latest update and delays nobody."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._latest: Update | None = None

    def publish(self, latest: Round) -> None:
        last = self._latest
        update = Update(
            last.number + 1 if last else 1,
            Served(latest.build, last.served if last else None),
            Status(latest.build, latest.report, latest.inputs, last.status if last else None),
        )
        with self._changed:
            self._latest = update
            self._changed.notify_all()

    def latest(self) -> Update:
        """Waits for the first build."""
        with self._changed:
            update = self._changed.wait_for(lambda: self._latest)
        assert update
        return update

    def after(self, known: Update, timeout: float) -> Update | None:
        with self._changed:
            is_new = self._changed.wait_for(lambda: self._latest is not known, timeout)
            return self._latest if is_new else None
