"""Vessels, translation and synthesis, each for a few steps."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from skimage.metrics import structural_similarity

import uvea
from uvea.evaluation.synthetic import synthetic_experiment
from uvea.images.margins import find_content
from uvea.models import Model
from uvea.simulation.scan_set import write_scans
from uvea.tables.manifest import read_manifest
from uvea.training import progressive, train
from uvea.training.optimisers import _orthogonal
from uvea.training.recipes import synthesis
from uvea.training.recipes.translation import _ssim
from uvea.translation.generate import generate


@pytest.fixture(scope="module")
def pairs(retina, tmp_path_factory):
    """The second camera is a quarter darker and aimed a little off. One pair is of two eyes."""
    folder, small = tmp_path_factory.mktemp("pairs"), cv2.resize(retina, (512, 512))
    for number in range(5):
        Image.fromarray(small).save(folder / f"fixed{number}.jpg", quality=95)
        moving = np.roll(small[:, ::-1] if number == 4 else small, 3 * number, axis=0)
        Image.fromarray((0.75 * moving).astype(np.uint8)).save(folder / f"moving{number}.jpg", quality=95)
    rows = [(f"moving{n}.jpg", f"fixed{n}.jpg", "val" if n == 0 else "train") for n in range(5)]
    pd.DataFrame(rows, columns=["moving", "fixed", "split"]).to_csv(folder / "pairs.csv", index=False)
    return folder / "pairs.csv"


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    options = {"size_px": 400, "view": "chamber", "refraction": "corrected", "artefacts": False}
    return write_scans(
        "asoct", tmp_path_factory.mktemp("scans"), count=20, styles=["oct_averaged"], **options
    )


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(synthesis, "_WATCHED", 8)
    monkeypatch.setattr(synthesis, "_MEASURED", 32)


def test_vessels_are_fine_tuned_towards_a_grader_who_draws_them_wider(retina, tmp_path, steps):
    before = uvea.analyze(retina, vessels=True).vessel_map
    Image.fromarray(retina).save(tmp_path / "eye.png")
    Image.fromarray(cv2.dilate(before, np.ones((3, 3), np.uint8)) // 255).save(tmp_path / "traced.png")
    (tmp_path / "m.csv").write_text("file,vessels,patient\neye.png,traced.png,a\neye.png,traced.png,b")
    train("vessels", tmp_path / "m.csv", tmp_path / "m", start_from="vessels", minutes=steps(12))
    assert (
        uvea.analyze(retina, vessels=True, models=[tmp_path / "m"]).vessel_map.mean() > 1.15 * before.mean()
    )


@pytest.mark.parametrize("method", ["anatomy", "ssim", "pix2pixhd", "cyclegan"])
def test_each_translation_method_learns_that_the_other_camera_is_brighter(pairs, tmp_path, steps, method):
    said, minutes = [], steps(70 if method == "cyclegan" else 16)
    card = train("translation", pairs, tmp_path, method=method, minutes=minutes, size_px=96, say=said.append)
    dark = np.asarray(Image.open(pairs.with_name("moving0.jpg")))
    assert generate(Model(tmp_path), dark, find_content(dark)).mean() > 1.02 * dark.mean()
    assert card.figures["pairs"]["psnr_db"] > card.figures["pairs"]["psnr_db_before"]
    assert list(card.networks) == ["generator"]
    assert any("1 of 5 pairs are left out" in message for message in said) == (method != "cyclegan")


def test_the_ssim_loss_is_scikit_images(retina):
    first, second = retina[300:396, 100:196] / 255, retina[301:397, 101:197] / 300
    true = structural_similarity(
        first, second, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    tensors = (torch.tensor(2 * x - 1, dtype=torch.float32).permute(2, 0, 1)[None] for x in (first, second))
    assert float(_ssim(*tensors)) == pytest.approx(true, abs=0.005)


def test_an_update_is_made_nearly_orthogonal():
    for shape in ((16, 100), (100, 16)):
        spreads = torch.linalg.svdvals(_orthogonal(torch.randn(shape) * torch.linspace(0.1, 1, shape[1])))
        assert 0.6 < spreads.min() < spreads.max() < 1.3


def test_a_new_size_fades_in_from_exactly_the_last():
    widths, latent = progressive.widths(16, 16, 16), torch.randn(3, 16)
    generator, critic = progressive.Generator(widths, 1), progressive.Critic(widths, 1)
    small, begun, grown = (generator(latent, level) for level in (1, 1 + 1e-6, 2))
    assert (small.shape[-1], grown.shape[-1]) == (8, 16)
    assert torch.allclose(begun[..., ::2, ::2], small, atol=1e-4)
    assert torch.allclose(generator(latent, 1.5), (begun + grown) / 2, atol=1e-4)
    assert torch.allclose(critic(begun, 1 + 1e-6), critic(small, 1), atol=1e-4)
    assert progressive.widths(1024, 512, 32) == [
        512,
        512,
        512,
        512,
        256,
        128,
        64,
        32,
        16,
    ]  # the paper's table


def test_a_gan_resumes_exactly_and_reports_its_curve_and_a_collapse(scans, tmp_path, steps, monkeypatch):
    monkeypatch.setattr(synthesis, "_COLLAPSED", 9)

    def run(name, say):
        return train(
            "synthesis", scans, tmp_path / name, method="pggan", minutes=steps(9), size_px=16, say=say
        )

    def interrupt(message):
        if "step 6" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    said = []
    resumed, whole = run("broken", said.append), run("whole", said.append)
    assert resumed.networks == whole.networks and len(whole.networks) == 2
    curves = [pd.read_csv(tmp_path / name / "progress/curve.csv") for name in ("broken", "whole")]
    assert curves[0].equals(curves[1]) and curves[0]["step"].tolist() == [3, 6, 9]
    assert (tmp_path / "whole/progress/samples-100.png").is_file()
    assert "collapsed" in whole.limits[0] and any("(collapsed)" in message for message in said)


def test_anatomy_is_learnt_from_whole_scans_and_its_manifest_trains_the_angle_network(scans, tmp_path, steps):
    card = train("synthesis", scans, tmp_path / "m", method="anatomy", minutes=steps(20), size_px=64)
    made = uvea.synthesize(tmp_path / "m", tmp_path / "made", count=6, keep_copies=True)
    for row in read_manifest(made.index).itertuples():
        pixels, mask = (np.asarray(Image.open(path)) for path in (row.file, row.mask))
        assert pixels[mask > 0].mean() > pixels[mask == 0].mean() + 15
    assert sum(each["train"] + each["validation"] for each in card.training["data"]) == 36
    assert (
        train("anterior", made.index, tmp_path / "a", start_from="anterior", minutes=steps(1)).training[
            "steps"
        ]
        == 1
    )


def test_the_synthetic_experiment_tests_on_patients_that_no_model_saw(scans, tmp_path, steps):
    rows = read_manifest(scans).assign(split=["test"] * 8 + ["train"] * 12)
    rows.to_csv(tmp_path / "scans.csv", index=False)
    options = {
        "minutes": steps(6),
        "classifier": "mobilenet-v4",
        "classifier_minutes": steps(2),
        "size_px": 32,
        "count": 24,
    }
    findings = synthetic_experiment(tmp_path / "scans.csv", tmp_path / "out", **options)
    cases, taught = (pd.read_csv(tmp_path / "out" / name) for name in ("cases.csv", "real/index.csv"))
    assert set(cases["patient"]) == set(rows["patient"][:8])
    assert not set(cases["patient"]) & set(taught["patient"])
    assert findings.figures["auc"].keys() == {"real", "synthetic", "both", "tisa750"}
    assert findings.figures["auc"]["tisa750"].value > 0.9
    written = json.loads((tmp_path / "out/experiment.json").read_text())
    gain = written["auc"]["synthetic"]["value"] - written["auc"]["real"]["value"]
    assert written["difference"]["synthetic_minus_real"]["value"] == pytest.approx(gain)
    with pytest.raises(uvea.UveaError, match="other data or options"):
        synthetic_experiment(tmp_path / "scans.csv", tmp_path / "out", seed=1, **options)
