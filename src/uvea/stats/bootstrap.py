"""A seeded bootstrap over patients, for statistics that are functions of sums over rows.

Each patient's rows are summed once, so all resamples together are one matrix product. Beyond MAX_UNITS
patients, they are dealt at random into that many pools. Pools are as independent as patients are, so
the interval stays valid, and resampling costs the same for a million rows as for a thousand.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from uvea.errors import UveaError
from uvea.stats.estimate import Z95, Estimate

RESAMPLES = 2000
MAX_UNITS = 1000
MIN_PATIENTS = 5
FEW_PATIENTS = f"fewer than {MIN_PATIENTS} patients"

Statistic = Callable[[np.ndarray], np.ndarray]  # sums along the last axis to one figure, for any stack


def t95(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, 0.975))


def t_test(value: float, standard_error: float, degrees_of_freedom: float) -> float | None:
    """Two-sided P against zero."""
    if not standard_error > 0:
        return None
    return float(2 * special.stdtr(degrees_of_freedom, -abs(value) / standard_error))


@lru_cache(maxsize=2)
def _times_drawn(units: int, seed: int) -> np.ndarray:
    drawn = np.random.default_rng(seed).integers(units, size=(RESAMPLES, units))
    drawn += units * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


class Bootstrap:
    def __init__(self, patients: ArrayLike, seed: int) -> None:
        _, self.patient_of_row, self.rows_per_patient = np.unique(
            np.asarray(patients), return_inverse=True, return_counts=True
        )
        self.patients = len(self.rows_per_patient)
        self.units = min(self.patients, MAX_UNITS)
        self._seed = seed
        self._unit_of_row = self.patient_of_row
        if self.patients > MAX_UNITS:
            pools = np.random.default_rng(seed).permutation(self.patients) % MAX_UNITS
            self._unit_of_row = pools[self.patient_of_row]

    @classmethod
    def if_clustered(cls, patients: ArrayLike | None, rows: int, seed: int) -> Self | None:
        """None where no patient has two rows, so that the textbook interval holds."""
        if patients is None:
            return None
        if np.shape(patients) != (rows,):
            raise UveaError(f"got {np.size(patients)} patients for {rows} cases. Give one for each case.")
        bootstrap = cls(patients, seed)
        return bootstrap if bootstrap.patients < rows else None

    def sums(self, *columns: np.ndarray) -> np.ndarray:
        """For each unit, its number of rows and then the sum of each column."""
        totals = [np.bincount(self._unit_of_row, column, self.units) for column in (None, *columns)]
        return np.stack(totals, axis=-1).astype(float)

    def counts(self, cell_of_row: np.ndarray, cells: int) -> np.ndarray:
        """For each unit, its number of rows in each cell of a table."""
        counts = np.bincount(self._unit_of_row * cells + cell_of_row, minlength=self.units * cells)
        return counts.reshape(self.units, cells).astype(float)

    @np.errstate(all="ignore")
    def _resampled(self, statistic: Statistic, sums: np.ndarray) -> np.ndarray:
        draws = statistic(_times_drawn(self.units, self._seed) @ sums)
        return draws[np.isfinite(draws)]

    def _standard_error(self, draws: np.ndarray) -> float:
        return float(draws.std(ddof=1) * np.sqrt(self.units / (self.units - 1)))

    def standard_error(self, statistic: Statistic, sums: np.ndarray) -> float:
        return self._standard_error(self._resampled(statistic, sums))

    @np.errstate(all="ignore")
    def estimate(self, statistic: Statistic, sums: np.ndarray, *, test: bool = False) -> Estimate:
        """The BCa interval, with Student's t in place of z so that it also covers for few patients."""
        total = sums.sum(axis=0)
        value = float(statistic(total))
        if not np.isfinite(value):
            return Estimate.of(value, value, value)
        if self.patients < MIN_PATIENTS:
            return Estimate(value, reason=FEW_PATIENTS)
        draws = self._resampled(statistic, sums)
        if len(draws) < 0.8 * RESAMPLES:
            return Estimate(value, reason="undefined in too many resamples")
        if np.isclose(draws.min(), draws.max(), rtol=1e-9, atol=1e-14):
            return Estimate.of(value, value, value)

        below = (np.mean(draws < value) + np.mean(draws <= value)) / 2
        bias = np.clip(special.ndtri(below), -Z95, Z95)
        left_out = statistic(total - sums)
        influence = np.nanmean(left_out) - left_out
        acceleration = np.nan_to_num(np.nansum(influence**3) / (6 * np.nansum(influence**2) ** 1.5))
        z = bias + np.array([-1, 1]) * t95(self.units - 1) * np.sqrt(self.units / (self.units - 1))
        low, high = np.quantile(draws, special.ndtr(bias + z / (1 - acceleration * z)))
        p = t_test(value, self._standard_error(draws), self.units - 1) if test else None
        return Estimate.of(value, low, high, p=p)


def first_mean(sums: np.ndarray) -> np.ndarray:
    """The mean of the first column given to `Bootstrap.sums`."""
    return sums[..., 1] / sums[..., 0]
