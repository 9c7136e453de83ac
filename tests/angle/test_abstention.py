"""What cannot be trusted is blank, with a reason, and the rest is still measured."""

import csv

import cv2
import numpy as np
import pytest
from angle import phantom

from uvea.angle.measure import measure_anterior
from uvea.angle.result import ANGLE_MEASURES, CHAMBER_MEASURES, UBM_ONLY_MEASURES
from uvea.errors import UveaError

COARSE = (0.014, 0.012)


@pytest.fixture
def chamber():
    return phantom.chamber(COARSE)


def assert_no_lengths(result, words):
    for each, names in ((result, CHAMBER_MEASURES), *((angle, ANGLE_MEASURES) for angle in result.angles)):
        assert [name for name in names if getattr(each, name) is not None] == []
        assert words in each.reason


@pytest.mark.parametrize(("recess", "closed"), [(0.2, False), (-0.6, True)])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"spacing_mm": None}, "--spacing-mm"),
        ({"spacing_mm": (0.06, 0.06)}, "check the spacing"),
        ({"spacing_mm": (12, 12)}, "its unit"),
        ({"modality": "asoct", "refraction": None}, "--refraction"),
    ],
)
def test_closure_is_called_without_a_scale_to_trust(recess, closed, options, words):
    result = phantom.wedge(30, recess, spacing=(0.012, 0.012)).measure(**options)
    assert_no_lengths(result, words)
    (angle,) = result.angles
    assert (angle.status, angle.closed, angle.mechanism, angle.drawings_px) == ("ok", closed, None, {})
    assert angle.spur_x_px == pytest.approx(2.6 / 0.012)


@pytest.mark.parametrize(("factors", "words"), [((2, 2), "chamber width"), ((1, 0.3), "wall at the spur")])
def test_a_scale_that_makes_the_eye_impossible(chamber, factors, words):
    assert_no_lengths(chamber.measure(spacing_mm=tuple(np.multiply(COARSE, factors))), words)


def test_oct_says_nothing_of_the_ciliary_body():
    (angle,) = phantom.wedge(30, -0.4, ciliary_gap=0, spacing=COARSE).measure("asoct").angles
    assert angle.closed
    assert {getattr(angle, name) for name in (*UBM_ONLY_MEASURES, "p_alcb", "mechanism", "plateau")} == {None}
    assert "ciliary" not in angle.reason


@pytest.mark.parametrize(
    ("spur", "words"),
    [
        (None, "hidden"),
        ((np.nan, np.nan), "hidden"),
        ((-30, 50), "out of frame"),
        ((155, 350), "from the wall"),
    ],
)
def test_a_bad_spur_spoils_only_its_own_angle(chamber, spur, words):
    chamber.spurs["left"] = spur
    result = chamber.measure("asoct")
    left, right = result.angles
    assert (left.status, left.closed, left.aod500_mm, result.acd_mm) == ("ungradable", None, None, None)
    assert words in left.reason
    assert (right.status, right.closed) == ("ok", False)


def test_a_patch_gives_what_it_shows():
    (angle,) = phantom.wedge(box=(-0.7, -1.3, 1.3, 1.0)).measure().angles
    assert angle.aod500_mm == pytest.approx(0.7 * np.tan(np.radians(30)), rel=0.01)
    assert (angle.closed, angle.it2000_mm, angle.iris_curvature_mm, angle.cbt2000_mm) == (
        False,
        None,
        None,
        None,
    )
    assert "pupil" in angle.missing["iris_curvature_mm"]


def test_contact_that_leaves_the_frame_is_closed_but_has_no_length():
    (angle,) = phantom.wedge(10, -1.0, box=(-1, -1.6, 0.55, 1)).measure().angles
    assert (angle.closed, angle.itc_mm) == (True, None)
    assert "out of view" in angle.missing["itc_mm"]


def test_a_margin_is_not_the_pupil():
    picture = phantom.wedge(spacing=COARSE)
    visible = np.ones(picture.mask.shape, bool)
    visible[:, 350:] = False
    picture.mask[~visible] = 0
    assert picture.measure().angles[0].iris_area_mm2 is not None
    assert picture.measure(visible=visible).angles[0].iris_area_mm2 is None


def test_no_lens_no_depth(chamber):
    chamber.mask[chamber.mask == 4] = 0
    result = chamber.measure("asoct")
    assert (result.acd_mm, result.lens_vault_mm, result.aca_mm2) == (None, None, None)
    assert "natural lens" in result.reason
    assert result.acw_mm == pytest.approx(11.6, rel=0.01)


