"""What a results folder remembers between runs, in SQLite, so that memory stays flat however many rows."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uvea.errors import UveaError
from uvea.export.table import Row

FORMAT = 1

# Paths are stored as the system's bytes, because not every file name is valid Unicode.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS rows (
    file BLOB, frame INTEGER, key TEXT, patient TEXT, saved TEXT, row TEXT, UNIQUE (file, frame));
CREATE TABLE IF NOT EXISTS written (name TEXT PRIMARY KEY, digest BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS inputs (
    position INTEGER, file BLOB, absolute BLOB UNIQUE, PRIMARY KEY (position, file)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
"""
_CURRENT = "FROM inputs CROSS JOIN rows USING (file)"
_IN_ORDER = "ORDER BY position, inputs.file, frame"


@dataclass(frozen=True)
class Saved:
    """What decides whether a stored row can be used again."""

    status: str
    frames: int
    extras: Sequence[str]  # that were asked for
    files: Sequence[str]  # that were written
    pseudonym_key: str | None  # its fingerprint, if the row has a pseudonym
    facts: dict[str, Any] | None = None  # that were stated, for measuring it again in review
    review: str | None = None  # the stamp of the edit that the row shows

    @classmethod
    def parse(cls, stored: str) -> "Saved":
        """Facts hold tuples, which JSON has made lists."""
        return cls(**json.loads(stored, object_hook=_with_tuples))


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


class Store:
    """Every change is committed at once. Only one process may have the file open."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        try:
            # Exclusive, so that the log needs no shared memory and works on a network drive.
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if (found := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise UveaError(
                    f"{path}: made by a newer uvea (format {found}). Upgrade, or use another folder."
                )
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;" + _SCHEMA
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def clear_inputs(self, from_position: int = 0) -> None:
        self._db.execute("DELETE FROM inputs WHERE position >= ?", [from_position])

    def is_input(self, absolute: str) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM inputs WHERE absolute = ?", [os.fsencode(absolute)]).fetchone()
        )

    def add_inputs(self, position: int, files: Iterable[str]) -> int:
        """Add the files of one INPUT, but for those that an earlier one gave. Returns how many."""
        values = ((position, os.fsencode(file), os.fsencode(Path(file).absolute())) for file in files)
        with self._db:
            self._db.execute("BEGIN")
            return self._db.executemany("INSERT OR IGNORE INTO inputs VALUES (?, ?, ?)", values).rowcount

    def inputs(self) -> Iterator[str]:
        # A page at a time: an open cursor would keep the log from being folded into the database.
        page = [(-1, b"")]
        query = "SELECT position, file FROM inputs WHERE (position, file) > (?, ?) ORDER BY 1, 2 LIMIT 256"
        while page := self._db.execute(query, page[-1]).fetchall():
            yield from (os.fsdecode(file) for _, file in page)

    def saved(self, file: str) -> list[tuple[int, str, Saved]]:
        """The frame, key and details of each row of a file."""
        found = self._db.execute("SELECT frame, key, saved FROM rows WHERE file = ?", [os.fsencode(file)])
        return [(frame, key, Saved.parse(saved)) for frame, key, saved in found]

    def put(self, file: str, frame: int, key: str, saved: Saved, row: Row) -> None:
        values = os.fsencode(file), frame, key, row.get("patient"), json.dumps(vars(saved)), json.dumps(row)
        self._db.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?)", values)

    def forget(self, file: str, frame: int) -> None:
        self._db.execute("DELETE FROM rows WHERE file = ? AND frame = ?", (os.fsencode(file), frame))

    def rows(self) -> Iterator[Row]:
        """The rows of this run's inputs, in their order."""
        return self._rows(f"SELECT row {_CURRENT} {_IN_ORDER}")

    def rows_by_patient(self) -> Iterator[Row]:
        return self._rows(
            f"SELECT row {_CURRENT} WHERE patient NOT NULL ORDER BY patient, inputs.file, frame"
        )

    def located_rows(self, absolute: str | None = None) -> Iterator[tuple[str, str, Row]]:
        """Every row, or one file's, after its file's absolute path and what `Saved.parse` takes."""
        where, values = ("WHERE absolute = ?", [os.fsencode(absolute)]) if absolute else ("", [])
        found = self._db.execute(f"SELECT absolute, saved, row {_CURRENT} {where} {_IN_ORDER}", values)
        return ((os.fsdecode(path), saved, json.loads(row)) for path, saved, row in found)

    def reviewed_rows(self) -> Iterator[tuple[str, Row]]:
        """Each after its file's absolute path."""
        query = f"SELECT absolute, row {_CURRENT} WHERE json_extract(saved, '$.review') NOT NULL {_IN_ORDER}"
        return ((os.fsdecode(path), json.loads(row)) for path, row in self._db.execute(query))

    def note(self, name: str) -> Any:
        found = self._db.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else None

    def set_note(self, name: str, value: Any) -> None:
        self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def digest(self, name: str) -> bytes | None:
        """Of the file that uvea last wrote under this name."""
        found = self._db.execute("SELECT digest FROM written WHERE name = ?", [name]).fetchone()
        return found[0] if found else None

    def set_digest(self, name: str, digest: bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO written VALUES (?, ?)", (name, digest))

    def _rows(self, query: str) -> Iterator[dict[str, Any]]:
        return (json.loads(row) for (row,) in self._db.execute(query))
