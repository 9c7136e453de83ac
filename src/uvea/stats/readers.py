"""Figures of a panel of readers. Tables have a row for each reader and a column for each case."""

import numpy as np
from numpy.typing import ArrayLike

from uvea.stats.bootstrap import MIN_PATIENTS, Bootstrap, t95, t_test
from uvea.stats.estimate import NO_CASES, ONE_CLASS, TOO_FEW, Estimate

ONE_READER = "fewer than two readers"


def mean_of_readers(scores: ArrayLike, *, patients: ArrayLike | None = None, test: bool = False) -> Estimate:
    """The mean of the readers' mean scores, with an interval that holds for new readers and new cases.

    This is Obuchowski and Rockette's method, with Hillis's degrees of freedom. NaN is a case not read.
    """
    table = np.asarray(scores, float)
    table = table[~np.isnan(table).all(axis=1)]
    readers = len(table)
    if readers == 0:
        return Estimate(reason=NO_CASES)
    means = np.nanmean(table, axis=1)
    centre = float(means.mean())
    read = ~np.isnan(table)
    used = read.any(axis=0)
    unit = np.unique(
        np.flatnonzero(used) if patients is None else np.asarray(patients)[used], return_inverse=True
    )[1]
    units = unit.max() + 1
    if readers < 2 or units < MIN_PATIENTS:
        return Estimate(centre, reason=ONE_READER if readers < 2 else TOO_FEW)

    influence = np.nan_to_num(table - means[:, None]) / read.sum(axis=1, keepdims=True)
    by_unit = np.array([np.bincount(unit, row[used]) for row in influence])
    covariance = by_unit @ by_unit.T * units / (units - 1)
    from_cases = max(covariance[~np.eye(readers, dtype=bool)].mean(), 0)
    from_readers = means.var(ddof=1) / readers
    # A few readers can score alike by chance, but new readers are never surer than these same ones.
    variance = max(from_readers + from_cases, covariance.mean())
    freedom = (readers - 1) * (variance / from_readers) ** 2 if from_readers > 1e-15 else np.inf
    error, freedom = np.sqrt(variance), min(freedom, units - 1)
    margin = t95(freedom) * error
    return Estimate.of(
        centre, centre - margin, centre + margin, p=t_test(centre, error, freedom) if test else None
    )


def fleiss_kappa(
    answers: ArrayLike, classes: int, *, patients: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """Fleiss's kappa, in Gwet's form, which uses every answer when some are missing (-1)."""
    table = np.asarray(answers)
    counts = np.stack([(table == each).sum(axis=0) for each in range(classes)])
    given = counts.sum(axis=0)
    if not (given > 1).any():
        return Estimate(reason=ONE_READER)
    if np.count_nonzero(counts.any(axis=1)) < 2:
        return Estimate(reason=ONE_CLASS)
    used = given > 0
    counts, given = counts[:, used], given[used]
    agreeing = (counts * (counts - 1)).sum(axis=0) / np.maximum(given * (given - 1), 1)

    def kappa(sums: np.ndarray) -> np.ndarray:
        chance = np.sum((sums[..., 3:] / sums[..., :1]) ** 2, axis=-1)
        return (sums[..., 2] / sums[..., 1] - chance) / (1 - chance)

    bootstrap = Bootstrap(np.flatnonzero(used) if patients is None else np.asarray(patients)[used], seed)
    return bootstrap.estimate(kappa, bootstrap.sums(given > 1, agreeing, *(counts / given)), test=True)
