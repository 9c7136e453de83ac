"""A run's rows, as few fields each as the review page's list needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from uvea.batch.tasks import row_name
from uvea.export.table import Row
from uvea.review.doubt import doubt


@dataclass(slots=True)
class Entry:
    id: str
    file: str
    frame: int
    path: str  # absolute
    saved: str  # for `Saved.parse`
    patient: str | None
    score: float
    doubt: str
    review: str | None = None
    summary: str = ""

    @classmethod
    def of(cls, path: str, saved: str, row: Row) -> "Entry":
        file, frame = row["file"], row["frame"]
        entry = cls(
            row_name(file, frame),
            file,
            frame,
            path,
            saved,
            row.get("patient"),
            *doubt(row.get("automatic", row)),
        )
        entry.show(row)
        return entry

    @property
    def reviewable(self) -> bool:
        return self.score >= 0

    def show(self, row: Row) -> None:
        self.review = row.get("review")
        if "vcdr" in row:
            self.summary = f"VCDR {row['vcdr']:.2f}" + (f" · {row['risk']} risk" if "risk" in row else "")
        else:
            self.summary = f"{row['angle']} angle" if "angle" in row else row.get("reason", "")

    def line(self) -> dict[str, Any]:
        name = PurePath(self.file).name + (f", frame {self.frame}" if self.frame else "")
        told = {key: getattr(self, key) for key in ("id", "file", "patient", "review", "summary")}
        return told | {"name": name, "doubt": "" if self.review else self.doubt}


def listing(entries: Iterable[Entry], search: str, review: str) -> list[Entry]:
    """The doubtful first, then what is already reviewed, then what cannot be. "open" is not yet reviewed."""
    if review:
        entries = (each for each in entries if each.reviewable and (each.review or "open") == review)
    if search := search.strip().casefold():
        entries = (each for each in entries if search in f"{each.file}\n{each.patient or ''}".casefold())
    return sorted(entries, key=lambda each: 0.5 if each.review else -each.score)
