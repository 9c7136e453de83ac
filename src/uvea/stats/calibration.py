"""Whether probabilities mean what they say."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from uvea.errors import UveaError
from uvea.stats.arrays import as_flags, as_numbers, subset
from uvea.stats.bootstrap import FEW_PATIENTS, MIN_PATIENTS, Bootstrap, first_mean, t95
from uvea.stats.estimate import Z95, Estimate
from uvea.stats.means import mean
from uvea.stats.proportions import proportion
from uvea.stats.roc import why_no_roc

_LEAST_PROBABILITY = 1e-6  # 0 and 1, which rounding makes, have no logit


def _checked(truth: ArrayLike, probability: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    _, values = as_numbers(truth, probability)
    if ((values < 0) | (values > 1)).any():
        raise UveaError("got a probability outside 0 to 1. Calibration applies to probabilities only.")
    return as_flags(truth)[0], values


def calibration(
    truth: ArrayLike, probability: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """`brier`, `calibration_bias` (mean probability minus the observed share) and `calibration_slope`."""
    truth, probability = _checked(truth, probability)
    error = probability - truth
    return {
        "brier": mean(error**2, patients=patients, seed=seed, skewed=True),
        "calibration_bias": mean(error, patients=patients, seed=seed).clip(-1, 1),
        "calibration_slope": _slope(truth, probability, patients, seed),
    }


def _slope(truth: np.ndarray, probability: np.ndarray, patients: ArrayLike | None, seed: int) -> Estimate:
    """The slope of a logistic regression on the logit: 1 is right, below 1 is overconfident."""
    if reason := why_no_roc(truth):
        return Estimate(reason=reason)
    logit = special.logit(np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    if logit[truth].min() >= logit[~truth].max() or logit[truth].max() <= logit[~truth].min():
        return Estimate(reason="the classes' scores do not overlap")
    design = np.stack([np.ones_like(logit), logit - logit.mean()])

    def gradient(coefficients: np.ndarray) -> np.ndarray:
        return design @ (special.expit(coefficients @ design) - truth)

    def information(coefficients: np.ndarray) -> np.ndarray:
        fitted = special.expit(coefficients @ design)
        return (design * (fitted * (1 - fitted))) @ design.T

    fit = optimize.root(gradient, [special.logit(truth.mean()), 0], jac=information, method="lm")
    if not fit.success:
        return Estimate(reason="the fit does not converge")
    slope, covariance = fit.x[1], np.linalg.pinv(information(fit.x))
    margin = Z95 * np.sqrt(covariance[1, 1])
    if bootstrap := Bootstrap.if_clustered(patients, len(truth), seed):
        if bootstrap.patients < MIN_PATIENTS:
            return Estimate(float(slope), reason=FEW_PATIENTS)
        # One Newton step from the full fit stands in for refitting each resample.
        step = len(truth) * (covariance[1] @ design) * (truth - special.expit(fit.x @ design))
        margin = t95(bootstrap.units - 1) * bootstrap.standard_error(first_mean, bootstrap.sums(step))
    return Estimate.of(slope, slope - margin, slope + margin)


def calibration_curve(
    truth: ArrayLike,
    probability: ArrayLike,
    *,
    bins: int = 10,
    patients: ArrayLike | None = None,
    seed: int = 0,
) -> list[tuple[float, int, Estimate]]:
    """For each occupied bin of equal width: its mean probability, cases, and share of positives."""
    truth, probability = _checked(truth, probability)
    bin_of_case = np.minimum(probability * bins, bins - 1).astype(int)
    return [
        (
            float(probability[rows].mean()),
            int(rows.sum()),
            proportion(truth[rows], patients=subset(patients, rows), seed=seed),
        )
        for at in range(bins)
        if (rows := bin_of_case == at).any()
    ]
