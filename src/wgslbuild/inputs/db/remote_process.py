"""The remote cache's client in a process of its own, so that the build goes on while it works.

Importing an HTTP library and making a request for each verdict take as long as reflection does.
"""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from wgslbuild.base.channel import Channel
from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.report import REMOTE_CACHE_CODE
from wgslbuild.inputs.db.endpoint import Endpoint

# The client gives up on a slow server long before this.
_ANSWER_SECONDS = 600.0


class RemoteProcess:
    """No method raises or waits long, whatever the server does."""

    def __init__(self, url: str, read_only: bool) -> None:
        """Raises a `ConfigError` if the URL or the token is at fault."""
        self._shown_url = Endpoint(url).url
        self._settings = url, read_only
        self._child: Child | None = None
        self._has_requested = False
        self._failure: str | None = None

    def start(self) -> None:
        if self._child or self._failure:
            return
        try:
            self._child = Child(__name__)
            self._child.send(self._settings)
        except OSError as error:
            self._failure = f"could not start ({error.strerror})"

    def request(self, keys: Sequence[str]) -> None:
        """Start downloading these entries. The next `fetch` returns them."""
        if keys:
            self._send("request", list(keys))
            self._has_requested = True

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """Returns the entries that the server has, of these and of any requested before."""
        if not (keys or self._has_requested):
            return {}
        self._has_requested = False
        self._send("fetch", list(keys))
        return self._receive() or {}

    def publish(self, key: str, data: bytes) -> None:
        self._send("publish", key, data)

    def offer(self, key: str, data: bytes) -> None:
        """Upload an entry, unless the server already has a valid one for the key."""
        self._send("offer", key, data)

    def finish(self) -> tuple[dict[str, Any], list[Diagnostic]]:
        """End a run: wait for the writes, then give the report's member and at most one warning."""
        self.fetch([])
        self._send("finish")
        if answer := self._receive():
            return answer[0], list(map(Diagnostic.from_json, answer[1]))
        url, read_only = self._shown_url, self._settings[1]
        message = f"the remote cache at {url} was left out, as its client {self._failure}"
        self._failure = None  # a watcher's next build tries again
        summary = {"url": url, "readOnly": read_only, "fetched": 0, "stored": 0}
        return summary, [Diagnostic("warning", REMOTE_CACHE_CODE, message)]

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _send(self, *message: object) -> None:
        self.start()
        if self._child:
            self._child.send(message)

    def _receive(self) -> Any:
        """Returns the process's next answer, or `None` once it has failed."""
        try:
            return self._child.receive(_ANSWER_SECONDS) if self._child else None
        except ChildEnded as ended:
            self._failure = str(ended)
            self.close()
            return None


def serve(channel: Channel) -> None:
    from wgslbuild.inputs.db.remote import RemoteCache

    messages = iter(channel)
    with contextlib.closing(RemoteCache(*next(messages))) as cache:
        for action, *arguments in messages:
            result = getattr(cache, action)(*arguments)
            if action == "finish":
                channel.send((result[0], [warning.to_json() for warning in result[1]]))
            elif action == "fetch":
                channel.send(result)
