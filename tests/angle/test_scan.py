"""The bundled network and the geometry together, on styles that training never draws."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import uvea
from uvea.images import as_image, read_mask
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan
from uvea.stats import dice

STYLES = {"asoct": "oct_coarse", "ubm": "ubm_fine"}


def draw(modality, seed, **options):
    return simulate_scan(
        modality, np.random.default_rng(seed), style=STYLES[modality], artefacts=False, **options
    )


def analyze(scan, pixels=None, **facts):
    stated = {name: getattr(scan, name) for name in ("modality", "spacing_mm", "refraction")}
    return uvea.analyze(scan.pixels if pixels is None else pixels, **stated | facts)


def spurs_px(result):
    return np.array([(angle.spur_x_px, angle.spur_y_px) for angle in result.angles])


@pytest.fixture(scope="module")
def chamber():
    return draw("asoct", 3, view="chamber", refraction="raw", traits=Traits())


@pytest.mark.parametrize("modality", STYLES)
def test_biometry_is_near_the_truth(modality):
    rows = []
    for seed, view in enumerate(("chamber", "left", "right") * 3):
        scan = draw(modality, seed, view=view, size_px=800, traits=Traits(closed=seed % 2 == 1))
        result = analyze(scan, modality=None)
        assert result.modality == modality
        assert [angle.side for angle in result.angles] == list(scan.spurs_px)
        assert dice(scan.mask == 2, result.tissue_mask == 2) > 0.9
        assert (result.tissue_mask == 3).any() == (modality == "ubm")
        if view == "chamber":
            assert result.acd_mm == pytest.approx(scan.truth.acd_mm, abs=0.05)
        for true, angle, spur_px in zip(scan.truth.angles, result.angles, spurs_px(result), strict=True):
            assert "not validated" in angle.basis
            assert angle.p_alcb is None or (modality == "ubm" and angle.closed)
            off_mm = np.hypot(*(spur_px - scan.spurs_px[true.side]) * scan.spacing_mm)
            rows.append((off_mm, abs(angle.aod500_mm - true.aod500_mm), angle.closed == true.closed))
    spur_mm, aod_mm, right = np.transpose(rows)
    assert np.median(spur_mm) < 0.07
    assert np.median(aod_mm) < 0.04
    assert right.mean() > 0.9


def test_a_mirror_image_swaps_the_sides(chamber):
    plain, mirrored = analyze(chamber), analyze(chamber, chamber.pixels[:, ::-1])
    width = chamber.pixels.shape[1]
    assert (width - 1, 0) + spurs_px(mirrored)[::-1] * (-1, 1) == pytest.approx(spurs_px(plain), abs=1)
    assert mirrored.angles[0].aod500_mm == pytest.approx(plain.angles[1].aod500_mm, abs=0.005)


def test_unequal_pixels_change_little(chamber):
    squeezed = cv2.resize(chamber.pixels, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA)
    plain, result = (
        analyze(chamber),
        analyze(chamber, squeezed, spacing_mm=np.multiply(chamber.spacing_mm, (2, 1))),
    )
    assert result.tissue_mask.shape == squeezed.shape[:2]
    assert (result.acd_mm, result.pupil_mm) == pytest.approx((plain.acd_mm, plain.pupil_mm), abs=0.06)


@pytest.mark.parametrize(
    ("facts", "remedy"),
    [
        ({"spacing_mm": None}, "--spacing-mm"),
        ({"spacing_mm": 0.05}, "check the spacing"),
        ({"spacing_mm": (0.0156, 0.005)}, "check the spacing"),
        ({"refraction": None}, "--refraction"),
    ],
)
def test_without_facts_to_trust_there_are_spurs_and_calls_but_no_millimetres(chamber, facts, remedy):
    result = analyze(chamber, **facts)
    assert (result.status, result.acd_mm) == ("ok", None)
    assert remedy in result.reason
    assert spurs_px(result) == pytest.approx(spurs_px(analyze(chamber)))
    for angle in result.angles:
        assert angle.closed is False
        assert [name for name, value in angle.columns().items() if "_mm" in name and value is not None] == []


@pytest.mark.parametrize("closed", [False, True])
def test_a_small_patch_gets_a_spur_and_a_call_without_a_scale(closed):
    scan = draw("ubm", 5, view="patch", size_px=163, traits=Traits(closed=closed))
    ((side, true_px),) = scan.spurs_px.items()
    result = analyze(scan, spacing_mm=None)
    assert [(angle.side, angle.closed) for angle in result.angles] == [(side, closed)]
    assert np.hypot(*(spurs_px(result)[0] - true_px) * scan.spacing_mm) < 0.15


@pytest.mark.parametrize("hidden", ["out of frame", "in shadow"])
def test_a_spur_that_does_not_show_is_not_guessed(chamber, hidden):
    pixels, end = chamber.pixels.copy(), round(chamber.spurs_px["right"][0] - 0.6 / chamber.spacing_mm[0])
    pixels[:, end:] = 0
    result = analyze(chamber, pixels[:, :end] if hidden == "out of frame" else pixels)
    left, right = result.angles
    assert (left.status, right.status, right.spur_x_px, result.acw_mm) == ("ok", "ungradable", None, None)
    assert "spur is hidden" in right.reason


@pytest.mark.parametrize("name", ["black", "noise", "camera", "upside down"])
def test_what_is_no_scan_is_ungradable_even_if_called_one(chamber, name):
    pixels = {
        "black": np.zeros((300, 2000), np.uint8),
        "noise": np.random.default_rng(0).integers(256, size=(400, 600), dtype=np.uint8),
        "camera": pytest.importorskip("skimage.data").camera(),
        "upside down": chamber.pixels[::-1],
    }[name]
    result = analyze(chamber, pixels)
    assert result.status == "ungradable"
    assert result.reason
    assert [angle.closed for angle in result.angles if angle.closed is not None] == []


def test_only_the_ultrasound_region_of_a_screen_is_read():
    scan = draw("ubm", 1, view="right", size_px=600)
    height, width = scan.mask.shape
    screen = as_image(np.pad(scan.pixels, ((90, 30), (200, 10), (0, 0)), constant_values=200))
    facts = {
        "modality": "ubm",
        "spacing_mm": scan.spacing_mm,
        "scan_box_px": (200, 90, 199 + width, 89 + height),
    }
    result, plain = uvea.Analyzer()(replace(screen, **facts)), analyze(scan)
    assert spurs_px(result) == pytest.approx(spurs_px(plain) + np.array([200, 90]))
    assert dice(result.tissue_mask[90:-30, 200:-10] == 2, plain.tissue_mask == 2) > 0.99
    assert not result.tissue_mask[:90].any()


def test_real_scans_of_a_patient_left_out_of_training(data):
    folder = data / "asoct_simplemind"
    for row in pd.read_csv(folder / "index.csv").query("split == 'val'").dropna(subset="mask").itertuples():
        result, true = uvea.analyze(folder / row.file), read_mask(folder / row.mask)
        assert [angle.status for angle in result.angles] == ["ok", "ok"]
        assert dice(true == 1, result.tissue_mask == 1) > 0.94
        assert dice(true == 2, result.tissue_mask == 2) > 0.88


def test_real_slits_that_reach_the_spur_are_open(data):
    results = [uvea.analyze(file) for file in (data / "asoct_simplemind" / "images").iterdir()]
    calls = [angle.closed for result in results for angle in result.angles]
    assert calls.count(False) >= 27  # of 32, model-labelled: all but three or four show a slit
