"""A sheet of labels laid beside a table of results, row for row."""

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.tables import has_column, text
from uvea.tables.columns import HEADINGS, headings, no_such_column, source_name, word_key, word_keys
from uvea.tables.layout import column_key
from uvea.tables.manifest import eye_sides
from uvea.tables.matching import FileMatch

FILE_COLUMNS = HEADINGS["file"]
WITHIN_FILE = {
    "frame": "0",
    "side": "",
}  # columns that join too if both tables have them, and what blank means


def _file_column(table: pd.DataFrame) -> str | None:
    return next(iter(headings(table, "file")), None)


def file_names(table: pd.DataFrame, key: str | None = None) -> pd.Series:
    name = key or _file_column(table)
    if name is None:
        raise UveaError(f"{no_such_column('file', table)} Tables are joined by it: rename one, or see --key.")
    return text(table, name)


def _shared_key(results: pd.DataFrame, labels: pd.DataFrame, key: str | None) -> tuple[str, str] | None:
    """The column of each table to join by, where it is not the files that join them."""
    ours, theirs = headings(results, "patient"), headings(labels, "patient")
    if key is None:
        by_file = _file_column(results) and _file_column(labels)
        return (ours[0], theirs[0]) if ours and theirs and not by_file else None
    if ours and column_key(key) in HEADINGS["patient"]:
        return ours[0], key if has_column(labels, key) or not theirs else theirs[0]
    if _file_column(results):
        return None
    return ours[0] if ours and not has_column(results, key) else key, key


class Join:
    def __init__(self, results: pd.DataFrame, labels: pd.DataFrame, key: str | None) -> None:
        self._sheet, self.notes = source_name(labels), list[str]()
        tables = results, labels
        self._within = {
            name: [text(table, name) for table in tables]
            for name in WITHIN_FILE
            if all(has_column(table, name) for table in tables)
        }
        if shared := _shared_key(results, labels, key):
            unit = shared[0]
            self._files, self._names = map(text, tables, shared)
            # Our own tables put ' before a name that a spreadsheet would run.
            ids = pd.concat(list(map(word_keys, tables, shared))).str.removeprefix("'")
            wanted, self._keys = np.split(pd.factorize(ids)[0], [len(results)])
            if all(headings(table, "eye") for table in tables):
                self._within["eye"] = [eye_sides(table, headings(table, "eye")[0]) for table in tables]
            self.notes.append(f"The labels are joined by {' and '.join([unit, *self._within])}.")
        else:
            unit = "file"
            self._files, self._names = file_names(results), file_names(labels, key)
            (file_codes, files), (self._keys, names) = pd.factorize(self._files), pd.factorize(self._names)
            match = FileMatch(files.tolist(), names.tolist(), self._sheet)
            wanted = np.append(match.label_of_file, -1)[file_codes]
            if match.by_name_alone:
                self.notes.append(
                    f"The folders differ for {match.by_name_alone:,} files, which were matched by name."
                )

        for name, columns in self._within.items():
            words = pd.concat(columns).fillna(WITHIN_FILE.get(name, ""))
            codes, values = pd.factorize(words.map({word: word_key(word) for word in words.unique()}))
            wanted = wanted * len(values) + codes[: len(results)]  # a negative key stays negative
            self._keys = self._keys * len(values) + codes[len(results) :]

        keys, first, inverse = np.unique(self._keys, return_index=True, return_inverse=True)
        self._first_alike = np.where(self._keys >= 0, first[inverse], np.arange(len(labels)))
        self.label_row = np.where(
            wanted >= 0, np.append(first, -1)[pd.Index(keys).get_indexer(pd.Index(wanted))], -1
        )
        if (self.label_row < 0).all():
            raise UveaError(
                f"{self._sheet}: no row matches a {unit} of {source_name(results)}. It has the likes of "
                f"{self._names.iloc[0]!r}, and the results {self._files.iloc[0]!r}. Name them alike."
            )

        self.unmatched_results = self._describe(0, self.label_row < 0, unit)
        self.unmatched_labels = self._describe(1, ~np.isin(self._first_alike, self.label_row), unit)
        if repeats := np.count_nonzero(self._first_alike != np.arange(len(labels))):
            self.notes.append(f"Repeated rows in {self._sheet}, counted once: {repeats:,}.")

    def _describe(self, table: int, rows: np.ndarray, unit: str) -> list[str]:
        """Name some rows of the results (0) or of the labels (1)."""
        described = (self._files, self._names)[table][rows]
        for name, columns in self._within.items():
            described = described + (f", {name} " + columns[table][rows]).fillna("")
        return [f"(row {row}: no {unit})" if pd.isna(name) else name for row, name in described.items()]

    def align(self, column: pd.Series) -> pd.Series:
        """A column of the labels with one value for each row of the results."""
        repeats = np.flatnonzero(self._first_alike != np.arange(len(column)))
        later, first = (
            column.iloc[rows].reset_index(drop=True) for rows in (repeats, self._first_alike[repeats])
        )
        if len(clashes := repeats[(later != first) & (later.notna() | first.notna())]):
            at = clashes[0]
            raise UveaError(
                f"{self._sheet}: rows {column.index[self._first_alike[at]]} and {column.index[at]} both name "
                f"{self._names.iloc[at]!r}, but differ in {column.name!r}. Keep one of them."
            )
        return pd.Series(column.array.take(self.label_row, allow_fill=True))
