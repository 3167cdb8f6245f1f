"""Which requests the server accepts, and which files on disk it may read.

Any web page can send requests to localhost. Such a request is recognised by its `Origin` header or,
after DNS rebinding, by its `Host` header.
"""

import ipaddress
import os
import re
from collections.abc import Iterable

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.paths import path_fault
from wgslbuild.inputs.db.files import join

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::\d{1,5})?")
_SCHEME = re.compile(r"^https?://")


class Hosts:
    def __init__(self, allowed: Iterable[str]) -> None:
        """Each of `allowed` is a host name, or an origin whose host is meant."""
        self._allowed = set()
        for given in allowed:
            name = _name_in(_SCHEME.sub("", given).removesuffix("/"))
            if name is None:
                hint = "give one name or address, such as dev.example.test"
                raise ConfigError(f"--allow-host: '{given}' is not a host", hint=hint)
            self._allowed.add(name)

    def has(self, authority: str) -> bool:
        name = _name_in(authority)
        return name is not None and (name in self._allowed or _is_local(name))

    def has_origin(self, origin: str) -> bool:
        return bool(_SCHEME.match(origin)) and self.has(_SCHEME.sub("", origin))


def read_inside(folder: str, name: str) -> bytes | None:
    """A plain file that is really under `folder`, once links are followed, and is not hidden."""
    # On Windows a colon names a drive, or a hidden stream of a file.
    if path_fault(name) or (os.name == "nt" and ":" in name):
        return None
    inside = os.path.join(os.path.realpath(folder), "")
    path = os.path.realpath(join(folder, name))
    if not path.startswith(inside) or not os.path.isfile(path):
        return None
    if any(part.startswith(".") for part in path[len(inside) :].split(os.sep)):
        return None
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except OSError:
        return None


def _name_in(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2]).removesuffix(".") if match else None


def _is_local(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