def test_flare_specks_and_holes_change_nothing(chamber):
    clean = chamber.measure("asoct")
    middle = chamber.mask.shape[1] // 2
    chamber.mask[:, middle - 12 : middle + 12] = 0
    x, y = np.round(chamber.spurs["left"]).astype(int)
    for label, centre in (
        (2, (x + 45, y - 20)),
        (1, (middle + 40, 200)),
        (4, (middle - 40, 200)),
        (0, (x + 60, y + 15)),
    ):
        cv2.circle(chamber.mask, centre, 4, label, -1)
    rough = chamber.measure("asoct")
    for name in CHAMBER_MEASURES:
        assert getattr(rough, name) == pytest.approx(getattr(clean, name), rel=0.01), name
    assert rough.angles[0].aod750_mm == pytest.approx(clean.angles[0].aod750_mm, abs=1e-3)
    assert rough.angles[0].it750_mm == pytest.approx(clean.angles[0].it750_mm, abs=1e-3)


def test_a_broken_iris_has_no_curvature(chamber):
    chamber.mask[:, 230:240][chamber.mask[:, 230:240] == 2] = 0
    result = chamber.measure("asoct")
    assert (result.pupil_mm, result.angles[0].iris_curvature_mm) == (None, None)
    assert "broken" in result.angles[0].reason


def test_any_mask_gives_numbers_or_reasons():
    rng = np.random.default_rng(0)
    base = phantom.chamber((0.04, 0.03))
    for trial in range(150):
        mask = base.mask.copy()
        spurs = {side: spur + rng.normal(0, 2, 2) for side, spur in base.spurs.items()}
        for _ in range(rng.integers(8)):
            centre = spurs[rng.choice(list(spurs))] + rng.normal(0, 25, 2)
            box = tuple(centre), tuple(rng.uniform(2, 70, 2)), rng.uniform(0, 180)
            cv2.ellipse(mask, box, int(rng.integers(5)), -1)
        mask = mask[: rng.integers(140, 260), : rng.integers(30, 600)]
        modality, refraction = [("ubm", None), ("asoct", "raw"), ("asoct", "corrected")][trial % 3]
        spacing = base.spacing if trial % 7 else None
        result = measure_anterior(mask, spurs, modality=modality, spacing_mm=spacing, refraction=refraction)
        names = ["closed", *(n for n in ANGLE_MEASURES if modality == "ubm" or n not in UBM_ONLY_MEASURES)]
        for each, expected in ((result, CHAMBER_MEASURES), *((angle, names) for angle in result.angles)):
            for name in expected:
                value = getattr(each, name)
                assert (name in each.missing) == (value is None), (trial, name)
                assert value is None or np.isfinite(value), (trial, name)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mask": np.zeros((9, 9, 3), np.uint8)}, "one channel"),
        ({"mask": np.broadcast_to(np.uint8(0), (9, 9000))}, "8192"),
        ({"mask": np.full((9, 9), 255, np.uint8)}, "not labels"),
        ({"spacing_mm": (0.01, 0)}, "above 0"),
        ({"spacing_mm": 0.01}, r"\(x, y\)"),
        ({"modality": "fundus"}, "asoct or ubm"),
        ({"refraction": "yes"}, "corrected or raw"),
        ({"spurs_px": {"nasal": (1, 1)}}, "left"),
        ({"spurs_px": {"left": (7, 1), "right": (1, 1)}}, "swap"),
    ],
)
def test_a_wrong_call_names_its_remedy(change, words):
    call = {"mask": np.zeros((9, 9), np.uint8), "spurs_px": {}, "modality": "ubm", "spacing_mm": None}
    with pytest.raises(UveaError, match=words):
        measure_anterior(**call | change)


def test_real_masks_give_a_human_chamber(data):
    """These spurs are the tips of the wedges, and 7.3 µm is the scanner's nominal pixel, so only roughly."""
    with (data / "asoct_age56/index.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["mask"] and row["apex_left_x"]][::4]
    results = [
        measure_anterior(
            cv2.imread(str(data / "asoct_age56" / row["mask"]), cv2.IMREAD_GRAYSCALE),
            {
                side: (float(row[f"apex_{side}_x"]), float(row[f"apex_{side}_y"]))
                for side in ("left", "right")
            },
            modality="asoct",
            spacing_mm=(0.0073, 0.0073),
            refraction="corrected",
        )
        for row in rows
    ]
    assert {angle.closed for result in results for angle in result.angles} == {False}
    assert 0.45 < np.median([result.cct_mm for result in results]) < 0.7
    assert 0.25 < np.median([angle.it2000_mm for result in results for angle in result.angles]) < 0.65
