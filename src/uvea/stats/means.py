"""Means of per-case figures."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from uvea.stats.arrays import as_numbers
from uvea.stats.bootstrap import MIN_PATIENTS, Bootstrap, first_mean, t95
from uvea.stats.estimate import NO_CASES, NO_VARIANCE, TOO_FEW, Z95, Estimate


def mean(
    values: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0, skewed: bool = False
) -> Estimate:
    """The mean with Student's interval, made lopsided for `skewed` values such as Dice or errors."""
    (values,) = as_numbers(values)
    n = len(values)
    if n == 0:
        return Estimate(reason=NO_CASES)
    if bootstrap := Bootstrap.if_clustered(patients, n, seed):
        return bootstrap.estimate(first_mean, bootstrap.sums(values))
    centre = float(values.mean())
    if n < (MIN_PATIENTS if skewed else 2):
        return Estimate(centre, reason=TOO_FEW)
    errors = np.array([-1, 1]) * t95(n - 1)
    if skewed and np.ptp(values) > 0:
        # The ABC interval: for a mean, the BCa bootstrap's limits in closed form.
        deviations = values - centre
        squares = deviations**2
        acceleration = (squares @ deviations) / (6 * squares.sum() ** 1.5)
        errors = (errors + acceleration) / (1 - acceleration * (errors + acceleration)) ** 2
    ends = centre + errors * values.std(ddof=1) / np.sqrt(n)
    return Estimate.of(centre, *(ends.clip(values.min(), values.max()) if skewed else ends))


def root_mean_square(values: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0) -> Estimate:
    return mean(np.square(values), patients=patients, seed=seed, skewed=True).map(math.sqrt)


def standard_deviation(values: ArrayLike) -> Estimate:
    """With Bonett's interval, which does not take the values to be normal."""
    (values,) = as_numbers(values)
    if (n := len(values)) < 5 or not np.ptp(values):
        return Estimate(reason=TOO_FEW if n < 5 else NO_VARIANCE)
    middle = stats.trim_mean(values, 1 / (2 * np.sqrt(n - 4)) if n > 5 else 0.4)
    kurtosis = n * np.sum((values - middle) ** 4) / np.sum((values - values.mean()) ** 2) ** 2
    small = n / (n - Z95)
    margin = Z95 * small * np.sqrt((kurtosis - (n - 3) / n) / (n - 1))
    return Estimate.of(values.std(ddof=1), *np.sqrt(small * values.var(ddof=1) * np.exp([-margin, margin])))
