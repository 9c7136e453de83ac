"""ROC analysis. A higher score points to a positive case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from uvea.stats.arrays import as_flags, as_numbers, subset
from uvea.stats.bootstrap import FEW_PATIENTS, MIN_PATIENTS, Bootstrap, first_mean, t95, t_test
from uvea.stats.estimate import NO_CASES, NO_VARIANCE, ONE_CLASS, TOO_FEW, Z95, Estimate
from uvea.stats.proportions import effective_size, wilson_limits


@dataclass(frozen=True, eq=False)
class Roc:
    """What comes of calling positive the scores at or above each cut-off, from infinity downwards."""

    cutoffs: np.ndarray
    sensitivity: np.ndarray
    specificity: np.ndarray

    def best_cutoff(self) -> float:
        """The highest cut-off with the largest Youden index. It flatters the data that it is chosen on."""
        youden = np.round(self.sensitivity + self.specificity, 12)  # so that rounding breaks no tie
        return float(self.cutoffs[1 + np.argmax(youden[1:])])

    def last_with(self, specificity: float) -> int:
        """The index of the lowest cut-off that has at least this specificity."""
        return int(np.sum(self.specificity >= specificity - 1e-12)) - 1


def _checked(truth: ArrayLike, *scores: ArrayLike) -> list[np.ndarray]:
    return [*as_flags(truth), *as_numbers(truth, *scores)[1:]]


def why_no_roc(truth: np.ndarray) -> str:
    return NO_CASES if len(truth) == 0 else ONE_CLASS if truth.all() or not truth.any() else ""


def _tally(truth: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct scores, each case's index among them, and the positives and negatives at each."""
    levels, level_of_case = np.unique(score, return_inverse=True)
    counts = (np.bincount(level_of_case[rows], minlength=len(levels)) for rows in (truth, ~truth))
    return levels, level_of_case, *counts


def roc_curve(truth: ArrayLike, score: ArrayLike) -> Roc | None:
    """The ROC curve, or None unless both classes are present."""
    truth, score = _checked(truth, score)
    if why_no_roc(truth):
        return None
    levels, _, positives, negatives = _tally(truth, score)
    return Roc(
        cutoffs=np.r_[np.inf, levels[::-1]],
        sensitivity=np.r_[0, positives[::-1].cumsum()] / positives.sum(),
        specificity=1 - np.r_[0, negatives[::-1].cumsum()] / negatives.sum(),
    )


