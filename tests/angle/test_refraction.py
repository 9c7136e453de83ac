import numpy as np
import pytest
from angle import phantom
from angle.phantom import BACK_RADIUS, CCT, FRONT_RADIUS, HALF_WIDTH, SPUR_DEPTH, Picture

from uvea.angle.result import CHAMBER_MEASURES

SPACING = (0.012, 0.008)
LEFT, TOP = -7.0, -0.5


def beams(x):
    """Where vertical beams enter and leave the spherical cornea, and their headings, in closed form."""
    incidence = np.arcsin(x / FRONT_RADIUS)
    entry = x + 1j * FRONT_RADIUS * (1 - np.cos(incidence))
    first = 1j * np.exp(1j * (incidence - np.arcsin(np.sin(incidence) / 1.389)))
    centre = (1j * (CCT + BACK_RADIUS) - entry) / first
    length = centre.real - np.sqrt(BACK_RADIUS**2 - centre.imag**2)
    leaving = entry + length * first
    normal = (1j * (CCT + BACK_RADIUS) - leaving) / BACK_RADIUS
    second = normal * np.exp(1j * np.arcsin((first / normal).imag * 1.389 / 1.343))
    return entry, first, length, leaving, second


@pytest.fixture(scope="module")
def raw():
    x, path = np.arange(LEFT, -LEFT, SPACING[0]), np.arange(TOP, 7, SPACING[1])[:, None]
    entry, first, length, leaving, second = beams(x)
    inside = path - entry.imag
    behind = inside - 1.389 * length
    points = np.select(
        [inside < 0, behind < 0],
        [x + 1j * path, entry + first * inside / 1.389],
        leaving + second * behind / 1.343,
    )
    column = np.interp(HALF_WIDTH, leaving.real, x)
    row = (np.interp(column, x, entry.imag + 1.389 * length) - TOP) / SPACING[1]
    spurs = {"left": ((-column - LEFT) / SPACING[0], row), "right": ((column - LEFT) / SPACING[0], row)}
    return Picture(phantom.chamber_shape(points).astype(np.uint8), spurs, SPACING)


def test_a_raw_scan_measures_like_the_eye_itself(raw):
    true, corrected = phantom.chamber().measure("asoct"), raw.measure("asoct", refraction="raw")
    for name in CHAMBER_MEASURES:
        assert getattr(corrected, name) == pytest.approx(getattr(true, name), rel=0.01), name
    for name in ("aod500_mm", "aod750_mm", "tisa750_mm2", "tia500_deg", "it750_mm", "iris_area_mm2"):
        for angle in corrected.angles:
            assert getattr(angle, name) == pytest.approx(getattr(true.angles[0], name), rel=0.015), name
    assert corrected.reason == ""


def test_a_scan_stated_to_be_corrected_is_left_alone_and_doubted(raw):
    result = raw.measure("asoct", refraction="corrected")
    assert result.acd_mm == pytest.approx(1.343 * (SPUR_DEPTH - CCT - phantom.VAULT), rel=0.01)
    assert "not raw" in result.reason


def test_correcting_twice_is_doubted():
    assert "already corrected" in phantom.chamber((0.02, 0.012)).measure("asoct", refraction="raw").reason


def test_drawings_lie_on_the_raw_picture(raw):
    for angle in raw.measure("asoct", refraction="raw").angles:
        start, end = angle.drawings_px["aod750"]
        along = [start + share * (end - start) for share in (-0.03, 0.03, 0.97, 1.03)]
        assert [raw.mask[round(y), round(x)] for x, y in along] == [1, 0, 0, 2]


def test_no_correction_under_a_cropped_apex(raw):
    spurs = {side: (x, y - 110) for side, (x, y) in raw.spurs.items()}
    result = Picture(raw.mask[110:], spurs, SPACING).measure("asoct", refraction="raw")
    assert result.acd_mm is None
    assert result.acw_mm == pytest.approx(2 * HALF_WIDTH, rel=0.01)
