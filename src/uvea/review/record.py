"""Every verdict and correction ever made in a results folder. Nothing in it is changed or deleted."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypedDict

from uvea.database import Database
from uvea.errors import ConflictError, UveaError

# Beside the tables and not in `.uvea`, since all that is there can be computed again.
FOLDER = "review"
FILE = f"{FOLDER}/reviews.sqlite"

Verdict = Literal["accepted", "corrected", "rejected"]
Action = Verdict | Literal["reset", "undo"]

_MIGRATIONS = [
    [
        """CREATE TABLE images (
            id INTEGER PRIMARY KEY, name BLOB NOT NULL, path BLOB NOT NULL, frame INTEGER NOT NULL,
            sha256 TEXT NOT NULL)""",
        "CREATE INDEX images_by_name ON images (name)",
        """CREATE TABLE edits (
            id INTEGER PRIMARY KEY, image INTEGER NOT NULL, action TEXT NOT NULL, reviewer TEXT NOT NULL,
            time TEXT NOT NULL, marks TEXT NOT NULL, automatic TEXT NOT NULL)""",
        "CREATE INDEX edits_by_image ON edits (image)",
    ]
]


class Marks(TypedDict, total=False):
    """All that the person saw drawn, moved or not, so that a later model changes none of it.

    Points are (x, y) in the input's pixels. These keys are stored: add some, but rename none.
    """

    modality: str
    disc: list[list[float]]
    cup: list[list[float]]
    spurs: dict[str, list[float] | None]  # by side of the image; None where it cannot be seen
    spacing_mm: list[float]  # only if set from a ruler
    refraction: str  # only if stated on the page
    tissue_png: str  # base64: the labels of a mask, and 5 where the eye is hidden
    tissue_box_px: list[float]  # the left, top, right and bottom edges of that mask
    apparent_mm: list[float]  # the spacing that the anatomy suggests


@dataclass(frozen=True)
class Edit:
    id: int
    action: Action
    reviewer: str
    time: str  # UTC
    marks: Marks

    @property
    def stamp(self) -> str:
        """Tells this edit from any other, even in another copy of the record."""
        return f"{self.id} {self.time}"


@dataclass(frozen=True)
class History:
    """The edits of one frame, oldest first."""

    image: int | None = None
    edits: tuple[Edit, ...] = ()

    @property
    def standing(self) -> list[Edit]:
        """Those not undone."""
        stack: list[Edit] = []
        for edit in self.edits:
            stack = stack[:-1] if edit.action == "undo" else [*stack, edit]
        return stack

    @property
    def current(self) -> Edit | None:
        return next((edit for edit in self.standing[-1:] if edit.action != "reset"), None)


def file_sha256(path: str) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def existing_record(out: Path) -> "AbstractContextManager[Record | None]":
    return closing(Record(out)) if (out / FILE).exists() else nullcontext()


class Record:
    def __init__(self, out: Path) -> None:
        folder = out / FOLDER
        if not (out / FILE).exists():
            if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
                raise UveaError(f"{folder} is in the way, and uvea has no record of writing it. Move it.")
            folder.mkdir(exist_ok=True)
        self._database = Database(out / FILE, _MIGRATIONS)

    def close(self) -> None:
        self._database.close()

    def paths(self) -> set[str]:
        return {os.fsdecode(path) for (path,) in self._database.rows("SELECT path FROM images")}

    def histories(
        self, path: str, is_input: Callable[[str], bool], sha256: Callable[[str], str] = file_sha256
    ) -> dict[int, History]:
        """By frame, for a file's absolute path.

        A review belongs to the file's content, and lapses if that changes. It follows a file of the same name
        to another folder, unless the first copy is still among the inputs.
        """
        query = "SELECT id, path, frame, sha256 FROM images WHERE name = ? ORDER BY path = ?, id"
        found = self._database.rows(query, os.fsencode(Path(path).name), os.fsencode(path))
        found = [each for each in found if (known := os.fsdecode(each[1])) == path or not is_input(known)]
        try:
            content = sha256(path) if found else None
        except OSError:
            return {}
        return {frame: self._history(id) for id, _, frame, digest in found if digest == content}

    def add(
        self,
        history: History,
        place: tuple[str, int, str],
        action: Action,
        reviewer: str,
        marks: Marks,
        automatic: dict[str, Any],
    ) -> History:
        """Add to the `history` of the frame at `place`: its path, its number and the file's SHA-256."""
        database, path, image = self._database, os.fsencode(place[0]), history.image
        name, now = os.fsencode(Path(place[0]).name), datetime.now(UTC).isoformat(timespec="seconds")
        with database.transaction():
            if image is None:
                query = "SELECT id FROM images WHERE name = ? AND path = ? AND frame = ? AND sha256 = ?"
                if not database.rows(query, name, path, *place[1:]):
                    database.rows("INSERT INTO images VALUES (NULL, ?, ?, ?, ?)", name, path, *place[1:])
                image = database.rows(query, name, path, *place[1:])[0][0]
            if self._history(image).edits != history.edits:
                raise ConflictError("This image was changed in another window meanwhile. Look at it again.")
            database.rows("UPDATE images SET path = ? WHERE id = ?", path, image)
            values = image, action, reviewer, now, json.dumps(marks), json.dumps(automatic)
            database.rows("INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?)", *values)
            return self._history(image)

    def _history(self, image: int) -> History:
        query = "SELECT id, action, reviewer, time, marks FROM edits WHERE image = ? ORDER BY id"
        found = self._database.rows(query, image)
        edits = (Edit(id, action, who, time, json.loads(marks)) for id, action, who, time, marks in found)
        return History(image, tuple(edits))
