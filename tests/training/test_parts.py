import numpy as np
import pandas as pd
import pytest
import skimage.data
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from uvea.images.window import Window
from uvea.models import Model
from uvea.training.job import split_by_patient
from uvea.training.networks import backbone
from uvea.training.onnx_files import load_weights
from uvea.training.recipes.disc import Outliner
from uvea.training.recipes.glaucoma import balanced_chances, fit_calibration
from uvea.training.views import Pose


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([[None], ["train"], ["train"] * 9 + ["val", "test", None]]))
def test_no_patient_is_on_both_sides_and_test_patients_on_neither(seed, splits):
    rng = np.random.default_rng(seed)
    patients = rng.integers(0, 40, 80).astype(str)
    rows = pd.DataFrame(
        {"file": np.arange(80).astype(str), "patient": patients, "split": rng.choice(splits, 80)}
    )
    split = split_by_patient(rows, "labels.csv")
    assert (split.groupby("patient")["validation"].nunique() == 1).all()
    assert set(split["validation"]) == {True, False}
    assert set(split["patient"]) == set(patients) - set(rows.loc[rows["split"] == "test", "patient"])
    assert split.loc[split["split"] == "val", "validation"].all()


def test_torch_and_onnx_runtime_agree_on_the_bundled_weights():
    model = Model("disc")
    view = Window(225, 642, 300).cut(skimage.data.retina(), model.settings["size_px"])[None]
    network = Outliner(backbone(model.card.method, False), len(view[0]), sources=1).eval()
    load_weights(network, model.path("outline"))
    with torch.no_grad():
        for ours, theirs in zip(model.run("outline", view), network(torch.from_numpy(view)), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_a_source_says_nothing_about_the_label():
    rows = pd.DataFrame(
        {"source": [0] * 100 + [1] * 30, "glaucoma": [1] * 10 + [0] * 90 + [1] * 25 + [0] * 5}
    )
    drawn = pd.Series(balanced_chances(rows)).groupby([rows["source"], rows["glaucoma"]]).sum().unstack()
    assert drawn[0].tolist() == pytest.approx(drawn[1].tolist())


def test_calibration_recovers_bayes_rule_for_two_normal_groups():
    rng = np.random.default_rng(0)
    ill = rng.random(40_000) < 0.3
    scores = rng.normal(2.0 * ill, 1)  # the likelihood ratio is exp(2 * score - 2)
    fitted = fit_calibration(scores, pd.DataFrame({"source": 0, "glaucoma": ill * 1.0}), prevalence=0.1)
    assert (fitted["slope"], fitted["intercept"]) == pytest.approx((2, -2 + np.log(1 / 9)), abs=0.06)
    p = expit(fitted["slope"] * scores + fitted["intercept"])
    assert np.mean(p[ill] < fitted["low_below"]) == pytest.approx(0.05, abs=0.005)
    assert np.mean(p[~ill] >= fitted["high_from"]) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("seed", range(8))
def test_a_pose_knows_where_a_point_went_and_whether_it_mirrored(seed):
    picture = np.zeros((100, 100), np.float32)
    picture[49:52, 69:72] = 1
    pose = Pose.random(np.random.default_rng(seed), Window(50, 50, 90), 90)
    view = pose.cut(picture)
    seen = [np.average(axis, weights=view) for axis in np.indices(view.shape)[::-1]]
    assert pose.to_view(70, 50) == pytest.approx(seen, abs=0.2)
    assert pose.mirrored == (seen[0] < 45)
