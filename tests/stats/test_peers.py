"""The same figures from other libraries, or from the definition."""

import numpy as np
import pandas as pd
import pingouin
import pytest
import scipy.stats
from pytest import approx
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.discrete.discrete_model import Logit
from statsmodels.stats.contingency_tables import mcnemar

from uvea import stats


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def tied_scores(rng, n=90):
    truth = rng.random(n) < 0.4
    first = np.round(truth + rng.normal(size=n), 1)
    return truth, first, np.round(first + rng.normal(size=n))


def test_wilson_is_scipys():
    for total in (1, 2, 7, 50):
        for hits in range(total + 1):
            found = stats.wilson(hits, total)
            assert (found.low, found.high) == approx(
                scipy.stats.binomtest(hits, total).proportion_ci(method="wilsoncc")
            )


def test_auc_and_its_comparison_follow_delongs_definition(rng):
    truth, *scores = tied_scores(rng)
    wins = np.array([(np.sign(s[truth, None] - s[~truth]) + 1) / 2 for s in scores])
    covariance = np.cov(wins.mean(2)) / truth.sum() + np.cov(wins.mean(1)) / (~truth).sum()
    areas = [metrics.roc_auc_score(truth, s) for s in scores]

    found = stats.auc(truth, scores[0])
    assert found.value == approx(areas[0])
    assert (found.low, found.high) == approx(
        scipy.stats.norm.interval(0.95, areas[0], covariance[0, 0] ** 0.5)
    )

    gain, error = areas[0] - areas[1], np.sqrt([1, -1] @ covariance @ [1, -1])
    found = stats.compare_auc(truth, *scores)
    assert (found.low, found.high) == approx(scipy.stats.norm.interval(0.95, gain, error))
    assert found.p == approx(2 * scipy.stats.norm.sf(abs(gain) / error))


def test_roc_and_its_operating_points(rng):
    truth, score, _ = tied_scores(rng)
    false, true, cutoffs = metrics.roc_curve(truth, score, drop_intermediate=False)
    roc = stats.roc_curve(truth, score)
    assert roc.sensitivity == approx(true)
    assert roc.specificity == approx(1 - false)
    assert roc.best_cutoff() == cutoffs[np.argmax(true - false)]
    assert stats.sensitivity_at_specificity(truth, score, 0.9).value == approx(true[false <= 0.1].max())


def test_mcnemar_is_statsmodels(rng):
    first, second = rng.random((2, 60)) < [[0.8], [0.6]]
    found = stats.mcnemar(first, second)
    assert found.p == approx(mcnemar(pd.crosstab(first, second), exact=True).pvalue)
    assert found.value == approx(first.mean() - second.mean())


def test_agreement_is_pingouins(rng, monkeypatch):
    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)
    reference = rng.normal(0.5, 0.15, 40)
    measured = 0.9 * reference + rng.normal(0.1, 0.05, 40)
    found = stats.agreement(reference, measured)

    long = pd.DataFrame(
        {"eye": np.tile(np.arange(40), 2), "by": np.repeat([0, 1], 40), "y": [*reference, *measured]}
    )
    icc = pingouin.intraclass_corr(long, "eye", "by", "y").set_index("Type").loc["ICC(A,1)"]
    r = pingouin.corr(reference, measured).iloc[0]
    assert (found["icc"].value, found["icc"].low, found["icc"].high) == approx((icc["ICC"], *icc["CI95"]))
    assert (found["pearson"].value, found["pearson"].low, found["pearson"].high) == approx(
        (r["r"], *r["CI95"])
    )
    assert (found["bias"].low, found["bias"].high) == approx(
        scipy.stats.ttest_rel(measured, reference).confidence_interval()
    )
    assert found["rmse"].value == approx(metrics.root_mean_squared_error(reference, measured))

    difference = measured - reference
    assert found["loa_low"].value == approx(difference.mean() - 1.96 * difference.std(ddof=1))
    # An end of the interval is a one-sided tolerance bound, whose factor follows from simulating samples.
    samples = rng.normal(size=(20_000, 40))
    factors = np.quantile((1.96 - samples.mean(axis=1)) / samples.std(axis=1, ddof=1), [0.025, 0.975])
    ends = np.array([found["loa_high"].low, found["loa_high"].high])
    assert (ends - difference.mean()) / difference.std(ddof=1) == approx(factors, abs=0.025)

    clustered = stats.agreement(reference, measured, patients=np.arange(40) // 2)
    assert [x.value for x in clustered.values()] == approx([x.value for x in found.values()])


@pytest.mark.parametrize("patients", [None, np.arange(120) // 2])
def test_several_classes_are_scikit_learns(rng, patients):
    truth = rng.integers(4, size=120)
    scores = rng.dirichlet(np.ones(4), 120) * 0.7 + 0.3 * np.eye(4)[truth]
    calls = scores.argmax(axis=1)
    found = stats.multiclass_metrics(truth, calls, 4, patients=patients) | stats.kappas(
        truth, calls, 4, patients=patients
    )
    expected = {
        "sensitivity": metrics.recall_score(truth, calls, average="macro"),
        "specificity": np.mean([metrics.recall_score(truth != c, calls != c) for c in range(4)]),
        "ppv": metrics.precision_score(truth, calls, average="macro"),
        "npv": np.mean([metrics.precision_score(truth != c, calls != c) for c in range(4)]),
        "f1": metrics.f1_score(truth, calls, average="macro"),
        "mcc": metrics.matthews_corrcoef(truth, calls),
        "kappa": metrics.cohen_kappa_score(truth, calls),
        "kappa_linear": metrics.cohen_kappa_score(truth, calls, weights="linear"),
        "kappa_quadratic": metrics.cohen_kappa_score(truth, calls, weights="quadratic"),
    }
    assert {name: found[name].value for name in expected} == approx(expected)
    area = stats.macro_auc(truth, scores, patients=patients)
    assert area.value == approx(metrics.roc_auc_score(truth, scores, multi_class="ovr"))


def test_p_of_a_two_class_kappa_is_that_of_chi_square(rng):
    first = rng.random(80) < 0.5
    second = first ^ (rng.random(80) < 0.4)
    expected = scipy.stats.chi2_contingency(pd.crosstab(first, second), correction=False).pvalue
    assert stats.kappas(first, second, 2)["kappa"].p == approx(expected)


def test_calibration(rng):
    logit = rng.normal(-1, 2, 400)
    truth, probability = rng.random(400) < scipy.special.expit(0.6 * logit), scipy.special.expit(logit)
    found = stats.calibration(truth, probability)
    fit = Logit(truth, np.c_[np.ones(400), logit]).fit(disp=False)
    slope = found["calibration_slope"]
    assert (slope.value, slope.low, slope.high) == approx((fit.params[1], *fit.conf_int()[1]), rel=1e-5)
    assert found["brier"].value == approx(metrics.brier_score_loss(truth, probability))

    observed, predicted = calibration_curve(truth, probability, n_bins=10)
    curve = stats.calibration_curve(truth, probability)
    assert [point[0] for point in curve] == approx(predicted)
    assert [point[2].value for point in curve] == approx(observed)


def test_bootstrap_matches_scipys_bca(rng):
    errors = rng.exponential(size=300)
    expected = scipy.stats.bootstrap([errors], np.mean, n_resamples=4000, rng=rng).confidence_interval
    found = stats.mean(errors, skewed=True)
    assert (found.low, found.high) == approx(expected, abs=0.015)
