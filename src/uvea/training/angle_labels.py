"""Yes-or-no labels of angles. `closed` holds for every angle in an image, and `closed_left` for one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uvea.angle.result import Side
from uvea.angle.views import INWARD
from uvea.errors import UveaError
from uvea.images import EyeImage
from uvea.tables.columns import flags
from uvea.training.job import Job
from uvea.training.scan_labels import stated_spacing_mm


def labelled_rows(job: Job, names: list[str]) -> pd.DataFrame:
    """Rows with any of these labels, and each label in a column for each side."""
    rows = sided_labels(job.rows(None), names)
    rows = rows.dropna(subset=[f"{name}_{side}" for name in names for side in INWARD], how="all")
    if rows.empty:
        raise UveaError(
            f"{job.names}: training '{job.task}' needs 0 or 1 in a column named {' or '.join(names)}."
        )
    return rows.reset_index(drop=True)


def sided_labels(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    sided = {}
    for name in {*names, "closed"}:
        both = rows.get(name, pd.Series(np.nan, rows.index))
        for column in (f"{name}_{side}" for side in INWARD):
            sided[column] = flags(rows, column).astype(float).fillna(both) if column in rows else both
    return rows.assign(**dict(sorted(sided.items())))


def label(row: Any, name: str, side: Side) -> float:
    return float(getattr(row, f"{name}_{side}"))


def with_facts(row: Any, image: EyeImage) -> EyeImage:
    refraction = getattr(row, "refraction", None)
    return replace(
        image,
        spacing_mm=stated_spacing_mm(row, image),
        refraction=image.refraction if pd.isna(refraction) else refraction,
    )
