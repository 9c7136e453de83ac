"""A sheet of labels laid beside a table of results, row for row."""

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.evaluation.matching import FileMatch
from uvea.tables import has_column, text
from uvea.tables.columns import no_such_column, source_name, word_key

FILE_COLUMNS = ("file", "filename", "file_name", "path", "file_path", "image", "image_name")
WITHIN_FILE = {
    "frame": "0",
    "side": "",
}  # columns that join too if both tables have them, and what blank means


def file_names(table: pd.DataFrame, key: str | None = None) -> pd.Series:
    name = key or next((name for name in FILE_COLUMNS if has_column(table, name)), None)
    if name is None:
        raise UveaError(f"{no_such_column('file', table)} Tables are joined by it: rename one, or see --key.")
    return text(table, name)


class Join:
    def __init__(self, results: pd.DataFrame, labels: pd.DataFrame, key: str | None) -> None:
        self._sheet = source_name(labels)
        self._files, self._names = file_names(results), file_names(labels, key)
        (file_codes, files), (self._keys, names) = pd.factorize(self._files), pd.factorize(self._names)
        match = FileMatch(files.tolist(), names.tolist(), self._sheet)
        wanted = np.append(match.label_of_file, -1)[file_codes]

        self._within = [
            name for name in WITHIN_FILE if has_column(results, name) and has_column(labels, name)
        ]
        for name in self._within:
            words = pd.concat([text(table, name) for table in (results, labels)]).fillna(WITHIN_FILE[name])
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
                f"{self._sheet}: no row matches a file of {source_name(results)}. It has the likes of "
                f"{self._names.iloc[0]!r}, and the results {self._files.iloc[0]!r}. Name the files alike."
            )

        self.unmatched_results = self._describe(results, self._files, self.label_row < 0)
        self.unmatched_labels = self._describe(
            labels, self._names, ~np.isin(self._first_alike, self.label_row)
        )
        self.notes = []
        if match.by_name_alone:
            self.notes.append(
                f"The folders differ for {match.by_name_alone:,} files, which were matched by name."
            )
        if repeats := np.count_nonzero(self._first_alike != np.arange(len(labels))):
            self.notes.append(f"Repeated rows in {self._sheet}, counted once: {repeats:,}.")

    def _describe(self, table: pd.DataFrame, names: pd.Series, rows: np.ndarray) -> list[str]:
        described = names[rows]
        for name in self._within:
            described = described + (f", {name} " + text(table, name)[rows]).fillna("")
        return [f"(row {row}: no file)" if pd.isna(name) else name for row, name in described.items()]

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
