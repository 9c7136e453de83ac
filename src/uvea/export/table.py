"""CSV tables that programs can join on and spreadsheets can open."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ANGLE_KEYS = ("file", "frame", "patient", "eye", "modality", "review")
_FIRST = ("file", "frame", "modality", "status", "reason", "patient", "eye")
_LAST = ("date", "spacing_x_mm", "spacing_y_mm", "refraction", "note", "mask", "vessel_mask", "dicom")
REVIEW_COLUMNS = ("review", "reviewer", "reviewed_at")
_FORMULA_STARTS = ("=", "+", "-", "@")


def result_columns(measured: Iterable[str]) -> list[str]:
    """The columns of results.csv, around whatever the analysis measures."""
    return [*_FIRST, *(name for name in measured if name not in _FIRST + _LAST), *_LAST, *REVIEW_COLUMNS]


def angle_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows of angles.csv, which the rows of results.csv carry."""
    for row in rows:
        for angle in row.get("angles", ()):
            yield {name: row.get(name) for name in ANGLE_KEYS} | angle


def rounded(values: Mapping[str, Any]) -> Row:
    """The known values as plain Python, at the precision in which every output shows them."""
    row = {}
    for name, value in values.items():
        if hasattr(value, "item"):  # a NumPy scalar
            value = value.item()
        if isinstance(value, bool):
            value = int(value)
        elif isinstance(value, float):
            # Probabilities keep more digits, because ties would lower an AUC.
            digits = 2 if name.endswith("_px") else 6 if name.startswith(("p_", "spacing_")) else 4
            value = round(value, digits) if math.isfinite(value) else None
        if value not in (None, ""):
            row[name] = value
    return row


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Write UTF-8, with an empty cell for what is unknown."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(columns)
        writer.writerows([_inert(name, row.get(name)) for name in columns] for row in rows)


def _inert(name: str, value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula. A path stays the same path."""
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    ):
        return ("./" if name == "file" else "'") + value
    return value
