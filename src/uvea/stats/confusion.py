"""Figures from a confusion matrix. Classes are numbered from 0; rows are the truth."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from uvea.errors import UveaError
from uvea.stats.arrays import as_flags, as_numbers, subset
from uvea.stats.bootstrap import RESAMPLES, Bootstrap
from uvea.stats.estimate import NO_CASES, ONE_CLASS, Estimate
from uvea.stats.proportions import proportion

_TableStatistic = Callable[[np.ndarray], np.ndarray]  # of any stack of matrices


class _Table:
    def __init__(
        self, truth: ArrayLike, prediction: ArrayLike, classes: int, patients: ArrayLike | None, seed: int
    ) -> None:
        rows, columns = as_numbers(truth, prediction)
        if any(((x < 0) | (x >= classes) | (x != np.floor(x))).any() for x in (rows, columns)):
            raise UveaError(f"got a class outside 0 to {classes - 1}. Number the classes from 0.")
        self._cells = (rows * classes + columns).astype(np.intp)
        self._seed = seed
        self.counts = np.bincount(self._cells, minlength=classes**2).reshape(classes, classes)
        self.bootstrap = Bootstrap.if_clustered(patients, len(rows), seed)

    @np.errstate(all="ignore")
    def estimate(self, statistic: _TableStatistic, *, undefined: str, test: bool = False) -> Estimate:
        shape, cells = self.counts.shape, self.counts.size
        value = float(statistic(self.counts.astype(float)))
        if not np.isfinite(value):
            return Estimate(reason=undefined if self.counts.any() else NO_CASES)
        if self.bootstrap:
            sums = self.bootstrap.counts(self._cells, cells)
            return self.bootstrap.estimate(
                lambda s: statistic(s.reshape(s.shape[:-1] + shape)), sums, test=test
            )
        # A Bayesian bootstrap. Two cases spread over all cells keep an empty cell from seeming impossible.
        tables = np.random.default_rng(self._seed).gamma(self.counts + 2 / cells, size=(RESAMPLES, *shape))
        return Estimate.of(value, *np.nanquantile(statistic(tables), [0.025, 0.975]))


def confusion_matrix(truth: ArrayLike, prediction: ArrayLike, classes: int = 2) -> np.ndarray:
    return _Table(truth, prediction, classes, None, 0).counts


def _margins(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class, the shares of all cases that are rightly given it, truly in it, and given it."""
    total = tables.sum(axis=(-2, -1))[..., None]
    return np.diagonal(tables, axis1=-2, axis2=-1) / total, tables.sum(-1) / total, tables.sum(-2) / total


def _mcc(tables: np.ndarray) -> np.ndarray:
    right, true, called = _margins(tables)
    spread = (1 - np.sum(true**2, axis=-1)) * (1 - np.sum(called**2, axis=-1))
    return (right.sum(axis=-1) - np.sum(true * called, axis=-1)) / np.sqrt(spread)


def binary_metrics(
    truth: ArrayLike, prediction: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """`accuracy`, `sensitivity`, `specificity`, `ppv`, `npv`, `f1` and `mcc` of yes-or-no calls."""
    truth, prediction = as_flags(truth, prediction)
    table = _Table(truth, prediction, 2, patients, seed)
    right = truth == prediction

    def right_among(rows: np.ndarray, if_none: str) -> Estimate:
        if not rows.any():
            return Estimate(reason=if_none if len(rows) else NO_CASES)
        return proportion(right[rows], patients=subset(patients, rows), seed=seed)

    # F1 rises with the Jaccard index, which is a plain proportion, so the interval carries over.
    jaccard = right_among(truth | prediction, "no positive cases or calls")
    return {
        "accuracy": proportion(right, patients=patients, seed=seed),
        "sensitivity": right_among(truth, "no positive cases"),
        "specificity": right_among(~truth, "no negative cases"),
        "ppv": right_among(prediction, "no positive calls"),
        "npv": right_among(~prediction, "no negative calls"),
        "f1": jaccard.map(lambda index: 2 * index / (1 + index)),
        "mcc": table.estimate(_mcc, undefined=ONE_CLASS),
    }


def multiclass_metrics(
    truth: ArrayLike, prediction: ArrayLike, classes: int, *, patients: ArrayLike | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """The keys of `binary_metrics`. All but accuracy and MCC are plain means over the true classes."""
    table = _Table(truth, prediction, classes, patients, seed)
    present = table.counts.any(axis=1)

    def macro(name: str, tables: np.ndarray) -> np.ndarray:
        right, true, called = (margin[..., present] for margin in _margins(tables))
        rightly_refused = 1 - true - called + right
        hits, cases = {
            "sensitivity": (right, true),
            "specificity": (rightly_refused, 1 - true),
            "ppv": (right, called),
            "npv": (rightly_refused, 1 - called),
            "f1": (2 * right, true + called),
        }[name]
        return np.sum(hits / cases, axis=-1) / present.sum()

    never_called = "a class is never called"
    reasons = {
        "sensitivity": NO_CASES,
        "specificity": ONE_CLASS,
        "ppv": never_called,
        "npv": ONE_CLASS,
        "f1": NO_CASES,
    }
    return {
        "accuracy": proportion(np.equal(truth, prediction), patients=patients, seed=seed),
        **{
            name: table.estimate(partial(macro, name), undefined=why).clip(0, 1)
            for name, why in reasons.items()
        },
        "mcc": table.estimate(_mcc, undefined=ONE_CLASS),
    }


def _kappa(penalties: np.ndarray, tables: np.ndarray) -> np.ndarray:
    _, rows, columns = _margins(tables)
    observed = np.sum(penalties * tables, axis=(-2, -1)) / tables.sum(axis=(-2, -1))
    return 1 - observed / np.sum(rows @ penalties * columns, axis=-1)


@np.errstate(all="ignore")
def kappas(
    first: ArrayLike, second: ArrayLike, classes: int, *, patients: ArrayLike | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """Exact `agreement`, and Cohen's `kappa`, `kappa_linear` and `kappa_quadratic` with P."""
    from statsmodels.stats.inter_rater import cohens_kappa

    table = _Table(first, second, classes, patients, seed)
    steps = np.abs(np.subtract.outer(np.arange(classes), np.arange(classes))).astype(float)
    used = min(table.counts.any(axis=0).sum(), table.counts.any(axis=1).sum())
    figures = {"agreement": proportion(np.equal(first, second), patients=patients, seed=seed)}
    for name, penalties in {
        "kappa": np.sign(steps),
        "kappa_linear": steps,
        "kappa_quadratic": steps**2,
    }.items():
        if table.bootstrap or used < 2:
            figures[name] = table.estimate(partial(_kappa, penalties), undefined=ONE_CLASS, test=True)
            if used < 2 and figures[name].value is not None:
                figures[name] = Estimate(0.0, reason=f"{ONE_CLASS} on one side")
        else:
            fit = cohens_kappa(table.counts, weights=penalties / penalties.max())
            margin = fit.kappa_upp - fit.kappa if fit.var_kappa > 1e-14 else 0  # else rounding alone
            limits = fit.kappa - margin, fit.kappa + margin
            figures[name] = Estimate.of(fit.kappa, *limits, p=fit.pvalue_two_sided).clip(-1, 1)
    return figures
