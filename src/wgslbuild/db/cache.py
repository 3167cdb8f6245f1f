"""The local content-addressed store: keys to bytes, in SQLite. Trouble with it costs only time.

One database and not a file an entry, because a cold build stores thousands of small results and
SQLite already makes that atomic and safe between processes.
"""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.db import records

DATABASE = "steps-1.sqlite"
DEFAULT_MAX_BYTES = 512 * 2**20

_SCHEMA = """CREATE TABLE IF NOT EXISTS entries
    (key TEXT PRIMARY KEY, step TEXT, remote INTEGER, used INTEGER, sealed BLOB)"""
_BUSY_SECONDS = 5
_KEYS_A_QUERY = 500
_PENDING_ENTRIES = 2000
# Marking every hit as used would make each build a write.
_USE_RESOLUTION_SECONDS = 3600
# Collecting down to the limit itself would collect again on the next build.
_COLLECT_TO = 0.75
_DATABASE_SHARE = 0.75
_HASH_LENGTH = 64


class Stored(NamedTuple):
    data: bytes
    remote: bool
    """Whether it first came from a remote cache."""


def seal(key: str, data: bytes) -> bytes:
    """`data` behind a checksum that also ties it to its key."""
    return content_hash(key.encode() + data).encode() + data


def unseal(key: str, sealed: object) -> bytes | None:
    """The data, or `None` if the entry is damaged or belongs to another key."""
    if not isinstance(sealed, bytes):
        return None
    data = sealed[_HASH_LENGTH:]
    return data if seal(key, data) == sealed else None


class Cache:
    """With no folder it keeps nothing."""

    def __init__(self, folder: str | None, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self._path = os.path.join(folder, DATABASE) if folder else None
        self._connection: sqlite3.Connection | None = None
        self._pending: dict[str, tuple[str, Stored]] = {}
        self._used: list[str] = []
        self._failed = False

    def get_many(self, keys: Sequence[str]) -> dict[str, Stored]:
        found = {key: self._pending[key][1] for key in keys if key in self._pending}
        if not keys or not self._exists():
            return found
        long_ago = time.time() - _USE_RESOLUTION_SECONDS
        with self._database() as database:
            if database is None:
                return found
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                query = "SELECT key, remote, used < ?, sealed FROM entries WHERE key IN ({})"
                rows = database.execute(query.format(",".join("?" * len(some))), [long_ago, *some])
                for key, remote, is_old, sealed in rows:
                    if (data := unseal(str(key), sealed)) is not None:
                        found.setdefault(key, Stored(data, bool(remote)))
                        if is_old:
                            self._used.append(key)
        return found

    def put(self, key: str, step: str, stored: Stored) -> None:
        if self._path:
            self._pending[key] = step, stored
            if len(self._pending) >= _PENDING_ENTRIES:
                self.write_pending()

    def flush(self) -> None:
        """End a build: write what is pending, keep to the size limit and let go of the file."""
        self.write_pending()
        if self._database_size() > self.max_bytes * _DATABASE_SHARE:
            self.collect(self.max_bytes * _COLLECT_TO)
        self._disconnect()
        self._failed = False

    def size(self) -> int:
        return self._database_size() + (records.size(self.folder) if self.folder else 0)

    def trim_records(self, max_bytes: float | None = None) -> None:
        """Records of whole builds get the share of the limit that the database does not."""
        if self.folder:
            limit = self.max_bytes if max_bytes is None else max_bytes
            records.trim(self.folder, limit * (1 - _DATABASE_SHARE))

    def _database_size(self) -> int:
        try:
            return os.path.getsize(self._path) if self._path else 0
        except OSError:
            return 0

    def usage(self) -> dict[str, tuple[int, int]]:
        """The number of entries and their bytes, by step."""
        if self._exists():
            with self._database() as database:
                query = "SELECT step, count(*), sum(length(sealed)) FROM entries GROUP BY step"
                rows = database.execute(query) if database else ()
                return {str(step): (count, size or 0) for step, count, size in rows}
        return {}

    def collect(self, max_bytes: float) -> None:
        """Drop what was used longest ago until the cache is at most this large."""
        self.trim_records(max_bytes)
        allowed = int(max_bytes * _DATABASE_SHARE)
        if self._exists():
            with self._database() as database:
                while database and (size := self._database_size()) > allowed:
                    (count,) = database.execute("SELECT count(*) FROM entries").fetchone()
                    database.execute(
                        "DELETE FROM entries WHERE rowid IN"
                        " (SELECT rowid FROM entries ORDER BY used, rowid LIMIT ?)",
                        [count - count * allowed // size],
                    )
                    database.commit()
                    database.execute("VACUUM")
                    if not count:
                        break

    def write_pending(self) -> None:
        if not (self._pending or self._used):
            return
        now = int(time.time())
        pending, self._pending = self._pending, {}
        used, self._used = self._used, []
        # The second attempt serves when the first found the file damaged and removed it.
        for _ in range(2):
            with self._database() as database:
                if database:
                    database.executemany(
                        "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)",
                        (
                            (key, step, stored.remote, now, seal(key, stored.data))
                            for key, (step, stored) in pending.items()
                        ),
                    )
                    database.executemany(
                        "UPDATE entries SET used = ? WHERE key = ?", ((now, key) for key in used)
                    )
                    database.commit()
                    return

    def _exists(self) -> bool:
        return bool(self._connection or (self._path and os.path.exists(self._path)))

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection | None]:
        """The connection if there is one to be had. Its errors end the block, silently."""
        if self._connection is None and not self._failed:
            with self._forgiving():
                self._connect()
        with self._forgiving():
            yield self._connection

    def _connect(self) -> None:
        assert self.folder and self._path
        records.make_cache_folder(self.folder)
        self._connection = sqlite3.connect(self._path, _BUSY_SECONDS, check_same_thread=False)
        # A power cut may then damage the file, which is a miss like any other damage.
        self._connection.execute("PRAGMA synchronous = OFF")
        self._connection.execute(_SCHEMA)

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            self._disconnect()
            # The file is sound when another build holds it or the disk is full.
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            busy = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
            self._failed = isinstance(error, OSError) or code in busy or not self._remove()

    def _remove(self) -> bool:
        try:
            os.remove(self._path or "")
        except OSError:
            return False
        return True

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
