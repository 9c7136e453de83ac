import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import skimage.data
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

import uvea
from uvea.fundus.geometry import draw_mask, middle
from uvea.images import as_image, read_image
from uvea.images.margins import find_content
from uvea.models import Model
from uvea.registration.result import Transform
from uvea.review.apply import Analysed
from uvea.translation import generate, translator


@pytest.fixture(scope="module")
def clean(retina):
    return uvea.analyze(retina)


@pytest.fixture(scope="module")
def portable(retina, clean):
    """Spoilt by other formulas than the simulator's."""
    y, x = np.indices((768, 768))
    glow = 1 / (1 + (np.hypot(x - clean.disc_x_px, y - clean.disc_y_px) / 90) ** 4)[..., None]
    shade = np.cos(np.hypot(x - 384, y - 384) / 560)[..., None]
    light = cv2.GaussianBlur(retina, (0, 0), 1.2) * shade * (1, 1.1, 1.25) * (1 + 0.3 * glow) + 45 * glow
    light += np.random.default_rng(0).normal(0, 3, light.shape)
    return (light.clip(0, 255) * (retina.max(axis=2, keepdims=True) > 20)).astype(np.uint8)


def test_portable_restores_the_disc_and_harmonizing_keeps_its_measures(retina, clean, portable):
    made = uvea.translate("portable", portable)
    x, y = round(clean.disc_x_px), round(clean.disc_y_px)
    disc = np.s_[y - 90 : y + 90, x - 90 : x + 90]
    assert made.status == "ok", made.reason
    assert (
        peak_signal_noise_ratio(retina[disc], made.pixels[disc])
        > peak_signal_noise_ratio(retina[disc], portable[disc]) + 3
    )
    result = uvea.analyze(portable, harmonize="portable")
    assert result.harmonized and "generated" in result.note
    assert result.vcdr == pytest.approx(clean.vcdr, abs=0.05)
    assert result.p_gradable == uvea.analyze(portable).p_gradable


def test_a_disc_that_is_nudged_in_review_is_scored_on_the_same_generated_picture(portable):
    image, analyzer = as_image(portable), uvea.Analyzer(harmonize="portable")
    analysed = Analysed(image, analyzer(image), analyzer.models)
    nudged = analysed.marks | {"disc": (np.array(analysed.marks["disc"]) + 0.02).tolist()}
    result = analysed.reviewed(nudged)[1]
    assert result.harmonized and result.p_glaucoma == pytest.approx(analysed.automatic.p_glaucoma, rel=0.03)


