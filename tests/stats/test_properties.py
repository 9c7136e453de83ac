"""What must hold for any input, and for shapes whose answer is known."""

import math

import numpy as np
import pytest
from pytest import approx
from skimage import metrics

from uvea import UveaError, stats


@pytest.mark.filterwarnings("error")
def test_tiny_and_degenerate_samples_give_ordered_intervals_or_a_reason():
    rng = np.random.default_rng(0)
    for n in [*range(12)] * 6:
        who = {"patients": rng.integers(7, size=n) if rng.random() < 0.5 else None}
        truth, calls = rng.random((2, n)) < rng.choice([0, 0.5, 0.5, 1], (2, 1))
        first, second = rng.integers(rng.integers(1, 4, (2, 1)), size=(2, n))
        found = [
            *stats.binary_metrics(truth, calls, **who).values(),
            *stats.multiclass_metrics(first, second, 3, **who).values(),
            *stats.kappas(first, second, 3, **who).values(),
            *stats.agreement(first / 10, second / 10, **who).values(),
            *stats.calibration(truth, first / 2, **who).values(),
            stats.auc(truth, first, **who),
            stats.compare_auc(truth, first, second, **who),
            stats.mcnemar(truth, calls, **who),
            stats.sensitivity_at_specificity(truth, first, 0.9, **who),
        ]
        for each in found:
            assert all(x is None or math.isfinite(x) for x in (each.value, each.low, each.high, each.p))
            assert each.reason if each.low is None else each.low <= each.value <= each.high


def test_what_is_undefined_says_why():
    assert stats.auc([1, 1, 1], [0.1, 0.2, 0.3]) == stats.Estimate(reason="one class only")
    assert stats.binary_metrics([0, 0], [0, 1])["sensitivity"] == stats.Estimate(reason="no positive cases")
    assert stats.agreement([0.1] * 7, np.arange(7))["pearson"] == stats.Estimate(reason="no variance")
    assert stats.kappas([0, 0], [0, 0], 2)["kappa"] == stats.Estimate(reason="one class only")
    assert stats.chi_square([5, 9], [5, 9]).p is None


def test_a_perfect_result_claims_no_certainty():
    truth = np.arange(40) < 20
    assert stats.auc(truth, truth).low == approx(stats.wilson(20, 20).low)
    assert stats.proportion(truth[:20], patients=np.arange(20) // 2) == stats.wilson(10, 10)


@pytest.mark.parametrize("patients", [150, 6000])  # the larger is pooled
def test_copying_each_patients_row_adds_no_precision(patients):
    rng = np.random.default_rng(0)
    truth = rng.random(patients) < 0.5
    score = truth + rng.normal(size=patients)

    def widths(copies, **who):
        t, s = np.repeat(truth, copies), np.repeat(score, copies)
        found = [
            stats.auc(t, s, **who),
            stats.proportion(s > 0, **who),
            stats.agreement(t, s, **who)["pearson"],
        ]
        return [each.high - each.low for each in found]

    who = np.repeat(np.arange(patients), 4)
    assert widths(4, patients=who) == approx(widths(1), rel=0.12)
    assert widths(4, patients=who, seed=1) == widths(4, patients=who, seed=1) != widths(4, patients=who)


def test_mcnemar_counts_a_patient_once():
    first, second = np.repeat([1, 0, 1], [9, 4, 20]), np.repeat([0, 1, 1], [9, 4, 20])
    found = stats.mcnemar(np.repeat(first, 5), np.repeat(second, 5), patients=np.repeat(np.arange(33), 5))
    assert found.p == approx(math.erfc(math.sqrt((9 - 4) ** 2 / 13 / 2)))


@pytest.mark.parametrize("arguments", [([0, 1], [0.5]), ([0, 1], [0.5, np.nan]), ([0, 2], [0.1, 0.2])])
def test_bad_arrays_are_refused(arguments):
    with pytest.raises(UveaError):
        stats.auc(*arguments)


@pytest.mark.parametrize("spacing_mm", [(0.01, 0.01), (0.004, 0.012)])
def test_concentric_discs_whatever_the_pixel_shape(spacing_mm):
    x, y = (np.arange(-1.2, 1.2, step) for step in spacing_mm)
    radius = np.hypot(x, y[:, None])
    assert stats.iou(radius < 1, radius < 0.8) == approx(0.64, abs=0.003)
    assert stats.dice(radius < 1, radius < 0.8) == approx(2 * 0.64 / 1.64, abs=0.003)
    assert stats.boundary_distances(radius < 1, radius < 0.8, spacing=spacing_mm) == approx(
        (0.2, 0.2), abs=0.008
    )


def test_a_missed_structure_scores_zero_and_an_absent_one_nothing():
    empty, full = np.zeros((4, 4)), np.ones((4, 4))
    assert stats.dice(full, empty) == 0
    assert np.isnan([stats.dice(empty, empty), *stats.boundary_distances(full, empty)]).all()


def test_only_the_region_that_both_images_cover_counts():
    rng = np.random.default_rng(0)
    first = rng.integers(40, 200, (60, 80, 3), np.uint8)
    second = first + rng.integers(0, 40, first.shape, np.uint8)
    first[25:35, 30:40] = 0  # dark, but inside the picture
    first[:, :10], second[50:] = 0, 3
    inside = first[:50, 10:], second[:50, 10:]
    found = stats.image_similarity(first, second)
    assert found["overlap"] == approx(50 * 70 / (60 * 80))
    assert found["mae"] == approx(np.abs(inside[0] - inside[1].astype(int)).mean() / 255)
    assert found["psnr_db"] == approx(metrics.peak_signal_noise_ratio(*inside))
    wang = {"gaussian_weights": True, "use_sample_covariance": False}
    assert found["ssim"] == approx(metrics.structural_similarity(*inside, channel_axis=2, **wang), abs=1e-5)


def test_an_estimate_prints_with_its_interval_or_reason():
    assert f"{stats.wilson(332, 369)}" == "0.900 (0.863 to 0.928)"
    assert f"{stats.wilson(0, 0):.2f}" == "undefined: no cases"
