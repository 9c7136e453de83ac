"""Agreement between two measurements of one quantity."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from uvea.stats.arrays import as_numbers
from uvea.stats.bootstrap import Bootstrap
from uvea.stats.estimate import NO_VARIANCE, TOO_FEW, Estimate
from uvea.stats.means import mean, root_mean_square

LIMIT_SDS = 1.96  # Bland and Altman's own rounding


class _Moments(NamedTuple):
    """Of each pair's sum and difference, from which all figures follow. Scalars, or one per resample."""

    n: np.ndarray
    bias: np.ndarray
    sum_variance: np.ndarray
    difference_variance: np.ndarray
    covariance: np.ndarray

    @classmethod
    def from_sums(cls, offset: float, sums: np.ndarray) -> Self:
        n, s, d, ss, dd, sd = np.moveaxis(sums, -1, 0)
        variances = np.maximum([ss - s * s / n, dd - d * d / n], 0) / (n - 1)
        return cls(n, offset + d / n, variances[0], variances[1], (sd - s * d / n) / (n - 1))

    def limit(self, side: int) -> np.ndarray:
        return self.bias + side * LIMIT_SDS * np.sqrt(self.difference_variance)

    def pearson(self) -> np.ndarray:
        spread = (self.sum_variance + self.difference_variance) ** 2 - 4 * self.covariance**2
        return (self.sum_variance - self.difference_variance) / np.sqrt(spread)

    def mean_squares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the two-way analysis of variance: cases, methods, error."""
        return self.sum_variance / 2, self.n * self.bias**2 / 2, self.difference_variance / 2

    def icc(self) -> np.ndarray:
        cases, methods, error = self.mean_squares()
        return (cases - error) / (cases + error + 2 * (methods - error) / self.n)


@np.errstate(all="ignore")
def agreement(
    reference: ArrayLike, measured: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """`bias` (measured minus reference), `loa_low`, `loa_high`, `pearson`, `icc`, `rmse` and `mae`.

    The ICC is two-way, absolute agreement, single measure: ICC(A,1), also called ICC(2,1).
    """
    reference, measured = as_numbers(reference, measured)
    difference = measured - reference
    figures = {
        "bias": mean(difference, patients=patients, seed=seed),
        **dict.fromkeys(("loa_low", "loa_high", "pearson", "icc"), Estimate(reason=TOO_FEW)),
        "rmse": root_mean_square(difference, patients=patients, seed=seed),
        "mae": mean(np.abs(difference), patients=patients, seed=seed, skewed=True),
    }
    if len(difference) < 2:
        return figures

    s, d = (x - x.mean() for x in (measured + reference, difference))  # centred, or the squares would cancel
    columns = s, d, s * s, d * d, s * d
    moments = partial(_Moments.from_sums, difference.mean())
    if bootstrap := Bootstrap.if_clustered(patients, len(d), seed):
        sums = bootstrap.sums(*columns)
        figures["loa_low"] = bootstrap.estimate(lambda x: moments(x).limit(-1), sums)
        figures["loa_high"] = bootstrap.estimate(lambda x: moments(x).limit(+1), sums)
        figures["pearson"] = bootstrap.estimate(lambda x: moments(x).pearson(), sums, test=True).clip(-1, 1)
        figures["icc"] = bootstrap.estimate(lambda x: moments(x).icc(), sums)
    else:
        whole = moments(np.array([len(d), *(column.sum() for column in columns)]))
        figures |= {"loa_low": _limit(whole, -1), "loa_high": _limit(whole, +1), "icc": _icc(whole)}

    constant = [np.ptp(x) == 0 for x in (reference, measured)]
    if any(constant):
        figures["pearson"] = Estimate(reason=NO_VARIANCE)
    elif not bootstrap and len(d) > 2:
        fit = stats.pearsonr(reference, measured)
        figures["pearson"] = Estimate.of(fit.statistic, *fit.confidence_interval(), p=fit.pvalue)
    if all(constant):
        figures["icc"] = Estimate(reason=NO_VARIANCE)
    return figures


def _limit(moments: _Moments, side: int) -> Estimate:
    """A limit of agreement with its exact interval, which is wider on the outside."""
    n = float(moments.n)
    sds = stats.nct.ppf([0.025, 0.975], n - 1, LIMIT_SDS * math.sqrt(n)) / math.sqrt(n)
    ends = moments.bias + side * sds * math.sqrt(moments.difference_variance)
    return Estimate.of(float(moments.limit(side)), ends.min(), ends.max())


def _icc(moments: _Moments) -> Estimate:
    """McGraw and Wong's interval, with Satterthwaite's degrees of freedom."""
    n, value = moments.n, moments.icc()
    cases, methods, error = moments.mean_squares()
    a = 2 * value / (n * (1 - value))
    b = 1 + a * (n - 1)
    freedom = (a * methods + b * error) ** 2 / ((a * methods) ** 2 + (b * error) ** 2 / (n - 1))
    f = stats.f.ppf([0.975, 0.025], n - 1, freedom)
    low, high = n * (cases - f * error) / (f * (2 * methods + (n - 2) * error) + n * cases)
    return Estimate.of(float(value), low, high)
