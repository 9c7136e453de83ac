"""Simulated studies: each 95% interval should hold the true value in about 95% of them."""

import numpy as np
import pytest
from scipy import special

from uvea import stats

STUDIES = 200  # coverage is then known to 1.5 points, so the floor of 90% is over three of those below 95%
PATIENTS = 120


def figures(rng, patients, eyes, *, clustered):
    """One study in which a patient's eyes are much alike."""

    def normal():
        return np.repeat(rng.normal(size=patients), eyes) * 0.9 + rng.normal(size=patients * eyes) * 0.19**0.5

    who = {"patients": np.repeat(np.arange(patients), eyes) if clustered else None}
    truth = normal() > 0.3
    score = 1.3 * truth + normal()
    rival = score + normal()
    reference = normal()
    measured = reference + 0.2 + 0.5 * normal()
    grades = [np.digitize(x, [-0.5, 0.5]) for x in (reference, measured)]
    return {
        **stats.binary_metrics(truth, score > 0.6, **who),
        **stats.calibration(truth, special.expit(1.3 * score - 1.3), **who),
        **stats.agreement(reference, measured, **who),
        **stats.kappas(*grades, 3, **who),
        "macro_f1": stats.multiclass_metrics(*grades, 3, **who)["f1"],
        "auc": stats.auc(truth, score, **who),
        "auc_gain": stats.compare_auc(truth, score, rival, **who),
        "accuracy_gain": stats.mcnemar((score > 0.6) == truth, (rival > 0.6) == truth, **who),
        "at_specificity": stats.sensitivity_at_specificity(truth, score, 0.9, **who),
    }


@pytest.fixture(scope="module")
def population():
    return figures(np.random.default_rng(0), 400_000, 1, clustered=False)


def coverage(population, studies, eyes, *, clustered):
    rng = np.random.default_rng(1)
    found = [figures(rng, PATIENTS, eyes, clustered=clustered) for _ in range(studies)]
    return {
        name: np.mean([study[name].low <= true.value <= study[name].high for study in found])
        for name, true in population.items()
    }


@pytest.mark.parametrize("eyes", [1, 2])
def test_intervals_cover_at_their_stated_rate(population, eyes):
    rates = coverage(population, STUDIES, eyes, clustered=eyes > 1)
    assert {name: rate for name, rate in rates.items() if rate < 0.90} == {}
    assert 0.935 < np.mean(list(rates.values())) < 0.965


def test_ignoring_patients_would_not_cover(population):
    assert np.mean(list(coverage(population, 25, 4, clustered=False).values())) < 0.85
