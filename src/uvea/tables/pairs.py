"""Manifests of pairs: `moving` and `fixed` pictures, split 8:1:1 by patient."""

import hashlib
import os
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.tables.manifest import read_manifest

_SPLITS = ("train", "val", "test")


def read_pairs(manifests: Sequence[str | os.PathLike[str]], say: Callable[[str], None]) -> pd.DataFrame:
    """The rows, with `source` (their manifest's number) and a `split` for each. Unpaired rows fill one side.

    What `uvea register --pairs` has rejected is left out.
    """
    tables = [read_manifest(path).assign(source=number) for number, path in enumerate(manifests)]
    for path, table in zip(manifests, tables, strict=True):
        if "moving" not in table and "fixed" not in table:
            raise UveaError(
                f"{path}: needs a `moving` column, for the source pictures, and `fixed`, for the targets. "
                f"It has: {', '.join(table.columns.drop('source'))}."
            )
    rows = pd.concat(tables, ignore_index=True)
    rows = rows.reindex(columns=["moving", "fixed", "transform", "patient", "split", "status", "source"])
    rows = rows.dropna(subset=["moving", "fixed"], how="all")
    if (rejected := rows["status"].isin(["rejected", "failed"])).any():
        say(f"{rejected.sum()} pairs that registration rejected are left out.")
    rows = rows.assign(patient=(person := _people(rows)), split=_split(person, rows["split"]))
    return rows[~rejected].drop(columns="status").reset_index(drop=True)


def _people(rows: pd.DataFrame) -> pd.Series:
    """Rows that share a patient or a picture are one person's. Each is named by the first of those."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names = rows[["patient", "fixed", "moving"]].astype(object).to_numpy()
    codes = pd.factorize(names.ravel())[0].reshape(names.shape)
    row, column = np.nonzero(codes >= 0)
    size = len(rows) + codes.size
    links = coo_array((np.ones(len(row)), (row, len(rows) + codes[row, column])), shape=(size, size))
    groups = connected_components(links, directed=False)[1][: len(rows)]
    # Not by the folder, so that a set splits the same way wherever it lies.
    files = rows["fixed"].astype(object).fillna(rows["moving"]).map(os.path.basename)
    name = rows["patient"].astype(object).fillna(files).groupby(groups).transform("min")
    return (
        name + "/" + pd.Series(groups, rows.index).groupby(name).rank(method="dense").astype(int).astype(str)
    )


def _split(person: pd.Series, stated: pd.Series) -> pd.Series:
    """Follow the column where it is filled, but never put one person on two sides."""
    side = (
        stated.astype(object)
        .map({name: n for n, name in enumerate(_SPLITS)})
        .astype(float)
        .groupby(person)
        .max()
    )
    free = sorted(side.index[side.isna()], key=lambda name: hashlib.sha256(name.encode()).digest())
    tenth = max(round(len(free) / 10), len(free) > 2)
    side = side.fillna(pd.Series([2] * tenth + [1] * tenth + [0] * (len(free) - 2 * tenth), free, float))
    return person.map(side).map(dict(enumerate(_SPLITS)))
