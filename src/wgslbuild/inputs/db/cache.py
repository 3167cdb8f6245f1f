"""The local cache: keys to bytes, in SQLite. If it fails, a build is only slower.

It is one database rather than a file per entry, because a cold build stores thousands of small
results, and SQLite makes that atomic and safe between processes.
"""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from wgslbuild.base.hashing import content_hash
from wgslbuild.inputs.db import records

DATABASE = "steps-1.sqlite"
DEFAULT_MAX_BYTES = 512 * 2**20

_SCHEMA = """CREATE TABLE IF NOT EXISTS entries
    (key TEXT PRIMARY KEY, step TEXT, remote INTEGER, used INTEGER, sealed BLOB)"""
# Most entries are a few kilobytes. With smaller pages, a large build writes twice as slowly.
_PAGE_BYTES = 16384
_BUSY_SECONDS = 5
_TROUBLE = (sqlite3.Error, OSError, UnicodeError)
_PENDING_ENTRIES = 2000
# Marking every hit as used would make each build a write.
_USE_RESOLUTION_SECONDS = 3600
# Shrink to below the limit, or the next build would have to shrink the cache again.
_COLLECT_TO = 0.75
_DATABASE_SHARE = 0.75
_HASH_LENGTH = 64


class Row(NamedTuple):
    data: bytes
    remote: bool
    """Whether it first came from a remote cache."""
    outdated: bool = False
    """If so, it is dropped before entries that are in use."""


def seal(key: str, data: bytes) -> bytes:
    """Prefixes `data` with a checksum of both the data and its key."""
    return _checksum(key, data) + data


def unseal(key: str, sealed: object) -> bytes | None:
    """The data, or `None` if the entry is damaged or belongs to another key."""
    if not isinstance(sealed, bytes):
        return None
    data = sealed[_HASH_LENGTH:]
    return data if _checksum(key, data) == sealed[:_HASH_LENGTH] else None


def _checksum(key: str, data: bytes) -> bytes:
    return content_hash(key.encode(), data).encode()


class Cache:
    """The local cache. With no folder it keeps nothing."""

    def __init__(self, folder: str | None, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self._path = os.path.join(folder, DATABASE) if folder else None
        self._connection: sqlite3.Connection | None = None
        self._pending: dict[str, tuple[str, Row]] = {}
        self._may_write = True
        self._used: list[str] = []
        self._failed = False
        self._verified = False
        self._is_reading = False
        self._keys: set[str] | None = None if self._exists() else set()
        """All keys in a database that this run began, which saves asking for the others."""

    @property
    def is_new(self) -> bool:
        return self._keys is not None

    def has(self, key: str) -> bool:
        return key in self._pending or self._select("1", key) is not None

    def get(self, key: str) -> Row | None:
        if key in self._pending:
            return self._pending[key][1]
        remote, used, sealed = self._select("remote, used, sealed", key) or (0, 0, None)
        if (data := unseal(key, sealed)) is None:
            if sealed is not None and not self._verified:
                self._verify()
            return None
        if type(used) is not int or used < time.time() - _USE_RESOLUTION_SECONDS:
            self._used.append(key)
        return Row(data, bool(remote))

    def _verify(self) -> None:
        """Check the database after a damaged entry: a damaged index would keep losing entries."""
        self._verified = True
        with self._database() as database:
            if database and database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("the file is damaged")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Keep the file locked from one hit to the next, which halves the time of a lookup.

        A miss lets go, since real work follows and other builds cannot write meanwhile.
        """
        self._is_reading = True
        try:
            yield
        finally:
            self._is_reading = False
            self._unlock()

    def _unlock(self) -> None:
        if self._connection and self._connection.in_transaction:
            self._connection.rollback()

    def _select(self, columns: str, key: str) -> tuple[Any, ...] | None:
        if self._keys is not None and key not in self._keys:
            return None
        if self._connection is None and self._exists():
            self._open()
        if (connection := self._connection) is None:
            return None
        try:
            statement = f"SELECT {columns} FROM entries WHERE key = ?"
            rows = connection.execute(statement, (key,)).fetchall()
            if not rows:
                self._unlock()
            elif self._is_reading and not connection.in_transaction:
                connection.execute("BEGIN")
        except _TROUBLE as error:
            self._give_up(error)
            return None
        return rows[0] if rows else None

    def put(self, key: str, step: str, row: Row) -> None:
        if self._path:
            if self._may_write and len(self._pending) >= _PENDING_ENTRIES:
                self.write_pending()
            self._pending[key] = step, row

    def take_pending(self) -> list[tuple[str, str, bytes, bool]]:
        """Takes a worker's writes for its parent: each key, step, data and `outdated`."""
        pending, self._pending, self._may_write = self._pending, {}, False
        return [(key, step, row.data, row.outdated) for key, (step, row) in pending.items()]

    def flush(self) -> None:
        """End a build: write what is pending, keep to the size limit and let go of the file."""
        self.write_pending()
        if self._database_size() > self.max_bytes * _DATABASE_SHARE:
            self.collect(self.max_bytes * _COLLECT_TO)
        self.disconnect()
        self._failed, self._keys = False, None

    def size(self) -> int:
        return self._database_size() + (records.size(self.folder) if self.folder else 0)

    def trim_records(self, max_bytes: float | None = None) -> None:
        """Records of whole builds may use whatever part of the size limit the database leaves."""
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
        self._unlock()  # two readers that both went on to write would wait for each other
        now = int(time.time())
        earlier = now - _USE_RESOLUTION_SECONDS
        pending, self._pending = self._pending, {}
        used, self._used = self._used, []
        if self._keys is not None:
            self._keys.update(pending)
        rows = [
            (key, step, remote, earlier if outdated else now, seal(key, data))
            for key, (step, (data, remote, outdated)) in pending.items()
        ]
        # Try twice: the first attempt may find the file damaged and remove it.
        for _ in range(2):
            with self._database() as database:
                if database:
                    database.executemany(
                        "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)",
                        rows,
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
        """The connection, if one can be opened. A database error silently ends the block."""
        if self._connection is None:
            self._open()
        try:
            yield self._connection
        except _TROUBLE as error:
            self._give_up(error)

    def _open(self) -> None:
        if self._failed or not (self.folder and self._path):
            return
        try:
            records.make_cache_folder(self.folder)
            self._connection = sqlite3.connect(
                self._path, timeout=_BUSY_SECONDS, check_same_thread=False
            )
            # A power cut may then damage the file, which is a miss like any other damage.
            self._connection.execute("PRAGMA synchronous = OFF")
            self._connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
            self._connection.execute(_SCHEMA)
        except _TROUBLE as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """A damaged file is removed. One that is busy, or on a full disk, is left for next time."""
        self.disconnect()
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        busy = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        self._failed = isinstance(error, OSError) or code in busy or not self._remove()

    def _remove(self) -> bool:
        try:
            os.remove(self._path or "")
        except OSError:
            return False
        return True

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
