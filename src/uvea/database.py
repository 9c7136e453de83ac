"""SQLite for people's work: versioned, shared by threads, and on the disk before a call returns."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uvea.errors import StorageError, UveaError


class Database:
    """`migrations[n]` takes format n to n + 1. A released one is never changed: a new format appends one."""

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]]) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._explaining():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            # No write-ahead log, so that a copy of the one file is a whole backup, and network drives work.
            self.rows("PRAGMA synchronous = EXTRA")
            if (found := self._format()) > len(migrations):
                raise UveaError(f"{path}: made by a newer uvea (format {found}). Upgrade uvea to open it.")
            if found < len(migrations):
                with self.transaction():
                    for migration in migrations[self._format() :]:
                        for statement in migration:
                            self.rows(statement)
                    self.rows(f"PRAGMA user_version = {len(migrations)}")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def rows(self, statement: str, *values: Any) -> list[Any]:
        with self._lock, self._explaining():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._explaining(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def _format(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"{self.path}: {error}. Check that the disk has room and that you may write here; "
                "if the file is damaged, restore it from a backup."
            ) from error
