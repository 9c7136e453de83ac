"""Two measurements, or two gradings, of the same cases."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from uvea import stats
from uvea.evaluation import classes
from uvea.evaluation.cases import Cases, Options
from uvea.evaluation.result import Evaluation, Figures
from uvea.tables import TableSource, numbers


def evaluate_agreement(
    table: TableSource,
    reference: str,
    measured: str,
    *,
    categories: Sequence[str] = (),
    **options: Unpack[Options],
) -> Evaluation:
    """Bland-Altman bias and limits, Pearson's r, ICC and RMSE between two columns of numbers.

    With `categories`, every grade in order: exact agreement and Cohen's kappa, plain and weighted.
    """
    cases = Cases(table, [reference, measured], options)
    cases.require_two(reference, measured)
    cases.blank_abstentions([reference, measured], categories)
    coding = classes.listed(categories) if categories else None
    read = coding.read if coding else partial(numbers, remedy="For grades, list them with --categories.")
    first, second = cases.truth(reference, read).to_numpy(float), cases.answer(measured, read).to_numpy(float)

    def measure(rows: np.ndarray, sampling: dict[str, Any]) -> Figures:
        pairs = first[rows], second[rows]
        if coding is None:
            return Figures(stats.agreement(*pairs, **sampling), pairs=pairs)
        count = len(coding.names)
        return Figures(
            stats.kappas(*pairs, count, **sampling), confusion=stats.confusion_matrix(*pairs, count)
        )

    return cases.evaluate(
        measure,
        has_truth=~np.isnan(first),
        answered=~np.isnan(second),
        shares={"agreement": (first == second, ~np.isnan(first))} if coding else None,
        kind="agreement",
        reference=reference,
        measured=measured,
        headline=("bias", "icc", "pearson", "rmse", "agreement", "kappa", "kappa_linear"),
        classes=coding.names if coding else [],
    )
