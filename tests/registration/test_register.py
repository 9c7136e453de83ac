"""The truth is a map that the test chose, and from which it made the moving picture."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uvea
from uvea.fundus.geometry import middle
from uvea.registration.mapping import Mapping
from uvea.registration.result import Transform

POINTS = np.array([(x, y) for x in range(180, 600, 70) for y in range(180, 600, 70)], float)


def seen_through(pixels, to_fixed, size_px=768):
    at = to_fixed(np.indices((size_px, size_px))[::-1].reshape(2, -1).T.astype(float))
    return cv2.remap(pixels, at.reshape(size_px, size_px, 2).astype(np.float32), None, cv2.INTER_CUBIC)


def lens(turn_deg=0, zoom=1, shift=(0, 0), barrel=0):
    def to_fixed(points):
        z = (points - 383.5) @ [1, 1j] / 384
        z = z * (1 + barrel * abs(z) ** 2) * zoom * np.exp(1j * np.radians(turn_deg))
        return np.c_[z.real, z.imag] * 384 + 383.5 + shift

    return to_fixed


def eye_turned(degrees):
    """The retina is a sphere, seen from its far pole."""

    def to_fixed(points):
        u, v = ((points - 383.5) / 900).T
        x, y, z = np.array([2 * u, 2 * v, 1 - u * u - v * v]) / (1 + u * u + v * v)
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        return np.c_[cos * x + sin * z, y] / (1 + cos * z - sin * x)[:, None] * 900 + 383.5

    return to_fixed


def worst_px(fit, to_fixed, points=POINTS):
    return np.hypot(*(fit.apply(points) - to_fixed(points)).T).max()


@pytest.mark.parametrize("seed", range(4))
def test_any_turn_scale_and_lens_is_found_to_a_fraction_of_a_pixel(retina, seed):
    rng = np.random.default_rng(seed)
    turn_deg, zoom = rng.uniform(-180, 180), rng.uniform(0.75, 1.1)
    to_fixed = lens(turn_deg, zoom, rng.uniform(-25, 25, 2), rng.uniform(-0.03, 0.03))
    fit = uvea.register(retina, seen_through(retina, to_fixed))
    assert fit.ok, fit.reason
    assert worst_px(fit, to_fixed) < 0.5
    assert fit.apply_inverse(fit.apply(POINTS)) == pytest.approx(POINTS, abs=0.03)
    assert (fit.rotation_deg, fit.scale) == (pytest.approx(turn_deg, abs=0.5), pytest.approx(zoom, rel=0.04))


def test_a_small_overlap_on_a_curved_retina_needs_more_than_a_homography(retina):
    to_fixed = eye_turned(-47)
    aperture = cv2.circle(np.zeros((768, 768), np.uint8), (384, 384), 375, 255, -1)
    fit = uvea.register(retina, cv2.copyTo(seen_through(retina, to_fixed), aperture))
    points = POINTS[POINTS[:, 0] < 460] * (1, 0.8) + (270, 77)
    assert fit.ok and fit.overlap < 0.5
    assert worst_px(fit, to_fixed, points) < 1
    flat = cv2.perspectiveTransform(points[None], cv2.findHomography(points, to_fixed(points))[0])[0]
    assert np.hypot(*(flat - to_fixed(points)).T).max() > 2


def test_a_fit_that_holds_in_only_part_of_the_overlap_is_rejected(retina):
    torn = np.vstack([retina[:520], np.roll(retina[520:], 45, axis=1)])
    assert "only part of the overlap" in uvea.register(retina, torn).reason


def test_the_published_method_finds_a_homography_and_applies_its_gates(retina):
    fit = uvea.register(retina, seen_through(retina, lens(8, 1.02, (15, -9))), method="akaze")
    assert fit.ok and worst_px(fit, lens(8, 1.02, (15, -9))) < 1.5
    assert fit.apply_inverse(fit.apply(POINTS)) == pytest.approx(POINTS, abs=1e-6)
    assert "turn is 60" in uvea.register(retina, seen_through(retina, lens(60)), method="akaze").reason
    assert (
        "scale is 0.70" in uvea.register(retina, seen_through(retina, lens(zoom=0.69)), method="akaze").reason
    )


def test_a_small_angiogram_with_a_margin_aligns_with_a_large_overexposed_jpeg(retina, tmp_path):
    bright = cv2.convertScaleAbs(retina, alpha=1.7)
    Image.fromarray(bright).resize((2304, 2304), Image.BICUBIC).save(tmp_path / "fixed.jpg", quality=92)
    negative = np.where(retina.max(axis=2) > 20, 230 - retina[..., 1].clip(0, 200), 0).astype(np.uint8)
    moving = np.pad(cv2.resize(negative, (512, 512), interpolation=cv2.INTER_AREA), ((0, 30), (100, 60)))
    fit = uvea.register(tmp_path / "fixed.jpg", moving)
    assert worst_px(fit, lambda points: (points - (100, 0) + 0.5) * 4.5 - 0.5, POINTS / 1.5 + (100, 0)) < 2
    assert fit.warped.shape == (2304, 2304, 3)
    assert fit.change.vcdr_change is None


@pytest.mark.parametrize("method", ["curved", "akaze"])
def test_what_does_not_fit_gives_a_reason_and_no_picture(retina, tmp_path, method):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    noise = np.random.default_rng(0).integers(0, 255, (300, 400, 3), np.uint8)
    others = [
        retina[:, ::-1],
        0 * retina,
        noise,
        np.ones((1, 1), np.uint8),
        tmp_path / "cut.jpg",
        tmp_path / "no",
    ]
    for other in others:
        fit = uvea.register(retina, other, method=method)
        assert not fit.ok and fit.reason
        assert fit.warped is fit.overlap_mask is fit.checkerboard is fit.change.vcdr_change is None
        assert np.isnan(fit.apply(POINTS)).all()


def test_the_pictures_are_in_the_fixed_frame_and_show_no_margin(retina):
    named = retina.copy()
    cv2.putText(named, "DOE", (4, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1)
    fit = uvea.register(named, seen_through(retina, lens(5, 1, (60, 0))))
    both = cv2.erode(fit.overlap_mask, np.ones((9, 9), np.uint8)) > 0
    assert 0.6 < both.mean() < 0.78
    assert np.abs(fit.warped.astype(int) - retina)[both].mean() < 1
    assert not fit.warped[fit.overlap_mask == 0].any()
    assert not fit.checkerboard[:30, :60].any()


def test_a_larger_cup_is_a_change_and_a_tilted_head_is_none(retina):
    before = uvea.analyze(retina)
    centre, radius = middle(before.cup_outline_px), 0.55 * before.disc_height_px

    def swollen(points):
        away = np.minimum(np.hypot(*(points - centre).T) / radius, 1)[:, None]
        return centre + (points - centre) * (1 - 0.4 * (1 - away**2))

    tilted, grown = (uvea.register(retina, seen_through(retina, way)).change for way in (lens(20), swollen))
    assert tilted.vcdr_fixed == pytest.approx(before.vcdr)
    assert abs(tilted.vcdr_change) < 1.96 * tilted.vcdr_change_sd < grown.vcdr_change


def test_the_saved_transform_follows_its_documented_formula(retina, tmp_path):
    fit = uvea.register(retina, seen_through(retina, lens(10, barrel=0.02)))
    (tmp_path / "t.json").write_text(fit.transform.to_json())
    saved = json.loads(fit.transform.to_json())["moving_to_fixed"]
    u, v = ((POINTS - saved["centre_px"]) / saved["radius_px"]).T
    x, y, w = sum(
        np.outer(c, u**i * v**j) for (i, j), c in zip(saved["powers"], saved["coefficients"], strict=True)
    )
    assert np.c_[x / w, y / w] == pytest.approx(fit.apply(POINTS))
    assert Transform.load(tmp_path / "t.json").to_moving(POINTS) == pytest.approx(fit.apply_inverse(POINTS))


def test_a_homography_maps_points_and_planes_as_opencv_does():
    matrix = np.array([[1.1, 0.1, 5], [-0.2, 0.9, 7], [1e-4, -2e-4, 1]])
    true = cv2.perspectiveTransform(POINTS[None], matrix)[0]
    axis = np.arange(180, 600, 70)
    assert Mapping.homography(matrix)(POINTS) == pytest.approx(true)
    assert np.dstack(Mapping.homography(matrix).planes(axis, axis)).swapaxes(0, 1).reshape(
        -1, 2
    ) == pytest.approx(true, abs=1e-3)


def test_real_pairs_meet_their_landmarks_and_other_eyes_are_refused(data):
    for name, most_px in (("fire", 2), ("cffa_pairs", 8)):
        rows = (
            pd.read_csv(data / name / "index.csv")
            .query("split == 'val' and category != 'A'")
            .drop_duplicates("patient")[:2]
        )
        for row in rows.itertuples():
            points = pd.read_csv(data / name / row.points).to_numpy()
            fit = uvea.register(data / name / row.fixed, data / name / row.moving)
            assert np.median(np.hypot(*(fit.apply(points[:, 2:]) - points[:, :2]).T)) < most_px
        assert not uvea.register(data / name / rows["fixed"].iloc[0], data / name / rows["moving"].iloc[1]).ok
