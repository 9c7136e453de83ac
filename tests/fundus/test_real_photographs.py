"""Floors for the bundled models on real images that they did not train on."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import uvea
from uvea.fundus.geometry import draw_mask
from uvea.images import read_image, read_mask
from uvea.tables.manifest import read_manifest


def validation_rows(data, name, most=60):
    return read_manifest(data / name / "index.csv").query("split == 'val'").head(most)


def test_outlines_agree_with_the_refuge_specialists(data):
    scores = []
    for row in validation_rows(data, "refuge_field", 30).itertuples():
        result, truth = uvea.analyze(row.file), read_mask(row.mask)
        drawn = draw_mask(result.disc_outline_px, result.cup_outline_px, truth.shape[::-1])
        dice = [f1_score(truth[::2].ravel() >= level, drawn[::2].ravel() >= level) for level in (128, 255)]
        scores.append([*dice, abs(result.vcdr - row.vcdr)])
    disc, cup, error = np.mean(scores, axis=0)
    assert disc > 0.95
    assert cup > 0.88
    assert error < 0.045


def test_glaucoma_in_a_clinic_left_out_of_training(data):
    rows = read_manifest(data / "gamma" / "index.csv")
    p = np.array([uvea.analyze(file).p_glaucoma for file in rows["file"]], float)
    answered = ~np.isnan(p)
    assert answered.mean() >= 0.9
    assert roc_auc_score(rows["glaucoma"][answered], p[answered]) > 0.92


def test_rejected_photographs_are_least_gradable(data):
    rows = validation_rows(data, "eyeq_small", 120)
    p_gradable = [uvea.analyze(file, modality="fundus").p_gradable for file in rows["file"]]
    assert roc_auc_score(rows["quality"] != "reject", p_gradable) > 0.96


def test_sharp_photographs_exposed_for_the_disc_are_not_rejected(data):
    grades = [uvea.analyze(file).quality for file in read_manifest(data / "les_av" / "index.csv")["file"]]
    assert grades.count("reject") <= 1


@pytest.mark.parametrize(
    ("name", "modality"),
    [("asoct_age56", "asoct"), ("asoct_misc", "asoct"), ("ubm_misc", "ubm"), ("fa_isfahan70", "fundus")],
)
def test_scans_and_angiograms_are_recognised_and_get_no_cup(data, name, modality):
    results = [uvea.analyze(file) for file in validation_rows(data, name, 5)["file"]]
    assert {(result.modality, result.vcdr) for result in results} == {(modality, None)}


def test_no_dicom_sample_is_measured(data):
    assert {uvea.analyze(file).status for file in (data / "dicom_samples" / "images").iterdir()} == {
        "skipped"
    }


def test_a_macular_oct_is_skipped_without_its_header(data):
    assert uvea.analyze(read_image(data / "dicom_samples/images/oct_no_class.dcm").pixels).modality is None
