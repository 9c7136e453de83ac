"""One image under review: what the page shows of it, and what a person's edits make of it."""

import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg

from uvea.analysis import Result
from uvea.angle.result import Label
from uvea.batch.store import Saved
from uvea.batch.tasks import Task, read_frame, reviewed_row, row_of
from uvea.errors import ConflictError, UveaError
from uvea.images import ImageError, open_image, read_image
from uvea.images.errors import reading
from uvea.review.apply import Analysed
from uvea.review.record import Action, History, Marks, file_sha256
from uvea.web.index import Entry, listing
from uvea.web.results import Loaded, Results

_SHOWN_MARKS = ("disc", "cup", "spurs", "spacing_mm", "refraction")
_DRAWN = ("tisa750", "aod500", "aod750", "acw", "acd")
_FULL_SIDE_PX = 2500


@dataclass(frozen=True)
class _Opened:
    entry: Entry
    analysed: Analysed
    sha256: str


class Desk:
    def __init__(self, out: Path) -> None:
        cv2.setNumThreads(1)
        sys.setswitchinterval(0.0005)  # or, while tables are written, each step of a request waits 5 ms
        self.results = Results(out)
        self._analyse = lru_cache(maxsize=4)(
            self._analyse_afresh
        )  # this image, the next, and two to go back to
        self._warming = threading.Thread(target=self._open_first)

    def warm_up(self) -> None:
        """Load the models while the browser loads the page."""
        self._warming.start()

    def close(self) -> None:
        if self._warming.is_alive():
            self._warming.join()
        self.results.close()

    def _open_first(self) -> None:
        for entry in listing(list(self.results.current().entries.values()), "", "")[:1]:
            with suppress(UveaError):  # the page will ask again, and show it
                self._open(entry.id)

    def describe(self, id: str) -> dict[str, Any]:
        entry = self._entry(id)
        if not entry.reviewable:
            return {"line": entry.line(), "row": {"reason": entry.summary}}
        opened = self._open(id)
        return self._described(opened, self._history(entry, opened.sha256))

    def picture(self, id: str, *, full: bool) -> bytes:
        """A JPEG with no header of the file's."""
        opened = self._open(id)
        pixels = opened.analysed.image.pixels
        if full:
            modality = opened.analysed.automatic.modality
            pixels = read_image(
                opened.entry.path, frame=opened.entry.frame, min_side_px=_FULL_SIDE_PX, modality=modality
            ).pixels
        return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=95, colorsubsampling="444")

    def preview(self, id: str, drawn: Marks) -> dict[str, Any]:
        """Measure what is being dragged, and store nothing."""
        opened = self._open(id)
        marks = _marks(opened.analysed, self._history(opened.entry, opened.sha256))
        result = opened.analysed.reviewed(opened.analysed.redrawn(marks, drawn))[1]
        return {"row": row_of(result), "drawings": _drawings(result)}

    def edit(self, id: str, action: Action, reviewer: str, drawn: Marks, after: int) -> dict[str, Any]:
        """Store an edit made `after` so many others. It is on the disk when this returns."""
        opened = self._open(id)
        entry, analysed = opened.entry, opened.analysed
        history = self._history(entry, opened.sha256)
        if after != len(history.edits):
            raise ConflictError("This image was changed in another window meanwhile. Look at it again.")
        if not reviewer.strip():
            raise UveaError("Give your name under Reviewer: it is stored with each change.")
        marks = Marks() if action in ("undo", "reset") else _marks(analysed, history)
        if action in ("accepted", "corrected"):
            marks = analysed.redrawn(marks, drawn)
            analysed.reviewed(marks)  # what cannot be measured must not be stored
            action = "accepted" if marks == analysed.marks else "corrected"
        automatic = row_of(analysed.automatic)
        place = entry.path, entry.frame, opened.sha256
        history = self.results.record.add(history, place, action, reviewer.strip(), marks, automatic)
        self.results.changed(entry)
        return self._described(opened, history)

    def _entry(self, id: str) -> Entry:
        if (entry := self.results.current().entries.get(id)) is None:
            raise ConflictError("That image is not among the results any more. Reload the page.")
        return entry

    def _open(self, id: str) -> _Opened:
        entry = self._entry(id)
        if not entry.reviewable:
            raise UveaError(f"{entry.file}: there is nothing to review: {entry.summary}.")
        with reading(entry.path):
            stat = Path(entry.path).stat()
        return self._analyse(self.results.current(), id, (stat.st_size, stat.st_mtime_ns))

    def _analyse_afresh(self, loaded: Loaded, id: str, _state: tuple[int, int]) -> _Opened:
        """The store keeps no outlines: the models draw them again, as they did in the run."""
        entry = loaded.entries[id]
        with reading(entry.path):
            sha256 = file_sha256(entry.path)
        facts, review = Saved.parse(entry.saved).facts or {}, self._history(entry, sha256).current
        with open_image(entry.path) as source:
            image = read_frame(source, Task(entry.file, entry.frame, facts, "", first=False, review=review))
        result = loaded.analyzer(image)
        if result.modality is None:
            raise ImageError(
                entry.path, "the file has changed since it was analysed: run `uvea analyze` again"
            )
        return _Opened(entry, Analysed(image, result, loaded.analyzer.models), sha256)

    def _history(self, entry: Entry, sha256: str) -> History:
        is_input = self.results.current().paths.__contains__
        return self.results.record.histories(entry.path, is_input, lambda _: sha256).get(
            entry.frame, History()
        )

    def _described(self, opened: _Opened, history: History) -> dict[str, Any]:
        analysed = opened.analysed
        image, result, row = reviewed_row(analysed, history.current)
        opened.entry.show(row)
        marks, own = _marks(analysed, history), analysed.automatic.tracing
        return {
            "line": opened.entry.line(),
            "size_px": image.size_px,
            "box": image.extent_px or (0, 0, *image.size_px),
            "automatic": row.pop("automatic", row),
            "row": row,
            "marks": {name: value for name, value in marks.items() if name in _SHOWN_MARKS},
            "original": {name: value for name, value in analysed.marks.items() if name in _SHOWN_MARKS},
            "guesses": {side: xy.tolist() for side, xy in own.guesses_px.items()} if own else {},
            "drawings": _drawings(result),
            "tissue": _tissue(result if result.tracing else analysed.automatic),
            "edits": [{"action": e.action, "reviewer": e.reviewer, "time": e.time} for e in history.edits],
            "undoable": bool(history.standing),
        }


def _marks(analysed: Analysed, history: History) -> Marks:
    edit = history.current
    return edit.marks if edit and edit.marks["modality"] == analysed.automatic.modality else analysed.marks


def _drawings(result: Result) -> list[Any]:
    found = [result.drawings_px, *(angle.drawings_px for angle in result.angles)]
    return [path.round(2).tolist() for each in found for name, path in each.items() if name in _DRAWN]


def _tissue(result: Result) -> list[Any]:
    if (tracing := result.tracing) is None:
        return []
    return [
        tracing.to_input_px(cv2.approxPolyDP(contour, 0.7, closed=True)[:, 0]).round(1).tolist()
        for label in list(Label)[1:]
        for contour in cv2.findContours(
            (tracing.mask == int(label)).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        if cv2.contourArea(contour) > 30
    ]
