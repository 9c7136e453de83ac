"""Proportions: their intervals, and tests between them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from uvea.stats.arrays import as_flags, as_numbers
from uvea.stats.bootstrap import MIN_PATIENTS, Bootstrap, first_mean
from uvea.stats.estimate import NO_CASES, NO_VARIANCE, Z95, Estimate


def wilson_limits(share: float, size: float) -> tuple[float, float]:
    """Wilson's limits with continuity correction. Unlike SciPy's, for a size that need not be whole."""

    def lower(share: float) -> float:
        share -= 0.5 / size
        if share <= 0:
            return 0.0
        spread = Z95 * math.sqrt(share * (1 - share) / size + (Z95 / size) ** 2 / 4)
        return (share + Z95**2 / (2 * size) - spread) / (1 + Z95**2 / size)

    return lower(share), 1 - lower(1 - share)


def wilson(successes: float, total: float) -> Estimate:
    """A proportion from counts, with Wilson's interval with continuity correction."""
    if total == 0:
        return Estimate(reason=NO_CASES)
    return Estimate.of(successes / total, *wilson_limits(successes / total, total))


def effective_size(hits: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0) -> float:
    """How many independent cases would give this proportion the variance that the bootstrap finds."""
    (hits,) = as_flags(hits)
    n = len(hits)
    bootstrap = Bootstrap.if_clustered(patients, n, seed)
    if bootstrap is None:
        return n
    share = hits.mean()
    if_alike = n**2 / np.sum(bootstrap.rows_per_patient**2)  # were all of a patient's rows the same
    if share in (0, 1) or bootstrap.patients < MIN_PATIENTS:
        return float(if_alike)  # the data cannot show that they are not
    variance = bootstrap.standard_error(first_mean, bootstrap.sums(hits)) ** 2
    return float(np.clip(share * (1 - share) / max(variance, 1e-300), if_alike, n))


def proportion(hits: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0) -> Estimate:
    """The share of true values, with Wilson's interval at the effective size.

    The bootstrap's own percentiles would collapse to a point at 0% and 100%.
    """
    (hits,) = as_flags(hits)
    if len(hits) == 0:
        return Estimate(reason=NO_CASES)
    share = float(hits.mean())
    return Estimate.of(share, *wilson_limits(share, effective_size(hits, patients=patients, seed=seed)))


@dataclass(frozen=True)
class ChiSquare:
    statistic: float | None = None
    df: int | None = None
    p: float | None = None
    reason: str = ""  # why it is undefined, or only approximate


def chi_square(successes: ArrayLike, totals: ArrayLike) -> ChiSquare:
    """Pearson's test, without correction, that independent groups share one proportion."""
    successes, totals = as_numbers(successes, totals)
    table = np.stack([successes, totals - successes], axis=1)[totals > 0]
    if len(table) < 2:
        return ChiSquare(reason="fewer than two groups")
    if not table.sum(axis=0).all():
        return ChiSquare(reason=NO_VARIANCE)
    test = stats.chi2_contingency(table, correction=False)
    caution = "approximate: an expected count is below 5" if test.expected_freq.min() < 5 else ""
    return ChiSquare(float(test.statistic), int(test.dof), float(test.pvalue), caution)


def mcnemar(
    first: ArrayLike, second: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """The difference between two proportions on the same cases, first minus second.

    P is McNemar's exact test and the interval is Agresti and Min's. With patients, the test takes
    each patient's net difference as one observation.
    """
    first, second = as_flags(first, second)
    n = len(first)
    if n == 0:
        return Estimate(reason=NO_CASES)
    gained, lost = int(np.sum(first & ~second)), int(np.sum(second & ~first))
    p = float(stats.binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0
    if bootstrap := Bootstrap.if_clustered(patients, n, seed):
        change = first.astype(float) - second
        spread = np.sum(np.bincount(bootstrap.patient_of_row, change) ** 2)
        if spread:  # with few changes the chi-square is too bold, and clustering is never to lower P
            p = max(p, float(stats.chi2.sf((gained - lost) ** 2 / spread, 1)))
        return replace(bootstrap.estimate(first_mean, bootstrap.sums(change)), p=p)
    centre = (gained - lost) / (n + 2)
    margin = Z95 * math.sqrt(gained + lost + 1 - (gained - lost) * centre) / (n + 2)
    return Estimate.of((gained - lost) / n, centre - margin, centre + margin, p=p).clip(-1, 1)