def _placements(truth: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each case, the share of the other class that it is rightly ordered against. Ties count half."""
    _, level, positives, negatives = _tally(truth, score)
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    return np.where(truth, negatives_below[level], positives_above[level])


def _influence(truth: np.ndarray, placements: np.ndarray) -> np.ndarray:
    """Each case's part in the error of the AUC, scaled so that the squares sum to DeLong's variance."""
    size = np.where(truth, truth.sum(), (~truth).sum()).astype(float)
    return (placements - placements[truth].mean()) / np.sqrt(size * np.maximum(size - 1, 1))


def _standard_error(influence: np.ndarray, bootstrap: Bootstrap | None) -> float:
    if bootstrap is None:
        return math.sqrt(influence @ influence)
    return len(influence) * bootstrap.standard_error(first_mean, bootstrap.sums(influence))


def _smaller_class(truth: np.ndarray, bootstrap: Bootstrap | None) -> int:
    """How many independent cases the rarer class has."""
    if bootstrap is None:
        return int(min(truth.sum(), (~truth).sum()))
    return min(int(np.count_nonzero(np.bincount(bootstrap.patient_of_row[rows]))) for rows in (truth, ~truth))


def _why_no_interval(smaller_class: int, bootstrap: Bootstrap | None) -> str:
    return (
        TOO_FEW
        if smaller_class < 2
        else FEW_PATIENTS
        if bootstrap and bootstrap.patients < MIN_PATIENTS
        else ""
    )


def _mean_auc(problems: Sequence[Sequence[np.ndarray]], patients: ArrayLike | None, seed: int) -> Estimate:
    """The mean AUC of several (truth, score) problems on the same cases."""
    bootstrap = Bootstrap.if_clustered(patients, len(problems[0][0]), seed)
    placed = [(truth, _placements(truth, score)) for truth, score in problems]
    value = float(np.mean([placements[truth].mean() for truth, placements in placed]))
    smaller_class = min(_smaller_class(truth, bootstrap) for truth, _ in placed)
    if reason := _why_no_interval(smaller_class, bootstrap):
        return Estimate(value, reason=reason)
    if value in (0, 1):
        # DeLong's variance is zero here, but all of `smaller_class` independent pairs fell the same way.
        return Estimate.of(value, *wilson_limits(value, smaller_class))
    error = _standard_error(np.mean([_influence(*each) for each in placed], axis=0), bootstrap)
    if bootstrap is None:
        return Estimate.of(value, value - Z95 * error, value + Z95 * error).clip(0, 1)
    margin = t95(bootstrap.units - 1) * error / (value * (1 - value))
    return Estimate.of(value, *special.expit(special.logit(value) + np.array([-margin, margin])))


def auc(truth: ArrayLike, score: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0) -> Estimate:
    """The area under the ROC curve, with DeLong's interval.

    With patients, DeLong's placements are resampled by patient, and the interval is on the logit scale.
    """
    truth, score = _checked(truth, score)
    if reason := why_no_roc(truth):
        return Estimate(reason=reason)
    return _mean_auc([(truth, score)], patients, seed)


def macro_auc(
    truth: ArrayLike, scores: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """The mean over the true classes of each one's AUC against the rest. `scores` is (cases, classes)."""
    problems = [_checked(np.equal(truth, at), score) for at, score in enumerate(np.asarray(scores).T)]
    problems = [problem for problem in problems if not why_no_roc(problem[0])]
    if not problems:
        return Estimate(reason=ONE_CLASS if np.size(truth) else NO_CASES)
    return _mean_auc(problems, patients, seed)


def compare_auc(
    truth: ArrayLike, first: ArrayLike, second: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """The AUC of `first` minus that of `second` on the same cases, with DeLong's test."""
    truth, first, second = _checked(truth, first, second)
    if reason := why_no_roc(truth):
        return Estimate(reason=reason)
    gain = _placements(truth, first) - _placements(truth, second)
    value = float(gain[truth].mean())
    bootstrap = Bootstrap.if_clustered(patients, len(truth), seed)
    if reason := _why_no_interval(_smaller_class(truth, bootstrap), bootstrap):
        return Estimate(value, reason=reason)
    if not gain.any():
        return Estimate(0.0, p=1.0, reason="the scores rank the cases alike")
    error = _standard_error(_influence(truth, gain), bootstrap)
    freedom = bootstrap.units - 1 if bootstrap else math.inf
    estimate = Estimate.of(value, value - t95(freedom) * error, value + t95(freedom) * error).clip(-1, 1)
    return estimate if estimate.reason == NO_VARIANCE else replace(estimate, p=t_test(value, error, freedom))


def sensitivity_at_specificity(
    truth: ArrayLike,
    score: ArrayLike,
    specificity: float,
    *,
    patients: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The best sensitivity with at least this specificity.

    The interval adds, in quadrature, the doubt about where the cut-off lies to that about the share above it.
    """
    truth, score = _checked(truth, score)
    roc = roc_curve(truth, score)
    if roc is None:
        return Estimate(reason=why_no_roc(truth))
    at = roc.last_with(specificity)
    value = float(roc.sensitivity[at])
    positives, negatives = (
        effective_size(score[rows] >= roc.cutoffs[at], patients=subset(patients, rows), seed=seed)
        for rows in (truth, ~truth)
    )
    low, high = wilson_limits(value, positives)
    shift = Z95 * math.sqrt(specificity * (1 - specificity) / negatives)
    strict, lax = (roc.sensitivity[roc.last_with(min(specificity + step, 1))] for step in (shift, -shift))
    below, above = math.hypot(value - low, value - strict), math.hypot(high - value, lax - value)
    return Estimate.of(value, value - below, value + above).clip(0, 1)
