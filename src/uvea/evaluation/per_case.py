"""What masks, landmarks and images share: a figure for each case, then its mean."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from uvea import stats
from uvea.errors import UveaError
from uvea.evaluation.cases import Cases
from uvea.evaluation.result import Evaluation, Figures
from uvea.evaluation.wording import label
from uvea.stats.arrays import subset
from uvea.tables import has_column, numbers, paths, text

SPACING_COLUMNS = ("spacing_x_mm", "spacing_y_mm")

Key = tuple[str, str]  # (structure, metric); the structure is empty where there is none
Progress = Callable[[int, int], None]  # cases done, and all cases


def spacing(cases: Cases, usable: np.ndarray) -> tuple[np.ndarray, str]:
    """Each row's (x, y) size of a pixel and its unit: mm if every usable row has one, and otherwise px."""
    sizes = np.full((len(usable), 2), np.nan)
    for axis, name in enumerate(SPACING_COLUMNS):
        if cases.has(name):
            sizes[:, axis] = cases.truth(name, numbers).fillna(cases.answer(name, numbers))
    known = (sizes[usable] > 0).all(axis=1)
    if known.any() and known.all():
        return sizes, "mm"
    if known.any():
        cases.notes.append(f"Distances are in pixels, as the spacing is missing for {np.sum(~known):,} rows.")
    return np.ones_like(sizes), "px"


class FilePairs:
    """Two columns of paths, each relative to its own table."""

    def __init__(self, cases: Cases, reference: str, measured: str) -> None:
        cases.require_two(reference, measured)
        self.reference, self.measured = cases.truth(reference, paths), cases.answer(measured, paths)
        self.has_truth, self.answered = self.reference.notna().to_numpy(), self.measured.notna().to_numpy()

    def score(
        self,
        read: Callable[[str], np.ndarray],
        compare: Callable[[int, np.ndarray, np.ndarray], Mapping[Key, float]],
        progress: Progress | None,
    ) -> dict[Key, np.ndarray]:
        """Each figure of `compare(row, reference, measured)` for every row, one pair at a time."""
        rows = np.flatnonzero(self.has_truth & self.answered).tolist()
        values: dict[Key, np.ndarray] = {}
        for done, row in enumerate(rows, start=1):
            first, second = read(self.reference[row]), read(self.measured[row])
            if first.shape[:2] != second.shape[:2]:
                raise UveaError(
                    f"{self.measured[row]}: is {second.shape[1]} x {second.shape[0]} px, but "
                    f"{self.reference[row]} is {first.shape[1]} x {first.shape[0]}. "
                    "Bring each pair to the same size and position."
                )
            for key, value in compare(row, first, second).items():
                if key not in values:
                    values[key] = np.full(len(self.answered), np.nan)
                values[key][row] = value
            if progress:
                progress(done, len(rows))
        return values


def evaluate_means(
    cases: Cases,
    values: Mapping[Key, np.ndarray],
    *,
    has_truth: np.ndarray,
    answered: np.ndarray,
    **described: Any,
) -> Evaluation:
    """The mean of each figure over the cases where it is defined. The others are counted in a note."""
    usable = has_truth & answered

    def measure(rows: np.ndarray, sampling: dict[str, Any]) -> Figures:
        figures = Figures()
        for (part, name), column in values.items():
            kept = ~np.isnan(column[rows])
            patients = subset(sampling["patients"], kept)
            estimate = stats.mean(column[rows][kept], patients=patients, seed=sampling["seed"], skewed=True)
            (figures.parts.setdefault(part, {}) if part else figures.metrics)[name] = estimate
        return figures

    for key, column in values.items():
        if undefined := np.isnan(column[usable]).sum():
            cases.notes.append(
                f"{label(*key)} is undefined for {undefined:,} of {usable.sum():,} cases, "
                "which its mean leaves out."
            )
    per_case = pd.DataFrame({"_".join(filter(None, key)): column for key, column in values.items()})
    per_case.insert(0, "row", cases.results.index)
    if has_column(cases.results, "file"):
        per_case.insert(1, "file", cases.answer("file", text))
    return cases.evaluate(measure, has_truth=has_truth, answered=answered, per_case=per_case, **described)
