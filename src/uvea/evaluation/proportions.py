"""How often a column says yes, and whether that differs between groups."""

from typing import Unpack

import numpy as np

from uvea import stats
from uvea.evaluation.cases import Cases, Options
from uvea.evaluation.result import Evaluation, Figures
from uvea.tables import TableSource, flags


def evaluate_proportions(table: TableSource, column: str, **options: Unpack[Options]) -> Evaluation:
    """The share of yes in `column`. With `by`, each group's share and Pearson's chi-square between them."""
    cases = Cases(table, [column], options)
    values = cases.answer(column, flags).to_numpy()
    every_row = np.ones(len(values), bool)
    return cases.evaluate(
        lambda rows, sampling: Figures({"proportion": stats.proportion(values[rows], **sampling)}),
        has_truth=every_row,
        answered=~np.isnan(values),
        shares={"proportion": (values == 1, every_row)},
        kind="proportions",
        reference="",
        measured=column,
        headline=("proportion",),
    )
