"""A cache that a team shares: checksummed entries at `URL/<key>`, by plain GET and PUT.

A failing server causes at most one warning and a limited wait in each run.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, plural
from wgslbuild.base.report import REMOTE_CACHE_CODE
from wgslbuild.inputs.db.cache import seal, unseal
from wgslbuild.inputs.db.client import MAX_ENTRY_BYTES, Client, Refused, ServerTrouble
from wgslbuild.inputs.db.endpoint import Endpoint
from wgslbuild.inputs.db.transfers import Transfers

PATIENCE_SECONDS = 5.0
# A watcher must not wait for a dead server on every save.
_REST_SECONDS = 60.0


@dataclass
class _RemoteRun:
    """One run's state, so that threads that outlive their run cannot affect the next."""

    transfers: Transfers
    arrived: dict[str, bytes] = field(default_factory=dict)
    """Downloads that no `fetch` has returned yet."""
    fetched: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    damaged: set[str] = field(default_factory=set)
    refusal: Refused | None = None
    """Of a write. Reading goes on."""

    def read(self, key: str, client: Client) -> bytes | None:
        sealed = client.get(key)
        data = unseal(key, sealed)
        if sealed is not None and data is None:
            self.damaged.add(key)
        return data

    def download(self, key: str, client: Client) -> None:
        if (data := self.read(key, client)) is not None:
            self.arrived[key] = data

    def write(self, key: str, data: bytes, client: Client) -> None:
        sealed = seal(key, data)
        if self.refusal or len(sealed) >= MAX_ENTRY_BYTES:
            return
        try:
            client.put(key, sealed)
        except Refused as refusal:
            self.refusal = refusal
        else:
            self.stored.add(key)

    def write_if_lacking(self, key: str, data: bytes, client: Client) -> None:
        if not self.refusal and self.read(key, client) is None:
            self.write(key, data, client)


class RemoteCache:
    def __init__(self, url: str, read_only: bool, patience: float = PATIENCE_SECONDS) -> None:
        self._endpoint = Endpoint(url)
        self._read_only = read_only
        self._patience = patience
        self._run = _RemoteRun(Transfers(self._endpoint, patience))
        self._rests_until = 0.0

    def request(self, keys: Sequence[str]) -> None:
        self._run.transfers.start_urgent([partial(self._run.download, key) for key in keys])

    def fetch(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        run = self._run
        self.request(keys)
        run.transfers.wait_for_urgent()
        entries = {key: run.arrived.pop(key) for key in run.arrived.copy()}
        run.fetched.update(entries)
        return entries

    def publish(self, key: str, data: bytes) -> None:
        if not self._read_only:
            self._run.transfers.start(partial(self._run.write, key, data))

    def offer(self, key: str, data: bytes) -> None:
        if not self._read_only:
            self._run.transfers.start(partial(self._run.write_if_lacking, key, data))

    def finish(self) -> tuple[dict[str, Any], list[Diagnostic]]:
        """End a run: wait for the writes, then give the report's member and at most one warning."""
        run = self._run
        run.transfers.drain()
        summary = {
            "url": self._endpoint.url,
            "readOnly": self._read_only,
            "fetched": len(run.fetched),
            "stored": len(run.stored),
        }
        warnings = self._warnings(run)
        self.close()
        self._run = _RemoteRun(self._next_transfers(run.transfers))
        return summary, warnings

    def close(self) -> None:
        self._run.transfers.close()

    def _next_transfers(self, last: Transfers) -> Transfers:
        if last.trouble:
            self._rests_until = self._rests_until or time.monotonic() + _REST_SECONDS
            if time.monotonic() < self._rests_until:
                return last
        self._rests_until = 0.0
        return Transfers(self._endpoint, self._patience)

    def _warnings(self, run: _RemoteRun) -> list[Diagnostic]:
        trouble: ServerTrouble | None = run.transfers.trouble or run.refusal
        problems = []
        if damaged := run.damaged.copy():
            entries = plural(len(damaged), "damaged entry", "damaged entries")
            problems.append(f"held {entries} ({len(damaged & run.stored)} replaced)")
        if trouble:
            lost = "results were not stored" if trouble is run.refusal else "it was left out"
            problems.append(f"{trouble}, so {lost}")
        if not problems:
            return []
        message = f"the remote cache at {self._endpoint.url} {' and '.join(problems)}"
        hint = trouble.hint if trouble else None
        return [Diagnostic("warning", REMOTE_CACHE_CODE, message, hint=hint)]