@pytest.mark.parametrize("size_px", [(301, 263), (1999, 2310)])
def test_the_output_keeps_every_pixel_in_its_place_at_any_size(retina, monkeypatch, size_px):
    """With a generator that only brightens, a seam or a shift would show in the difference."""
    monkeypatch.setattr(generate, "generate_view", lambda model, view, place: view + np.float32(10))
    pixels = np.pad(cv2.resize(retina // 2, size_px), ((3, 40), (21, 0), (0, 0)))
    made = generate.generate(Model("portable"), pixels, find_content(pixels))
    inside = cv2.erode((pixels.max(axis=2) > 20).view(np.uint8), np.ones((15, 15), np.uint8)) > 0
    assert made.shape == pixels.shape
    assert np.abs(made.astype(int) - pixels - 10)[inside].max() <= 1


def faults(clean):
    disc = clean.disc_outline_px

    def paint(pixels, outline, colour):
        cover = cv2.GaussianBlur((draw_mask(outline, None, (768, 768)) > 0) * 0.85, (0, 0), 2)[..., None]
        lines = pixels - cv2.medianBlur(pixels, 21).astype(float)
        return (pixels * (1 - cover) + cover * (colour + lines)).clip(0, 255).astype(np.uint8)

    def with_vessels(pixels):
        lines = np.zeros((768, 768), np.uint8)
        for x in range(300, 700, 45):
            cv2.line(lines, (x, 170), (x - 60, 600), 1, 4)
        return (pixels * (1 - 0.4 * cv2.GaussianBlur(lines.astype(float), (0, 0), 1))[..., None]).astype(
            np.uint8
        )

    return {
        "changes VCDR": lambda pixels: paint(
            pixels, middle(disc) + 0.7 * (disc - middle(disc)), np.array([255, 240, 200])
        ),
        "lost": lambda pixels: np.vstack([pixels[:384], cv2.medianBlur(pixels[384:], 31)]),
        "not in the input": with_vessels,
    }


@pytest.mark.parametrize("cause", ["changes VCDR", "lost", "not in the input"])
def test_an_output_that_changes_the_anatomy_is_withheld_and_not_measured(retina, clean, monkeypatch, cause):
    monkeypatch.setattr(translator, "generate", lambda model, pixels, content: faults(clean)[cause](pixels))
    made = uvea.translate("portable", retina)
    assert (made.status, made.pixels) == ("withheld", None) and cause in made.reason
    result = uvea.analyze(retina, harmonize="portable")
    assert (result.harmonized, result.vcdr) == (False, clean.vcdr) and cause in result.note


def test_no_cup_is_made_up_for_a_disc_that_is_burnt_out(retina, clean, monkeypatch):
    white = cv2.GaussianBlur(draw_mask(clean.disc_outline_px, None, (768, 768)), (0, 0), 6)
    burnt = cv2.add(retina, cv2.merge([cv2.convertScaleAbs(white, alpha=2.2)] * 3))
    monkeypatch.setattr(translator, "generate", lambda model, pixels, content: retina)
    assert uvea.translate("portable", burnt).status == "withheld"
    assert uvea.analyze(burnt, harmonize="portable").vcdr is None


def test_a_disc_that_is_half_white_is_not_painted_over(retina, clean):
    disc = clean.disc_outline_px
    half = draw_mask(middle(disc) + 0.72 * (disc - middle(disc)), None, (768, 768)) > 0
    made = uvea.translate("portable", np.where(half[..., None], np.uint8(245), retina))
    assert made.status == "withheld" and "burnt out" in made.reason


def test_the_command_gives_every_file_a_row_and_marks_what_it_made(retina, tmp_path, command):
    for name in ("a/=eye.jpg", "b/=EYE.png"):
        (tmp_path / name).parent.mkdir()
        Image.fromarray(retina).save(tmp_path / name)
    Image.fromarray(skimage.data.coffee()).save(tmp_path / "coffee.png")
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    for _ in range(2):  # the second run must not take the first one's pictures for input
        status, _, said = command("translate", "angiogram", tmp_path, "-o", tmp_path / "out")
        rows = pd.read_csv(tmp_path / "out/index.csv")
        assert (status, rows["status"].tolist()) == (1, ["ok", "ok", "skipped", "failed"])
    assert rows["output"].str.lower().nunique() == 2
    made = Image.open(tmp_path / "out" / rows["output"][0])
    assert (made.size, made.mode) == ((768, 768), "L")
    assert all("cannot show leakage" in text for text in (made.info["Description"], rows["note"][0], said))
    again = uvea.analyze(tmp_path / "out" / rows["output"][0], vessels=True)
    vessels, levels = uvea.analyze(retina, vessels=True).vessel_map > 0, np.asarray(made)
    assert levels[vessels].mean() > 1.15 * levels[~vessels & (levels > 0)].mean()
    assert again.vcdr is None and "generated angiogram" in again.note
    assert "takes a colour" in uvea.translate("portable", levels).reason


@pytest.mark.parametrize(
    ("model", "cause"), [("angiogram", "no cup"), ("disc", "cannot harmonize"), ("none", "not a model")]
)
def test_only_a_translation_to_photographs_harmonizes(retina, model, cause):
    with pytest.raises(uvea.UveaError, match=cause):
        uvea.analyze(retina, harmonize=model)


def test_harmonizing_a_folder_redoes_its_rows_and_says_so_in_the_report(portable, tmp_path, command):
    Image.fromarray(portable).save(tmp_path / "eye.png")
    for options in ((), ("--harmonize", "portable")):
        assert command("analyze", tmp_path / "eye.png", "-o", tmp_path / "out", *options)[0] == 0
        assert ("generated picture" in (tmp_path / "out/report.html").read_text()) == bool(options)
    assert pd.read_csv(tmp_path / "out/results.csv")["harmonized"].tolist() == [1]


def test_simulated_shots_register_onto_their_exact_transforms(retina, clean, tmp_path, command):
    Image.fromarray(retina).save(tmp_path / "eye.png")
    Image.fromarray(draw_mask(clean.disc_outline_px, clean.cup_outline_px, (768, 768))).save(
        tmp_path / "mask.png"
    )
    (tmp_path / "in.csv").write_text("file,mask\neye.png,mask.png")
    for out in ("one", "two"):
        assert (
            command(
                "simulate",
                "camera",
                tmp_path / "in.csv",
                "-n",
                2,
                "--cameras",
                2,
                "--size",
                512,
                "-o",
                tmp_path / out,
            )[0]
            == 0
        )
    points = np.array([[150.0, 250], [300, 150], [350, 380]])
    for row in pd.read_csv(tmp_path / "one/index.csv").itertuples():
        shot, true = tmp_path / "one" / row.moving, Transform.load(tmp_path / "one" / row.transform)
        assert shot.read_bytes() == (tmp_path / "two" / row.moving).read_bytes()
        assert uvea.register(row.fixed, shot).apply(points) == pytest.approx(true.to_fixed(points), abs=1)
        centre = np.argwhere(read_image(tmp_path / "one" / row.mask).pixels[..., 0]).mean(axis=0)[::-1]
        assert true.to_fixed(centre[None])[0] == pytest.approx((clean.disc_x_px, clean.disc_y_px), abs=2)


def test_shots_are_of_photographs_alone_and_their_manifest_can_be_translated(retina, tmp_path, command):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(retina).save(photos / "eye.png")
    Image.fromarray(skimage.data.coffee()).save(photos / "coffee.png")
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    status, _, said = command("simulate", "camera", photos, "--size", 384, "-o", tmp_path / "shots")
    assert status == 1 and "coffee.png" in said and "cut.jpg" in said
    assert pd.read_csv(shots := tmp_path / "shots/index.csv")["fixed"].tolist() == [str(photos / "eye.png")]
    assert command("translate", "portable", shots, "-o", tmp_path / "out")[0] == 0
    assert pd.read_csv(tmp_path / "out/index.csv")["vessels_kept"].item() > 0.8


def test_the_experiment_agrees_with_figures_worked_out_by_hand(retina, clean, portable, tmp_path, command):
    Image.fromarray(retina).save(tmp_path / "fixed.png")
    Image.fromarray(portable).save(tmp_path / "moving.png")
    (tmp_path / "pairs.csv").write_text("fixed,moving,split\nfixed.png,moving.png,train")
    status, printed, _ = command(
        "experiment",
        "cameras",
        tmp_path / "pairs.csv",
        "--model",
        "portable",
        "-o",
        tmp_path / "out",
        "--json",
    )
    before, after = (json.loads(printed)[stage] for stage in ("before", "after"))
    lit = retina.max(axis=2) > 20
    assert status == 0
    assert before["rmse"]["value"] == pytest.approx(
        np.sqrt(np.mean((retina[lit] / 255 - portable[lit] / 255) ** 2)), rel=0.05
    )
    assert before["vcdr_bias"]["value"] == pytest.approx(uvea.analyze(portable).vcdr - clean.vcdr)
    assert after["disc_psnr_db"]["value"] > before["disc_psnr_db"]["value"] + 3

    shutil.copytree(Model("portable").folder, tmp_path / "mine")  # which may have learnt from that patient
    status, _, said = command(
        "experiment", "cameras", tmp_path / "pairs.csv", "--model", tmp_path / "mine", "-o", tmp_path / "out"
    )
    assert status == 2 and "no pair to test on" in said


def test_flare_does_not_glow_in_an_angiogram_as_a_leak_would(retina):
    y, x = np.indices((768, 768))
    glow = np.exp(-((np.hypot(x - 420, y - 580) / 70) ** 4))
    flared = np.clip(retina + glow[..., None] * (60, 70, 60), 0, 255).astype(np.uint8)
    before, after = (uvea.translate("angiogram", each).pixels[glow > 0.5].mean() for each in (retina, flared))
    assert after - before < 15
