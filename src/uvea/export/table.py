"""The columns and rows of the tables of results."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Row = dict[str, Any]

ANGLE_KEYS = ("file", "frame", "patient", "eye", "modality", "review")
_FIRST = ("file", "frame", "modality", "status", "reason", "patient", "eye")
_LAST = ("date", "spacing_x_mm", "spacing_y_mm", "refraction", "note", "mask", "vessel_mask", "dicom")
REVIEW_COLUMNS = ("review", "reviewer", "reviewed_at")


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
