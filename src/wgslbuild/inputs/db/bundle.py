"""Many results in one record, for those that every build needs all of.

Loading them takes a third of the time that a lookup for each would. The record is written again
only when a good part of it is out of date, so a small edit does not pay for that.
"""

import pickle
from collections.abc import Collection
from typing import Any

from wgslbuild.inputs.db import records
from wgslbuild.inputs.db.cache import Cache
from wgslbuild.inputs.db.store import unpickle
from wgslbuild.inputs.db.tool import tool_hash

_SHARE_WORTH_SAVING = 1 / 16

Bundled = tuple[str, dict[tuple[str, str], object], Any]
"""A key, the inputs that were read with their fingerprints, and the result."""


class Bundle:
    def __init__(self) -> None:
        self.results: dict[str, Bundled] = {}
        """The latest for each name."""
        self.new: dict[str, Bundled] = {}
        """Those that this run has made."""
        self._received: list[tuple[dict[str, Bundled], bytes]] = []
        """What workers have sent, which need not be pickled again."""
        self._cache, self._key = Cache(None), ""

    def open(self, cache: Cache, name: str) -> None:
        """A workspace keeps it open from one run to the next."""
        key = f"bundle {name} {tool_hash()}"
        if cache.folder and (cache.folder, key) != (self._cache.folder, self._key):
            self.results = {}
            for part in records.load_with_blobs(cache.folder, key)[1]:
                self.results |= unpickle(part) or {}
        self._cache, self._key, self.new, self._received = cache, key, {}, []

    def add(self, results: dict[str, Bundled]) -> None:
        self.results |= results
        self.new |= results

    def take_new(self) -> bytes:
        """Takes a worker's new results, for its parent to `receive`."""
        for name in self.new:
            del self.results[name]
        return pickle.dumps(self.new, -1)

    def receive(self, part: bytes) -> None:
        self.add(results := pickle.loads(part))
        self._received.append((results, part))

    def save(self, names: Collection[str]) -> None:
        """Saves the results for `names`, which are those still in use."""
        self.results = {name: self.results[name] for name in names if name in self.results}
        if self._cache.folder and len(self.new) > len(names) * _SHARE_WORTH_SAVING:
            sent = {name: each for results, _ in self._received for name, each in results.items()}
            rest = {name: each for name, each in self.results.items() if sent.get(name) is not each}
            parts = [*(part for _, part in self._received), pickle.dumps(rest, -1)]
            records.save(self._cache.folder, self._key, None, parts)
            self._cache.trim_records()
