"""The results folder: one run at a time, no file half written, and none of the user's overwritten."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from uvea.batch.store import Store
from uvea.batch.tasks import NAMES_BY_FOLDER
from uvea.errors import ConflictError, UveaError
from uvea.export.report import VIEWS
from uvea.review import record

RESULTS, ANGLES, EYES, RUN, REPORT = OUTPUTS = (
    "results.csv",
    "angles.csv",
    "eyes.csv",
    "run.json",
    "report.html",
)
STATE = ".uvea"
_ATTEMPTS = 300  # of 0.2 s each


def is_output(path: str) -> bool:
    """Whether a run wrote this, so that results kept among the images are never taken for input."""
    folder, name = os.path.split(path)
    if name in (*OUTPUTS, VIEWS, STATE):
        return Path(folder, STATE).is_dir()
    if name == record.FOLDER:
        return Path(folder, record.FILE).is_file()
    ours = NAMES_BY_FOLDER.get(os.path.basename(folder))  # noqa: PTH119
    return bool(ours and ours.fullmatch(name)) and Path(folder, "..", STATE).is_dir()


class ResultsFolder:
    def __init__(self, path: Path, store: Store) -> None:
        self.path, self.store = path, store
        self.set_aside: list[Path] = []

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Give a path to write to, which takes the place of `name` in one step if all goes well."""
        partial, target = self.path / STATE / "partial", self.path / name
        try:
            yield partial
            digest = _digest(partial)
            if os.path.lexists(target):
                if _digest(target) not in (digest, self.store.digest(name)):
                    self._set_aside(target)
                partial.replace(target)
                self.store.set_digest(name, digest)
            else:  # recorded first, or after a kill a file that holds the time would pass for the user's
                self.store.set_digest(name, digest)
                target.parent.mkdir(parents=True, exist_ok=True)
                partial.replace(target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as path:
            path.write_bytes(content)

    def holds(self, name: str) -> bool:
        """A power cut can leave a new file empty."""
        path = self.path / name
        return path.is_file() and path.stat().st_size > 0

    def remove(self, name: str) -> None:
        """Delete a file that is out of date, unless someone has changed it."""
        path = self.path / name
        if path.is_file() and (not self.holds(name) or _digest(path) == self.store.digest(name)):
            path.unlink()

    def _set_aside(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
        self.set_aside.append(path.rename(next(name for name in names if not os.path.lexists(name))))


@contextmanager
def open_folder(path: Path, *, briefly: bool = False) -> Iterator[ResultsFolder]:
    """Make or reopen a results folder, and hold it against other runs. A fault of the disk is a UveaError.

    A run waits for a folder that is held `briefly`, as the review page does to write its tables.
    """
    state = path / STATE
    sign = state / "briefly"
    try:
        for name in OUTPUTS:
            if os.path.lexists(path / name) and not state.is_dir():
                raise UveaError(
                    f"{path / name} is in the way, and uvea has no record of writing it. "
                    "Move it, or choose another folder with -o."
                )
        state.mkdir(parents=True, exist_ok=True)
        # SQLite's lock works on every system, and ends with its process however that dies.
        with closing(sqlite3.connect(state / "lock", timeout=0.2, isolation_level=None)) as lock:
            for attempts_left in reversed(range(_ATTEMPTS)):
                try:
                    lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                    break
                except sqlite3.OperationalError:
                    if briefly or not attempts_left or not sign.exists():
                        raise
            sign.touch() if briefly else sign.unlink(missing_ok=True)  # it tells of the latest holder
            with closing(Store(state / "state.sqlite")) as store:
                yield ResultsFolder(path, store)
    except (OSError, sqlite3.DatabaseError) as error:
        raise _explained(path, error) from error


def _explained(path: Path, error: OSError | sqlite3.DatabaseError) -> UveaError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_BUSY"):
        return ConflictError(
            f"{path}: another run is writing here. Wait for it, or choose another folder with -o."
        )
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return UveaError(
            f"{path / STATE}: the record of earlier runs is damaged. Empty this folder to start anew."
        )
    return UveaError(
        f"{path}: cannot write the results ({getattr(error, 'strerror', None) or error}). "
        "Check that the disk has room, that this is a folder you may write to, and that no other program has "
        "its files open. The same command then goes on from where it stopped."
    )


def _digest(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()[:16]
