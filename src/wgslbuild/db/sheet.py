"""Many small results in one record, for work that is cheap for an entry and dear for a project.

Formatting an entry costs less than a row in the cache would, yet a build after one edit would
spend a third of its time formatting the entries that did not change.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from wgslbuild.db import records
from wgslbuild.db.versions import code_version, package_version

T = TypeVar("T")

_KEY = "sheet"


class Sheet:
    """With no cache folder it keeps nothing. Keys and values are made of Python's plain types."""

    def __init__(self, cache: str | None = None) -> None:
        self._cache = cache
        self._before: dict[Hashable, Any] | None = None
        self._now: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        if self._cache is None:
            return compute()
        if self._before is None:
            version, known = records.load(self._cache, _KEY) or (None, {})
            self._before = known if version == _version() else {}
        value: T = self._before[key] if key in self._before else compute()
        self._now[key] = value
        return value

    def close(self) -> None:
        """Store what this build used, and keep nothing from now on: a watcher has its memory."""
        if self._cache and self._before is not None and self._now.keys() != self._before.keys():
            records.save(self._cache, _KEY, (_version(), self._now))
        self._cache, self._before, self._now = None, None, {}


def _version() -> str:
    return f"{code_version('')} {package_version('tomli_w')}"
