"""Manifests: tables that list images with their labels and facts."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from uvea.errors import UveaError
from uvea.images.find import TABLE_ENDINGS, find_files
from uvea.images.signature import looks_like_image
from uvea.tables.columns import (
    HEADINGS,
    choices,
    flags,
    has_column,
    headings,
    labelled,
    no_such_column,
    numbers,
    paths,
    text,
)
from uvea.tables.layout import column_key
from uvea.tables.reader import read_table

_Reader = Callable[[pd.DataFrame, str], pd.Series]


def _one_of(**synonyms: tuple[str, ...]) -> _Reader:
    meanings = {word: meaning for meaning, others in synonyms.items() for word in (meaning, *others)}
    return lambda table, name: choices(table, name, meanings).astype("str")


eye_sides = _one_of(L=("OS", "left", "LE"), R=("OD", "right", "RE"))

_SPURS = [f"spur_{side}_{axis}" for side in ("left", "right") for axis in "xy"]
_COLUMNS: dict[str, _Reader] = {
    **dict.fromkeys(("file", "mask", "vessels", "moving", "fixed", "transform"), paths),
    "patient": labelled,
    **dict.fromkeys(("label", "date"), text),
    **dict.fromkeys(("glaucoma", "closed", "pb", "tpi", "alcb"), flags),
    **dict.fromkeys(("spacing_x_mm", "spacing_y_mm", "clock_hour", *_SPURS), numbers),
    "eye": eye_sides,
    "split": _one_of(train=("training",), val=("valid", "validation"), test=("testing",)),
    "quality": _one_of(good=(), usable=(), reject=()),
    "modality": _one_of(fundus=(), asoct=("AS-OCT",), ubm=()),
    "refraction": _one_of(corrected=(), raw=()),
}


def read_manifest(path: str | os.PathLike[str], only: Collection[str] | None = None) -> pd.DataFrame:
    """Read a manifest with its known columns named in lower case, typed and checked.

    Paths are absolute, yes-or-no labels are 1.0, 0.0 or NaN, and the eye is L or R. Other columns keep
    their names, and are floats if they hold only numbers. Only the file's own columns appear.
    With `only`, all columns but those are left unread, and so may hold anything.
    """
    table = read_table(path, expect=[*_COLUMNS, *HEADINGS["file"]])
    if not any(has_column(table, name) for name in (*HEADINGS["file"], "moving", "fixed")):
        raise no_such_column("fixed" if only and "fixed" in only else "file", table)
    facts = {name: fact for fact in HEADINGS for name in headings(table, fact)[:1]}
    typed = {}
    for name in table.columns:
        key = facts.get(column_key(name), column_key(name))
        if only is not None and key not in only:
            continue
        if key in typed:
            raise UveaError(f"{path}: two columns are named {key!r}. Rename one.")
        if key in _COLUMNS:
            typed[key] = _COLUMNS[key](table, name)
        else:
            typed[name] = _numbers_or_text(table, name)
    manifest = pd.DataFrame(typed)
    for name in manifest.columns.intersection(["spacing_x_mm", "spacing_y_mm"]):
        if len(rows := manifest.index[manifest[name] <= 0]):
            raise UveaError(f"{path}: row {rows[0]} has {name} of 0 or less. Leave it empty if unknown.")
    manifest.attrs = {name: table.attrs[name] for name in ("header", "note") if name in table.attrs}
    return manifest.reset_index(drop=True)


def list_images(inputs: Iterable[str | os.PathLike[str]], *, pairs: bool = False) -> pd.DataFrame:
    """The rows of manifests, and a row for each image that the other paths are or hold.

    A folder's own index.csv adds its facts. With `pairs`, a manifest may have `moving` in place of `file`.
    """
    tables = []
    for path in map(Path, inputs):
        if path.suffix.lower() in TABLE_ENDINGS:
            table = read_manifest(path)
            if not pairs and "file" not in table:
                raise no_such_column("file", table)
            tables.append(table if pairs else table.dropna(subset="file"))
        else:
            tables.append(_folder_rows(path) if path.is_dir() else pd.DataFrame({"file": find_files(path)}))
    return pd.concat(tables, ignore_index=True)


def _folder_rows(folder: Path) -> pd.DataFrame:
    files = pd.Series(sorted(filter(looks_like_image, find_files(folder))), name="file")
    if not (folder / "index.csv").is_file() or "file" not in (facts := read_manifest(folder / "index.csv")):
        return files.to_frame()
    absolute = files.map(os.path.abspath)
    labels = facts.reindex(columns=["mask", "vessels", "fov"]).stack().dropna()
    is_label = absolute.isin([os.path.abspath(folder / str(path)) for path in labels])  # noqa: PTH100
    rows = facts.drop_duplicates("file").set_index("file").reindex(absolute).reset_index(drop=True)
    return rows.assign(file=files)[~is_label]


def _numbers_or_text(table: pd.DataFrame, name: str) -> pd.Series:
    column = text(table, name)
    if not column.str.match(r"0\d").any():  # 007 is a name
        with suppress(UveaError):
            return numbers(table, name)
    return column
