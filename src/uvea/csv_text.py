"""CSV tables that programs can join on and spreadsheets can open."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

_FORMULA_STARTS = ("=", "+", "-", "@")
_PATHS = ("file", "fixed", "moving", "output", "nearest")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write UTF-8, with an empty cell for what is unknown."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        _write(stream, columns, rows)


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    _write(stream := io.StringIO(), columns, rows)
    return stream.getvalue().encode(errors="backslashreplace")


def _write(stream: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(stream)
    writer.writerow(columns)
    writer.writerows([_inert(name, row.get(name)) for name in columns] for row in rows)


def _inert(name: str, value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula. A path stays the same path."""
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    ):
        return ("./" if name in _PATHS else "'") + value
    return value
