"""What a user asked to train, and the labelled rows behind it, split by patient."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.images import EyeImage, read_image
from uvea.images.margins import find_content
from uvea.images.read import DECODE_SIDE_PX
from uvea.models import Model
from uvea.tables.manifest import read_manifest
from uvea.threads import in_threads

T = TypeVar("T")
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Job:
    task: str
    method: str
    manifests: list[Path]
    size_px: int | None
    start: Model | None  # the model to fine-tune
    seed: int
    say: Callable[[str], None]

    def rows(self, label: str | None) -> pd.DataFrame:
        """The rows to learn from, with `source` (their manifest's number) and `validation`.

        With `label`, only rows that have one. Rows of the `test` split are never read.
        """
        return split_by_patient(self.table(label), self.names)

    def table(self, label: str | None) -> pd.DataFrame:
        """The same before they are split."""
        tables = [read_manifest(path).assign(source=number) for number, path in enumerate(self.manifests)]
        for path, table in zip(self.manifests, tables, strict=True):
            for column in filter(None, ("file", label)):
                if column not in table:
                    present = ", ".join(table.columns.drop("source"))
                    raise UveaError(
                        f"{path}: training '{self.task}' needs a '{column}' column. It has: {present}."
                    )
        rows = pd.concat(tables, ignore_index=True)
        rows = rows.reindex(
            columns=rows.columns.union(["patient", "split", "eye", "mask", "glaucoma", "modality", "label"])
        )
        usable = rows.dropna(subset=["file", label or "file"])
        if len(usable) < len(rows):
            self.say(f"{len(rows) - len(usable)} rows have no {label or 'file'} and are left out.")
        return usable

    @property
    def source_names(self) -> list[str]:
        """Short and distinct, without paths: cards are shared, and paths can name people."""
        names = [path.resolve().parent.name if path.stem == "index" else path.stem for path in self.manifests]
        return [
            name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)
        ]

    @property
    def names(self) -> str:
        return ", ".join(map(str, self.manifests))


def split_by_patient(rows: pd.DataFrame, names: str) -> pd.DataFrame:
    """Follow the `split` column, but never put one patient on both sides."""
    patient = rows["patient"].astype(object).fillna(rows["file"])
    kept = ~patient.isin(patient[rows["split"] == "test"])
    rows, patient = rows[kept], patient[kept]
    if patient.nunique() < 2:
        raise UveaError(
            f"{names}: training needs labelled images of two patients or more outside the test split."
        )
    chosen = set(patient[rows["split"] == "val"])
    undecided = set(patient) - chosen - set(patient[rows["split"] == "train"])
    if len(chosen) == patient.nunique():
        raise UveaError(
            f"{names}: every patient is in the val split. Mark some as train, or remove the column."
        )
    if not chosen and not undecided:
        undecided = set(patient)
    by_chance = sorted(undecided, key=lambda name: hashlib.sha256(name.encode()).digest())
    chosen.update(by_chance[: max(round(_VALIDATION_SHARE * len(by_chance)), 0 if chosen else 1)])
    return rows.assign(patient=patient, validation=patient.isin(chosen)).reset_index(drop=True)


def read_each(rows: pd.DataFrame, prepare: Callable[[Any, EyeImage], T]) -> Iterator[T]:
    """`prepare(row, image)` for each row in order, on all cores."""

    def load(row: Any) -> T:
        return prepare(row, read_image(row.file, min_side_px=DECODE_SIDE_PX))

    return in_threads(load, rows.itertuples())


def picture_store(count: int, size_px: int, channels: int = 3) -> np.ndarray:
    """Decoded pictures, backed by a temporary file so that a large set need not fit in memory."""
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=(count, size_px, size_px, channels)))


def chances(*groups: pd.Series, power: float = 0.5) -> np.ndarray:
    """Each row's chance of being drawn, such that a group's total grows as its size to `power`."""
    sizes = groups[0].groupby(list(groups), dropna=False).transform("size").to_numpy(float)
    weights = sizes ** (power - 1)
    return np.asarray(weights / weights.sum())


def load_views(rows: pd.DataFrame, size_px: int) -> np.ndarray:
    """Each row's picture without its margins, in a square."""
    views = picture_store(len(rows), size_px)
    for index, view in enumerate(read_each(rows, lambda _, image: find_content(image.pixels).view(size_px))):
        views[index] = view
    return views
