"""Typed columns of a table. A cell that does not fit is an error that names its row."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.tables.layout import column_key

_SPREADSHEET_ERRORS = [
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!"),
    *("#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#PYTHON!", "#ERROR!"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!"),
]
_BLANKS = ["", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "-", "?", *_SPREADSHEET_ERRORS]
_YES = ("1", "yes", "y", "true", "t", "positive", "pos", "ja", "oui", "sí", "si", "wahr", "vrai")
_NO = ("0", "no", "n", "false", "f", "negative", "neg", "nein", "non", "falsch", "faux")
FLAG_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
# The headings under which a fact is found, the most preferred first.
HEADINGS = {
    "file": ("file", "filename", "file_name", "path", "file_path", "image", "image_name"),
    "patient": ("patient", "patient_id", "patientid", "subject_id", "participant_id"),
    "eye": ("eye", "laterality", "image_laterality", "eye_side"),
    "date": ("date", "visit_date", "exam_date", "study_date"),
}


def source_name(table: pd.DataFrame) -> str:
    return str(table.attrs.get("source", "the table"))


def column_names(table: pd.DataFrame) -> list[str]:
    """Every column of the file, including those that were not loaded."""
    return list(dict.fromkeys(map(str, [*table.attrs.get("header", ()), *table.columns])))


def has_column(table: pd.DataFrame, name: str) -> bool:
    return column_key(name) in map(column_key, table.columns)


def headings(table: pd.DataFrame, fact: str) -> list[str]:
    """Those of a fact's `HEADINGS` that the table has."""
    return [name for name in HEADINGS[fact] if has_column(table, name)]


def no_such_column(name: str, *tables: pd.DataFrame) -> UveaError:
    listing = " ".join(f"{source_name(table)} has: {', '.join(column_names(table))}." for table in tables)
    known = {column_key(column): column for table in tables for column in column_names(table)}
    hint = "".join(
        f" Did you mean {known[key]!r}?" for key in get_close_matches(column_key(name), known, n=1)
    )
    return UveaError(f"no column {name!r}. {listing}{hint}")


def find_column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column of this name in any letter case, as it is stored."""
    found = [at for at, column in enumerate(table.columns) if column_key(column) == column_key(name)]
    found = [at for at in found if table.columns[at] == name] or found
    if not found:
        raise no_such_column(name, table)
    if len(found) > 1:
        raise UveaError(f"{source_name(table)}: {len(found)} columns are named {name!r}. Rename all but one.")
    return table.iloc[:, found[0]]


def text(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as text. Empty cells and the likes of N/A are NA."""
    column = find_column(table, name)
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.convert_dtypes()  # 1.0 in a column with gaps is the label 1
    column = column.astype("str")
    return column.mask(column.isin(_BLANKS))


def word_key(word: str) -> str:
    """The spelling under which 'High' and 'high', or '1,0' and '1', are one label."""
    key = " ".join(word.casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", key) if key.endswith("0") else key  # the test saves time


def word_keys(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of names to compare, such as patients, each as its `word_key`."""
    column = text(table, name)
    codes, words = pd.factorize(column)
    keys = np.array([*map(word_key, words.tolist()), np.nan], object)  # the last is for code -1
    return pd.Series(keys[codes], index=column.index, name=column.name, dtype="str")


def labelled(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of free labels, such as sites, each in the first of its spellings."""
    column = text(table, name)
    first: dict[str, str] = {}
    spellings = {word: first.setdefault(word_key(word), word) for word in column.dropna().unique()}
    return column.map(spellings).astype("str")


def choices(table: pd.DataFrame, name: str, meanings: Mapping[str, Any], *, remedy: str = "") -> pd.Series:
    """A column of known words, in any letter case, replaced by their meanings."""
    column = text(table, name)
    known = {word_key(word): meaning for word, meaning in meanings.items()}
    found = {}
    for word in column.dropna().unique():
        if word_key(word) not in known:
            raise _bad_cell(table, column, word, remedy or f"Use one of: {', '.join(meanings)}.")
        found[word] = known[word_key(word)]
    return column.map(found)


def flags(table: pd.DataFrame, name: str, *, remedy: str = "") -> pd.Series:
    """A yes-or-no column as 1.0, 0.0 and NaN."""
    return choices(table, name, FLAG_WORDS, remedy=f"Use 1/0 or yes/no. {remedy}".strip()).astype(float)


def numbers(table: pd.DataFrame, name: str, *, remedy: str = "") -> pd.Series:
    """A column as floats, NaN where empty. Decimal commas, grouped thousands and percentages are read."""
    column = find_column(table, name)
    try:
        values = column.astype(float)
    except (ValueError, TypeError):
        values = _typed_numbers(
            table, text(table, name), f"Give a number, or leave it empty. {remedy}".strip()
        )
    infinite = np.isinf(values)
    if infinite.any():
        raise _bad_cell(table, column, column[infinite].iloc[0], "Give a finite number, or leave it empty.")
    return values


_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?%?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?%?"),
}
_TIDY = str.maketrans("\N{MINUS SIGN}", "-", " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")


def _typed_numbers(table: pd.DataFrame, column: pd.Series, remedy: str) -> pd.Series:
    codes, uniques = pd.factorize(column)
    words = uniques.tolist()
    tidy = [word.translate(_TIDY) for word in words]
    # 1,234 alone could be either; 0,5 or 1.234,5 elsewhere in the column shows which mark is the decimal.
    decimal = {mark for mark in ",." if any(mark in w and not _GROUPED[mark].fullmatch(w) for w in tidy)}
    if not decimal and not any("," in word for word in tidy):
        decimal = {"."}
    elif not decimal and table.attrs.get("separator") == ";" and not any("." in word for word in tidy):
        decimal = {","}
    grouping = {",": ".", ".": ","}[min(decimal)] if len(decimal) == 1 else None

    values = np.full(len(words) + 1, np.nan)  # the last is for code -1, an empty cell
    for at, word in enumerate(tidy):
        if grouping is None and any(pattern.fullmatch(word) for pattern in _GROUPED.values()):
            remedy = "Its mark could be for decimals or thousands: use decimal points and no grouping."
            raise _bad_cell(table, column, words[at], remedy)
        if grouping and grouping in word and _GROUPED[grouping].fullmatch(word):
            word = word.replace(grouping, "")
        try:
            values[at] = float(word.replace(",", ".").replace("%", "e-2"))
        except ValueError:
            raise _bad_cell(table, column, words[at], remedy) from None
    return pd.Series(values[codes], index=column.index, name=column.name)


def paths(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of paths, made absolute. They are relative to the table's folder, with either slash."""
    folder = Path(table.attrs.get("source", "table")).absolute().parent
    absolute = text(table, name).map(
        lambda path: os.path.normpath(folder / path.replace("\\", "/")), na_action="ignore"
    )
    return absolute.astype("str")


def _bad_cell(table: pd.DataFrame, column: pd.Series, value: Any, remedy: str) -> UveaError:
    row = column.index[column == value][0]
    return UveaError(f"{source_name(table)}: row {row} has {str(value)!r} in {column.name!r}. {remedy}")
