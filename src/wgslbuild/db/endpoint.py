"""HTTP requests to a remote cache. No message from here holds a credential or the server's text."""

import base64
import contextlib
import http.client
import math
import os
import re
import socket
import ssl
import time
from urllib.parse import quote, unquote, urlsplit

from wgslbuild import __version__
from wgslbuild.base.diagnostics import ConfigError

TOKEN_VARIABLE = "WGSLBUILD_CACHE_TOKEN"
MAX_ENTRY_BYTES = 4 * 2**20

_RETRIES = 2
_KEPT_IN_URLS = "/%:@!$&'()*+,;=?"
_HINTS = {
    401: f"check {TOKEN_VARIABLE}",
    403: f"check {TOKEN_VARIABLE}, or pass --remote-read-only",
    404: "create the cache's folder on the server",
    405: "allow PUT on the server, or pass --remote-read-only",
    409: "create the cache's folder on the server",
    500: "see the server's log; its disk may be full",
    507: "free some space on the server",
}


class ServerTrouble(Exception):
    """`str()` of it completes the sentence "the remote cache ..."."""

    def __init__(self, problem: str, hint: str | None = None) -> None:
        super().__init__(problem)
        self.hint = hint


class Refused(ServerTrouble):
    """The server is there, and said no."""

    def __init__(self, method: str, status: int) -> None:
        phrase = http.client.responses.get(status, "")
        redirect = "redirects are not followed: give the final URL" if status // 100 == 3 else None
        super().__init__(
            f"answered a {method} with {status} {phrase}".strip(), _HINTS.get(status, redirect)
        )


class Endpoint:
    """Where the cache is, and how to sign in. `url` is fit to print."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            host, self._port = (parts.hostname or "").encode("idna").decode(), parts.port
            path = quote(parts.path.rstrip("/"), _KEPT_IN_URLS)
            self._query = "?" + quote(parts.query, _KEPT_IN_URLS) if parts.query else ""
        except ValueError:
            raise _bad_url() from None
        # An unescaped "/", "?" or "#" in a password would move the rest of it out of the host part.
        misplaced = "@" in parts.path + parts.query + parts.fragment
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[!-~]+", host) or misplaced:
            raise _bad_url()
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.headers = {"User-Agent": f"wgslbuild/{__version__}"}
        if authorization := _authorization(parts.username, parts.password):
            self.headers["Authorization"] = authorization
        self._host, self._path = host, path
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None

    def target(self, key: str) -> str:
        return f"{self._path}/{key}{self._query}"

    def connection(self, timeout: float) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(
                self._host, self._port or 443, timeout=timeout, context=self._tls
            )
        return http.client.HTTPConnection(self._host, self._port or 80, timeout=timeout)


class Connection:
    """One thread's connection, kept open between requests. Methods raise `ServerTrouble`."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._http = endpoint.connection(timeout)
        self.quickest = math.inf
        """The fewest seconds that a request has taken."""

    def get(self, key: str) -> bytes | None:
        """`None` if there is no such entry. One that is too large comes back cut short."""
        status, body = self._request("GET", key, None)
        if status not in (200, 404, 410):
            raise Refused("GET", status)
        return body if status == 200 else None

    def put(self, key: str, body: bytes) -> None:
        status, _ = self._request("PUT", key, body)
        if status // 100 != 2:
            raise Refused("PUT", status)

    def close(self) -> None:
        self._http.close()

    def _request(
        self, method: str, key: str, body: bytes | None, retries: int = _RETRIES
    ) -> tuple[int, bytes]:
        began = time.perf_counter()
        try:
            self._http.request(method, self._endpoint.target(key), body, self._endpoint.headers)
            # Some servers hold a body back until its headers are acknowledged, 40 ms later.
            if hasattr(socket, "TCP_QUICKACK"):
                with contextlib.suppress(OSError):
                    self._http.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            with self._http.getresponse() as response:
                data = response.read(MAX_ENTRY_BYTES)
                if not response.isclosed():
                    self.close()
            self.quickest = min(self.quickest, time.perf_counter() - began)
            return response.status, data
        except (OSError, ValueError, http.client.HTTPException) as error:
            self.close()
            # A server may drop a connection that it finds idle, or a new one while it is busy.
            if retries and isinstance(error, ConnectionError | ssl.SSLEOFError):
                return self._request(method, key, body, retries - 1)
            raise ServerTrouble(_describe(error)) from None


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "is too slow"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message})"
    if isinstance(error, OSError):
        return f"cannot be reached ({error.strerror or 'it closed the connection'})"
    return "does not answer in HTTP"


def _authorization(user: str | None, password: str | None) -> str | None:
    if user or password:
        pair = f"{unquote(user or '')}:{unquote(password or '')}".encode(errors="replace")
        return f"Basic {base64.b64encode(pair).decode()}"
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ConfigError(f"{TOKEN_VARIABLE} holds a space or a character that is not ASCII")
    return f"Bearer {token}" if token else None


def _bad_url() -> ConfigError:
    return ConfigError(
        "--remote-cache needs an http:// or https:// URL",
        hint="as in https://cache.example.com/wgslbuild; percent-encode any '@', '/', '?' or '#' "
        "in a password",
    )
