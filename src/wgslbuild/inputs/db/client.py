"""HTTP requests to a remote cache. Messages never include credentials or the server's text."""

import contextlib
import http.client
import socket
import ssl
import weakref
from typing import Any

import urllib3
from urllib3.exceptions import ClosedPoolError, HTTPError

from wgslbuild.inputs.db.endpoint import TOKEN_VARIABLE, Endpoint

MAX_ENTRY_BYTES = 4 * 2**20
MOST_CONNECTIONS = 32
"""For reading, and as many again for writing."""

_RETRIES = 2
# An entry that is cut short or encoded fails its checksum, and so counts as damaged.
_OPTIONS: dict[str, Any] = dict.fromkeys(
    ("retries", "redirect", "preload_content", "decode_content", "enforce_content_length"), False
)
_HINTS = {
    401: f"check {TOKEN_VARIABLE}",
    403: f"check that {TOKEN_VARIABLE} may read this cache",
    500: "see the server's log",
}
_WRITING_HINTS = _HINTS | {
    403: f"check that {TOKEN_VARIABLE} may write to it, or pass --remote-read-only",
    404: "create the cache's folder on the server",
    405: "allow PUT on the server, or pass --remote-read-only",
    409: "create the cache's folder on the server",
    500: "see the server's log; its disk may be full",
    507: "free some space on the server",
}


class ServerTrouble(Exception):
    """The server failed. The error's text completes the sentence "the remote cache ..."."""

    def __init__(self, problem: str, hint: str | None = None) -> None:
        super().__init__(problem)
        self.hint = hint


class Refused(ServerTrouble):
    """The server answered, and refused the request."""

    def __init__(self, method: str, status: int) -> None:
        phrase = http.client.responses.get(status, "")
        redirect = "redirects are not followed: give the final URL" if status // 100 == 3 else None
        hint = (_WRITING_HINTS if method == "PUT" else _HINTS).get(status, redirect)
        super().__init__(f"answered a {method} with {status} {phrase}".strip(), hint)


class Client:
    """Any thread may use it. `get` and `put` raise `ServerTrouble`."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._tls = ssl.create_default_context() if endpoint.uses_tls else None
        self._sockets: weakref.WeakValueDictionary[int, socket.socket]
        self._sockets = weakref.WeakValueDictionary()
        self._closed = False
        self._pool = self._new_pool()

    def get(self, key: str) -> bytes | None:
        """Returns an entry, or `None` if there is none.

        One that is too large comes back cut short.
        """
        status, body = self._request("GET", key, None)
        if status not in (200, 404, 410):
            raise Refused("GET", status)
        return body if status == 200 else None

    def put(self, key: str, body: bytes) -> None:
        status, _ = self._request("PUT", key, body)
        if status // 100 != 2:
            raise Refused("PUT", status)

    def reconnect(self) -> None:
        """Close the idle connections now, and the busy ones once they are answered."""
        old, self._pool = self._pool, self._new_pool()
        old.close()

    def close(self) -> None:
        """Also cuts off the requests under way: a trickle of bytes would never time out."""
        self._closed = True
        self._pool.close()
        for reference in self._sockets.valuerefs():
            if opened := reference():
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(opened, socket.SHUT_RDWR)

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        before_response, address = self._before_response, (self._endpoint.host, self._endpoint.port)
        options: dict[str, Any] = {"timeout": self._timeout, "maxsize": 2 * MOST_CONNECTIONS}
        pool = (
            urllib3.HTTPSConnectionPool(*address, ssl_context=self._tls, **options)
            if self._tls
            else urllib3.HTTPConnectionPool(*address, **options)
        )

        class Connection(pool.ConnectionCls):  # type: ignore[name-defined, misc]
            def getresponse(self) -> Any:
                before_response(self.sock)
                return super().getresponse()

        pool.ConnectionCls = Connection
        return pool

    def _before_response(self, opened: socket.socket) -> None:
        self._sockets[id(opened)] = opened
        if self._closed:
            raise ConnectionAbortedError
        # Some servers hold a body back until its headers are acknowledged, 40 ms later.
        if hasattr(socket, "TCP_QUICKACK"):
            with contextlib.suppress(OSError):
                opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _request(
        self, method: str, key: str, body: bytes | None, retries: int = _RETRIES
    ) -> tuple[int, bytes]:
        target, headers = self._endpoint.target(key), self._endpoint.headers
        try:
            with self._pool.urlopen(method, target, body, headers, **_OPTIONS) as response:
                return response.status, response.read(MAX_ENTRY_BYTES)
        except (HTTPError, ValueError) as error:
            cause = _root_cause(error)
            # A server may drop a connection that it finds idle, or a new one while it is busy.
            dropped = isinstance(cause, ConnectionError | ssl.SSLEOFError)
            if (dropped or isinstance(error, ClosedPoolError)) and retries and not self._closed:
                return self._request(method, key, body, retries - 1)
            raise ServerTrouble(_describe(cause)) from None


def _root_cause(error: BaseException) -> BaseException:
    """The socket's own error, which urllib3 wraps."""
    while isinstance(error, HTTPError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return error


def _describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "is too slow"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message})"
    if isinstance(error, OSError):
        return f"cannot be reached ({error.strerror or 'it closed the connection'})"
    return "does not answer in HTTP"
