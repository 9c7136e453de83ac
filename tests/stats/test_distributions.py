import numpy as np
import pytest
from sklearn.metrics.pairwise import polynomial_kernel

from uvea.stats import standard_deviation
from uvea.stats.distributions import diversity, kid, precision_and_recall


def test_kid_is_the_unbiased_mmd_of_scikit_learns_cubic_kernel():
    rng = np.random.default_rng(0)
    real, made = rng.normal(0, 1, (30, 8)), rng.normal(0.5, 1, (45, 8))
    within = (polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (real, made))
    assert kid(real, made).value == pytest.approx(sum(within) - 2 * polynomial_kernel(real, made).mean())


def test_kid_of_small_samples_is_zero_on_average_and_its_interval_covers_a_true_distance():
    rng = np.random.default_rng(1)
    alike = [kid(*rng.normal(size=(2, 12, 20))).value for _ in range(400)]
    assert abs(np.mean(alike)) < 3 * np.std(alike) / 20
    apart = [kid(rng.normal(size=(60, 20)), rng.normal(0.5, 1, (60, 20))) for _ in range(200)]
    true = np.mean([each.value for each in apart])
    assert np.mean([each.low < true < each.high for each in apart]) > 0.9


def test_a_dropped_mode_costs_recall_and_an_invented_one_precision():
    rng = np.random.default_rng(2)
    one, two = rng.normal(size=(400, 2)), rng.normal(size=(400, 2)) + np.repeat([[0], [30]], 200, axis=0)
    for real, made, expected in ((two, one, (1, 0.5)), (one, two, (0.5, 1))):
        figures = precision_and_recall(real, made)
        assert (figures["precision"].value, figures["recall"].value) == pytest.approx(expected, abs=0.06)
    assert diversity(one, 0.25 * one).value == pytest.approx(0.25)


def test_the_interval_of_a_standard_deviation_covers_that_of_skewed_values():
    rng = np.random.default_rng(3)
    found = [standard_deviation(rng.gamma(4, 0.5, 80)) for _ in range(300)]
    assert 0.9 < np.mean([each.low < 1 < each.high for each in found]) < 0.99
