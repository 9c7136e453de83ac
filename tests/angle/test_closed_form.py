"""Every measure against a shape whose answer is known, to 1%."""

import numpy as np
import pytest
from angle import phantom
from angle.phantom import LENGTH, THICKNESS, wedge

from uvea.angle.criteria import CONTACT_GAP_MM
from uvea.angle.result import ANGLE_MEASURES

POSES = [((0.005, 0.005), 0), ((0.009, 0.004), 17), ((0.004, 0.008), -8)]


def assert_close(result, expected):
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("spacing", "tilt_deg"), POSES)
def test_a_wedge_in_any_pose(spacing, tilt_deg):
    opening, recess, ciliary_gap = np.radians(30), 0.2, 0.3
    picture = wedge(30, recess, ciliary_gap=ciliary_gap, spacing=spacing, tilt_deg=tilt_deg)
    tan, sin, cos = np.tan(opening), np.sin(opening), np.cos(opening)
    above = recess * sin  # how far the spur is from the front of the iris
    shelf_corner = complex(1.2 - recess * cos, above + THICKNESS + ciliary_gap)
    expected = {
        "it500_mm": THICKNESS,
        "it750_mm": THICKNESS,
        "it2000_mm": THICKNESS,
        "iris_root_chord500_mm": THICKNESS,
        "iris_chord750_mm": np.hypot(
            np.sqrt(0.75**2 - above**2) - np.sqrt(0.75**2 - (above + THICKNESS) ** 2), THICKNESS
        ),
        "iris_area_mm2": THICKNESS * (LENGTH - recess * cos),
        "tcpd_mm": (0.5 + recess) * sin + THICKNESS + ciliary_gap,
        "icpd_mm": ciliary_gap,
        "tca_deg": 30 + np.degrees(np.angle(shelf_corner)),
        "cbt1000_mm": 1.0,
        "cbt2000_mm": 1.0,
        "aod250_mm": (0.25 + recess) * tan,
    }
    for microns in (500, 750):
        reach = microns / 1000 + recess
        expected |= {
            f"aod{microns}_mm": reach * tan,
            f"tisa{microns}_mm2": (reach**2 - recess**2) * tan / 2,
            f"ara{microns}_mm2": reach**2 * tan / 2,
            f"tia{microns}_deg": 30,
            f"spur_angle{microns}_deg": np.degrees(np.arctan(reach * tan / (microns / 1000))),
        }
    (angle,) = picture.measure().angles
    assert_close(angle, expected)
    assert angle.iris_insertion_mm == pytest.approx(recess, abs=0.01)
    assert (angle.itc_mm, angle.closed, angle.borderline, angle.mechanism) == (0, False, False, None)

    (mirrored,) = picture.mirrored().measure().angles
    assert mirrored.side == "right"
    for name in ANGLE_MEASURES:
        values = np.array([getattr(each, name) for each in (angle, mirrored)], float)
        assert values[0] == pytest.approx(values[1], abs=1e-6, nan_ok=True), name


@pytest.mark.parametrize("bow", [0.35, -0.2])
def test_curvature_is_signed(bow):
    (angle,) = wedge(55, bow=bow, ciliary_gap=0.5, spacing=(0.005, 0.004)).measure().angles
    assert angle.iris_curvature_mm == pytest.approx(bow, rel=0.01)


@pytest.mark.parametrize(("contact", "closed", "borderline"), [(0.15, False, True), (0.4, True, False)])
def test_contact_decides_closure(contact, closed, borderline):
    (angle,) = wedge(30, -contact).measure().angles
    # The iris is within the tolerance for a little way past the contact.
    assert angle.itc_mm == pytest.approx(contact + CONTACT_GAP_MM / np.tan(np.radians(30)), abs=0.005)
    assert (angle.closed, angle.borderline, angle.p_closed > 0.5) == (closed, borderline, closed)
    assert angle.tia750_deg == pytest.approx(30, rel=0.01)


def test_contact_gives_zeros_and_keeps_the_pocket_behind_it():
    picture = wedge(10, -0.9, tilt_deg=phantom.WALL_DEG)  # the wall is level
    x, y = np.round(picture.spurs["left"]).astype(int)
    picture.mask[y : y + 15, x + 10 : x + 50] = 0
    (angle,) = picture.measure().angles
    assert (angle.aod500_mm, angle.tia500_deg, angle.closed) == (0, 0, True)
    assert angle.tisa500_mm2 == pytest.approx(15 * 40 * 0.006**2, rel=0.03)


def test_a_ciliary_body_against_the_iris():
    (angle,) = wedge(30, -0.4, ciliary_gap=0).measure().angles
    assert_close(angle, {"iris_ciliary_contact_mm": 1.2 + 0.5})
    assert (angle.icpd_mm, angle.mechanism, angle.p_alcb > 0.99) == (0, "pure_non_pb", True)


@pytest.mark.parametrize(("spacing", "tilt_deg"), [((0.012, 0.008), 0), ((0.008, 0.012), 7)])
def test_a_spherical_chamber(spacing, tilt_deg):
    def segment_area(radius, height):
        return radius**2 * np.arccos(1 - height / radius) - (radius - height) * np.sqrt(
            height * (2 * radius - height)
        )

    height = phantom.SPUR_DEPTH - phantom.CCT
    expected = {
        "acw_mm": 2 * phantom.HALF_WIDTH,
        "acd_mm": height - phantom.VAULT,
        "cct_mm": phantom.CCT,
        "lens_vault_mm": phantom.VAULT,
        "pupil_mm": phantom.PUPIL,
        "aca_mm2": segment_area(phantom.BACK_RADIUS, height)
        - segment_area(phantom.LENS_RADIUS, phantom.VAULT),
    }
    picture = phantom.chamber(spacing, tilt_deg)
    for each in (picture, picture.mirrored()):
        result = each.measure("asoct")
        assert_close(result, expected)
        assert result.reason == ""
