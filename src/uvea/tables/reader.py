"""CSV and xlsx files to a DataFrame of text."""

import csv
import os
import warnings
import zipfile
from array import array
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.tables.layout import (
    Row,
    column_key,
    count_expected,
    find_footer,
    find_header,
    find_separator,
    split_lines,
)

TableSource = str | os.PathLike[str] | pd.DataFrame

MAX_BYTES = 2**30  # of a CSV file, or of a workbook once unpacked
MAX_ROWS = 5_000_000
_SAMPLE_ROWS = 60
_BLOCK_CELLS = 100_000


def as_table(source: TableSource, columns: Collection[str] | None = None) -> pd.DataFrame:
    """Read `source` if it is a path; a DataFrame is returned as it is."""
    return source if isinstance(source, pd.DataFrame) else read_table(source, columns)


def read_table(
    path: str | os.PathLike[str], columns: Collection[str] | None = None, *, expect: Collection[str] = ()
) -> pd.DataFrame:
    """Read a CSV or xlsx file as a spreadsheet saves it.

    Every cell is text, or NA if empty; `numbers`, `flags` and `choices` give typed columns. The index is
    the row number that a spreadsheet shows. `columns` keeps only those of the named columns that exist,
    which saves memory. They, and the names in `expect`, also help to find the header and the sheet.
    """
    path = Path(path)
    expected = {column_key(name) for name in (*(columns or ()), *expect)}
    open_rows = _workbook_rows if path.suffix.lower() in {".xlsx", ".xlsm"} else _csv_rows
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise UveaError(f"{path}: {path.suffix} files cannot be read. Save the sheet as xlsx or CSV.")
    try:
        _check_size(path, path.stat().st_size)
        with open_rows(path, expected) as (rows, separator):
            table = _collect(path, rows, expected, keep_all=columns is None, is_csv=bool(separator))
    except OSError as error:
        raise UveaError(f"{path}: {error.strerror}. Give the path of a CSV or xlsx file.") from error
    table.attrs |= {"source": str(path), "separator": separator}
    return table


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise UveaError(f"{path}: holds more than {MAX_BYTES >> 20} MB. Remove unused columns, or split it.")


@contextmanager
def _csv_rows(path: Path, expected: Collection[str]) -> Iterator[tuple[Iterator[Row], str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            first_lines = list(islice(file, _SAMPLE_ROWS))
            separator = find_separator(first_lines)
            yield split_lines(chain(first_lines, file), separator, strict=True), separator
    except UnicodeDecodeError as error:
        raise UveaError(f"{path}: is not UTF-8 text. Save the sheet as 'CSV UTF-8' or xlsx.") from error
    except csv.Error as error:
        raise UveaError(f'{path}: is not valid CSV ({error}). Look for an unpaired " in it.') from error


@contextmanager
def _workbook_rows(path: Path, expected: Collection[str]) -> Iterator[tuple[Iterator[Row], str]]:
    """The rows of the first visible sheet among those that name the most expected columns."""
    import openpyxl

    def rows(title: str) -> Iterator[Row]:
        book[title].reset_dimensions()  # some programs state a wrong extent
        for row in book[title].iter_rows(values_only=True):
            yield ["" if value is None else str(value) for value in row]

    def fitness(title: str) -> int:
        sample = islice(rows(title), _SAMPLE_ROWS)
        return max((count_expected(row, expected) for row in sample if any(row)), default=-1)

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and drop-down lists, which are not read
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            titles = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
            yield rows(max(titles, key=fitness)), ""
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise UveaError(
            f"{path}: is damaged, has a password or is no workbook. Save it again as xlsx or CSV."
        ) from error


def _collect(
    path: Path, rows: Iterator[Row], expected: Collection[str], *, keep_all: bool, is_csv: bool
) -> pd.DataFrame:
    sample = list(islice(rows, _SAMPLE_ROWS))
    header_at = find_header(sample, expected)
    if header_at is None:
        raise UveaError(f"{path}: is empty. A table needs a header row, then a row for each case.")
    header = sample[header_at]
    names = {i: " ".join(cell.split()) for i, cell in enumerate(header) if cell.strip()}
    kept = [i for i, name in names.items() if keep_all or column_key(name) in expected]

    width, pick = len(header), itemgetter(0, 0, *kept)  # the zeros make the result a tuple in every case
    blocks: list[np.ndarray] = []
    cells: list[str] = []
    row_numbers = array("q")
    last: deque[Row] = deque(maxlen=_SAMPLE_ROWS)
    for number, row in enumerate(chain(sample[header_at + 1 :], rows), start=header_at + 2):
        if number > MAX_ROWS:
            raise UveaError(f"{path}: has more than {MAX_ROWS:,} rows. Split it.")
        if row == header or not "".join(row).strip():  # files joined end to end repeat their header
            continue
        if len(row) < width:
            row = [*row, *[""] * (width - len(row))]
        elif len(row) > width and is_csv and "".join(row[width:]).strip():
            raise UveaError(
                f"{path}: row {number} has {len(row)} cells under a header of {width}. "
                "Put quotes round any cell that holds the separator."
            )
        cells += pick(row)[2:]
        row_numbers.append(number)
        last.append(row)
        if len(cells) > _BLOCK_CELLS:
            blocks.append(_packed(cells))
            cells.clear()

    grid = np.concatenate([*blocks, _packed(cells)]).reshape(len(row_numbers), len(kept))
    table = pd.DataFrame(grid, index=np.array(row_numbers), columns=[names[i] for i in kept], dtype="str")
    if footer := find_footer(list(last)):
        named = ", ".join(
            f"row {row} ({label})"
            for row, label in zip(table.index[-len(footer) :], footer.values(), strict=True)
        )
        table = table.iloc[: -len(footer)]
        table.attrs["note"] = f"Left out of {path} as a summary: {named}."
    table.attrs["header"] = list(names.values())
    return table


def _packed(cells: list[str]) -> np.ndarray:
    """Cells stripped, with NaN for the empty. Equal ones share a string, which halves a table's memory."""
    codes, distinct = pd.factorize(np.array(cells, object))
    return np.array([cell.strip() or np.nan for cell in distinct], object)[codes]
