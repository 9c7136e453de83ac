"""The bundled models on scikit-image's photograph, which none of them trained on."""

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image

import uvea
from uvea.fundus.disc import window_round
from uvea.fundus.geometry import draw_mask
from uvea.fundus.risk import calibrate, glaucoma_score
from uvea.images.margins import find_content
from uvea.images.window import Window
from uvea.models import Model
from uvea.simulation import photograph

DISC_XY = (225, 642)  # model-labelled, on the 1411 px photograph
NUMBERS = ("vcdr", "hcdr", "area_cdr", "disc_x_px", "p_glaucoma", "risk", "disc_outline_px")


@pytest.fixture(scope="module")
def retina():
    return skimage.data.retina()


@pytest.fixture(scope="module")
def plain(retina):
    return uvea.analyze(retina)


def has_no_numbers(result):
    return bool(result.reason) and all(getattr(result, name) is None for name in NUMBERS)


def test_a_healthy_left_eye(plain):
    assert (plain.modality, plain.status, plain.reason) == ("fundus", "ok", "")
    assert (plain.eye, plain.quality, plain.risk) == ("L", "good", "low")
    assert (plain.disc_x_px, plain.disc_y_px) == pytest.approx(DISC_XY, abs=20)
    assert 0.2 < plain.vcdr < 0.55
    assert 0.01 < plain.vcdr_sd < 0.1


def test_the_mirror_image_is_the_right_eye(retina, plain):
    mirrored = uvea.analyze(retina[:, ::-1])
    assert mirrored.eye == "R"
    assert mirrored.disc_x_px == pytest.approx(1410 - plain.disc_x_px, abs=2)
    assert mirrored.vcdr == pytest.approx(plain.vcdr, abs=0.01)
    assert mirrored.p_glaucoma == pytest.approx(plain.p_glaucoma, rel=0.05)
    assert mirrored.rim_nasal_dd == pytest.approx(plain.rim_nasal_dd, abs=0.01)


def test_the_bundled_risk_needs_no_look_of_its_own(retina, plain, monkeypatch):
    ran, run = [], Model.run
    monkeypatch.setattr(Model, "run", lambda model, name, *x: ran.append(name) or run(model, name, *x))
    uvea.analyze(retina)
    assert "outline" in ran and "glaucoma" not in ran
    model = Model("glaucoma")
    alone = calibrate(model, glaucoma_score(model, retina, window_round(plain.disc_outline_px)))
    assert alone == pytest.approx(plain.p_glaucoma, rel=0.3)


def test_a_rough_first_place_leads_to_the_same_outline(retina, plain, monkeypatch):
    disc = window_round(plain.disc_outline_px - find_content(retina).origin_px)
    for shift, zoom in ((0.1, 1), (-0.2, 1.2), (0.05, 0.8)):
        rough = Window(
            disc.x_px + shift * disc.side_px, disc.y_px - shift * disc.side_px, zoom * disc.side_px
        )
        monkeypatch.setattr("uvea.fundus.disc.locate_disc", lambda *_, rough=rough: ([rough], 0.0))
        result = uvea.analyze(retina)
        assert np.abs(result.disc_outline_px - plain.disc_outline_px).mean() < 0.015 * disc.side_px
        assert result.vcdr == pytest.approx(plain.vcdr, abs=0.02)


@pytest.mark.parametrize("margin", [0, 255])
def test_margins_move_the_disc_and_nothing_else(retina, plain, margin):
    padded = uvea.analyze(np.pad(retina, ((90, 400), (700, 30), (0, 0)), constant_values=margin))
    assert (padded.disc_x_px - 700, padded.disc_y_px - 90) == pytest.approx(
        (plain.disc_x_px, plain.disc_y_px), abs=2
    )
    assert (padded.vcdr, padded.p_glaucoma) == pytest.approx((plain.vcdr, plain.p_glaucoma), abs=0.02)


@pytest.mark.parametrize(("side_px", "name"), [(705, "a.png"), (1411, "b.jpg"), (4100, "c.jpg")])
def test_size_and_format_do_not_matter(retina, plain, tmp_path, side_px, name):
    Image.fromarray(retina).resize((side_px, side_px)).save(tmp_path / name)
    result = uvea.analyze(tmp_path / name)
    assert result.vcdr == pytest.approx(plain.vcdr, abs=0.03)
    assert result.disc_x_px * 1411 / side_px == pytest.approx(plain.disc_x_px, abs=3)


