from dataclasses import replace

import cv2
import numpy as np
import pytest
from marks import ellipse
from skimage.data import retina

from uvea import Analyzer, UveaError
from uvea.angle.result import ANGLE_MEASURES
from uvea.images import as_image
from uvea.review.apply import Analysed
from uvea.review.doubt import doubt
from uvea.review.outlines import checked_outlines
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan


@pytest.fixture(scope="module")
def analyse():
    analyzer = Analyzer()

    def analyse(pixels, **facts):
        image = replace(as_image(pixels), **facts)
        return Analysed(image, analyzer(image), analyzer.models)

    return analyse


@pytest.fixture(scope="module")
def photo(analyse):
    return analyse(cv2.resize(retina(), (706, 706), interpolation=cv2.INTER_AREA), eye="L")


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    return simulate_scan("ubm", rng, view="left", size_px=512, artefacts=False, traits=Traits())


@pytest.fixture(scope="module")
def scan(analyse, truth):
    return analyse(truth.pixels, modality="ubm", spacing_mm=truth.spacing_mm)


def redrawn(analysed, **drawn):
    return analysed.reviewed(analysed.redrawn(analysed.marks, drawn))[1]


def test_drawn_outlines_change_every_value_that_rests_on_them(photo):
    found = redrawn(photo, disc=ellipse((400, 300), 80, 100), cup=ellipse((400, 300), 20, 70))
    assert (found.vcdr, found.hcdr, found.area_cdr) == pytest.approx((0.7, 0.25, 0.175))
    assert (found.disc_x_px, found.disc_height_px, found.vcdr_sd) == (400, 100, None)
    before, after = photo.automatic.columns(), found.columns()
    kept = {name for name, value in after.items() if isinstance(value, float) and value == before[name]}
    assert kept == {"p_gradable"}


@pytest.mark.parametrize("step", [1, -1])
def test_the_risk_of_a_disc_barely_moved_is_the_models_own(analyse, photo, step):
    """This fails if analysis comes to read the risk in some way that review does not."""
    photo = analyse(photo.image.pixels[:, ::step], eye="L")
    moved = redrawn(
        photo, **{name: (np.array(photo.marks[name]) + 0.02).tolist() for name in ("disc", "cup")}
    )
    assert moved.vcdr_sd is None
    assert moved.p_glaucoma == pytest.approx(photo.automatic.p_glaucoma, rel=0.02)


def test_a_disc_that_the_model_cannot_read_can_be_outlined_but_gets_no_risk(analyse, photo):
    blurred = analyse(cv2.GaussianBlur(photo.image.pixels, (0, 0), 25), modality="fundus")
    assert blurred.automatic.status == "ungradable"
    found = redrawn(blurred, disc=ellipse((110, 320), 90, 90), cup=ellipse((110, 320), 45, 45))
    assert (found.status, found.vcdr, found.p_glaucoma, found.risk) == ("ok", 0.5, None, None)
    # Accepted as ungradable, it stays so under a model that can read it.
    assert photo.reviewed(blurred.marks)[1].vcdr is None


def test_rejection_leaves_no_measurement(photo, scan):
    for analysed in (photo, scan):
        found = analysed.reviewed(analysed.marks, rejected=True)[1]
        for each in (found, *found.angles):
            assert (each.status, each.reason) == ("ungradable", "rejected in review")
            assert {name for name, value in each.columns().items() if isinstance(value, float)} <= {
                "p_gradable",
                "spacing_x_mm",  # stated, not measured
                "spacing_y_mm",
            }
        assert (found.risk, found.tissue_mask, found.disc_outline_px) == (None, None, None)


def test_a_scan_accepted_as_it_is_keeps_every_value(scan):
    assert redrawn(scan).angles[0].columns() == scan.automatic.angles[0].columns()


def test_a_spur_put_at_the_true_place_gives_the_true_opening(scan, truth):
    x, y = truth.spurs_px["left"]
    right, wrong = (redrawn(scan, spurs={"left": [x + shift, y]}).angles[0] for shift in (0, 40))
    assert (right.spur_x_px, right.spur_confidence) == (x, None)
    assert right.aod750_mm == pytest.approx(truth.truth.angles[0].aod750_mm, abs=0.08)
    assert wrong.aod750_mm != right.aod750_mm
    hidden = redrawn(scan, spurs={"left": None})
    assert (hidden.status, hidden.angles[0].closed) == ("ungradable", None)
    assert all(getattr(hidden.angles[0], name) is None for name in ANGLE_MEASURES)
    with pytest.raises(UveaError, match="in the picture"):
        redrawn(scan, spurs={"left": [-5, y]})


def test_a_ruler_gives_what_a_stated_spacing_gives_and_a_wrong_one_nothing(analyse, scan, truth):
    unscaled = analyse(truth.pixels, modality="ubm")
    assert unscaled.automatic.angles[0].aod500_mm is None
    assert (
        redrawn(unscaled, spacing_mm=truth.spacing_mm).angles[0].columns()
        == scan.automatic.angles[0].columns()
    )
    assert redrawn(unscaled, spacing_mm=np.multiply(truth.spacing_mm, 6)).angles[0].aod500_mm is None


def test_a_refused_scale_stays_refused_when_a_spur_is_taken_away(analyse):
    options = {"view": "chamber", "style": "oct_averaged", "refraction": "corrected", "artefacts": False}
    true = simulate_scan("asoct", np.random.default_rng(1), **options)
    facts = {"modality": "asoct", "refraction": "corrected"}
    for factor in (1, 0.65):
        both = analyse(true.pixels, spacing_mm=tuple(np.multiply(true.spacing_mm, (factor, 1))), **facts)
        left = redrawn(both, spurs=both.marks["spurs"] | {"right": None}).angles[0]
        assert (left.aod500_mm is None) == ("chamber width" in left.reason) == (factor != 1)


def test_a_cup_dragged_anywhere_ends_inside_its_disc():
    rng = np.random.default_rng(0)
    for _ in range(20):
        drawn = np.array(ellipse(100 + rng.uniform(-25, 25, 2), *rng.uniform(10, 150, 2)))
        _, cup = checked_outlines(ellipse((100, 100), 80, 80), drawn, (200, 200))
        before, after = (np.hypot(*(points - 100).T) for points in (drawn, cup))
        assert np.array_equal(cup[before < 39.9], drawn[before < 39.9])
        assert after[before > 40] == pytest.approx(40, abs=0.05)


@pytest.mark.parametrize(
    ("disc", "cup", "message"),
    [
        ([[0, 0], [90, 70], [90, 0], [0, 40]], ellipse((70, 30), 9, 9), "crossing itself"),
        (ellipse((50, 50), 40, 40), ellipse((90, 90), 9, 9), "inside the disc"),
        (ellipse((150, 50), 40, 40), ellipse((150, 50), 9, 9), "in the picture"),
        (ellipse((50, 50), 4, 4), ellipse((50, 50), 2, 2), "at least 8"),
        (ellipse((50, 50), 40, 40), [], "3 to 400"),
    ],
)
def test_what_cannot_be_an_eye_is_refused(disc, cup, message):
    with pytest.raises(UveaError, match=message):
        checked_outlines(disc, cup, (100, 100))


def test_the_doubtful_rank_first():
    plain = {"status": "ok", "vcdr": 0.4, "risk": "low", "quality": "good", "vcdr_sd": 0.03}
    rows = [
        {"status": "ungradable"},
        plain | {"vcdr": 0.8},
        plain | {"vcdr_sd": 0.12},
        plain,
        {"status": "skipped"},
    ]
    assert (np.diff([doubt(row)[0] for row in rows]) < 0).all()
