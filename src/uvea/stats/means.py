"""Means of per-case figures."""

import math

import numpy as np
from numpy.typing import ArrayLike

from uvea.stats.arrays import as_numbers
from uvea.stats.bootstrap import MIN_PATIENTS, Bootstrap, first_mean, t95
from uvea.stats.estimate import NO_CASES, TOO_FEW, Estimate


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