def test_a_crop_measures_like_its_photograph(retina, plain):
    crop = uvea.analyze(retina[470:820, 60:400])
    assert (crop.status, crop.quality) == ("ok", "good")
    assert crop.p_glaucoma == pytest.approx(plain.p_glaucoma, abs=0.03)
    assert crop.vcdr == pytest.approx(plain.vcdr, abs=0.03)


def test_a_dim_hazy_dusty_photograph_is_still_measured(retina, plain):
    rng = np.random.default_rng(1)
    result = uvea.analyze(photograph.dust(photograph.expose(photograph.haze(retina, rng, 0.5), 0.4), rng, 70))
    assert (result.disc_x_px, result.disc_y_px) == pytest.approx((plain.disc_x_px, plain.disc_y_px), abs=6)
    assert result.vcdr == pytest.approx(plain.vcdr, abs=0.06)


def test_a_shadow_on_the_macula_lowers_quality_but_the_disc_is_measured(retina, plain):
    rows, columns = np.indices(retina.shape[:2])
    light = np.clip((np.hypot(columns - 800, rows - 700) - 300) / 150, 0.03, 1)
    result = uvea.analyze((retina * light[..., None]).astype(np.uint8))
    assert result.quality != "good"
    assert "illumination" in result.quality_problems
    assert result.vcdr == pytest.approx(plain.vcdr, abs=0.03)


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 25), "focus"),
        (lambda pixels: photograph.expose(pixels, 2.4), "illumination"),
        (lambda pixels: pixels[:, 225:], "field"),
        (lambda pixels: pixels[:, 420:], "field"),
    ],
    ids=["blurred", "overexposed", "half a disc", "no disc"],
)
def test_an_unreadable_disc_gets_advice_and_no_numbers(retina, spoil, problem):
    result = uvea.analyze(spoil(retina))
    assert (result.modality, result.status) == ("fundus", "ungradable")
    assert has_no_numbers(result)
    assert problem in result.quality_problems
    assert result.quality != "good"
    assert 0 <= result.p_gradable <= 1


def others():
    rng = np.random.default_rng(0)
    yield skimage.data.stereo_motorcycle()[0]  # not among the training samples
    yield skimage.data.shepp_logan_phantom()
    yield skimage.data.astronaut()
    yield rng.integers(0, 256, (300, 400, 3), np.uint8)
    yield np.full((300, 300), 255, np.uint8)
    yield np.zeros((20, 20), np.uint8)


@pytest.mark.parametrize("pixels", list(others()))
def test_other_pictures_are_skipped_and_give_no_numbers_even_if_called_fundus(pixels):
    result = uvea.analyze(pixels)
    assert (result.status, result.modality) == ("skipped", None)
    assert has_no_numbers(result)
    assert has_no_numbers(uvea.analyze(pixels, modality="fundus"))


@pytest.mark.parametrize("shape", [(48, 48), (48, 5000), (5000, 48), (600, 600)])
def test_black_pictures_of_any_shape_give_no_numbers(shape):
    assert has_no_numbers(uvea.analyze(np.zeros(shape, np.uint8), modality="fundus"))


def test_a_stated_side_that_the_anatomy_denies_is_kept_with_a_note(retina, plain):
    result = uvea.analyze(retina, eye="R")
    assert (result.eye, result.rim_nasal_dd) == ("R", plain.rim_nasal_dd)
    assert "looks like L" in result.note
    assert uvea.analyze(retina, eye="L").note == ""


def test_a_thumbnail_is_graded_but_too_small_to_measure(retina):
    result = uvea.analyze(cv2.resize(retina, (170, 170), interpolation=cv2.INTER_AREA))
    assert (result.status, result.quality) == ("ungradable", "good")
    assert "full-size file" in result.reason


def test_a_mask_is_no_eye_image(plain):
    mask = draw_mask(plain.disc_outline_px, plain.cup_outline_px, (1411, 1411))
    assert uvea.analyze(mask[500:800, 80:380]).status == "skipped"


def test_a_damaged_file_is_a_result_and_a_wrong_call_an_error(retina, tmp_path):
    Image.fromarray(retina).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:30000])
    assert uvea.analyze(path).status == "failed"
    with pytest.raises(uvea.UveaError, match="fundus, asoct, ubm"):
        uvea.analyze(retina, modality="oct")
