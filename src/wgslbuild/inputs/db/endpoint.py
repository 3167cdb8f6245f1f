"""A remote cache's address and credentials."""

import base64
import os
import re
from urllib.parse import quote, unquote, urlsplit

from wgslbuild import __version__
from wgslbuild.base.diagnostics import ConfigError

TOKEN_VARIABLE = "WGSLBUILD_CACHE_TOKEN"

_KEPT_IN_URLS = "/%:@!$&'()*+,;=?"


class Endpoint:
    """`url` is safe to print."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            host, self.port = (parts.hostname or "").encode("idna").decode(), parts.port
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
        self.host, self._path = host, path
        self.uses_tls = parts.scheme == "https"

    def target(self, key: str) -> str:
        return f"{self._path}/{key}{self._query}"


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
