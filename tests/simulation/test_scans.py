import numpy as np
import pytest

from uvea.angle.criteria import CLOSURE, MECHANISMS
from uvea.angle.measure import measure_anterior
from uvea.angle.result import ANGLE_MEASURES, CHAMBER_MEASURES, UBM_ONLY_MEASURES, Label
from uvea.errors import UveaError
from uvea.simulation.anatomy import Traits, sample_eye
from uvea.simulation.scans import simulate_scan
from uvea.simulation.styles import STYLES, style_names
from uvea.simulation.truth import true_biometry


@pytest.fixture(scope="module")
def population():
    rng = np.random.default_rng(0)
    traits = [Traits.random(rng) for _ in range(120)]
    eyes = [sample_eye(rng, each) for each in traits]
    truths = [true_biometry(eye, {"left": (0, 0), "right": (0, 0)}, ubm=True) for eye in eyes]
    return traits, eyes, truths


def test_tissues_never_cross(population):
    for eye in population[1]:
        for half in (eye.left, eye.right):
            iris = slice(half.iris.tip, half.wall.root + 1)
            body = slice(half.ciliary.tip, half.wall.root)
            for front, back in (
                (half.wall.outer, half.wall.inner),
                (half.wall.roof[iris], half.iris.front[iris]),
                (half.iris.front, half.iris.back),
                (half.iris.back[iris], eye.lens.front[iris]),
                (half.iris.back[body], half.ciliary.front[body]),
                (half.ciliary.back[body], eye.lens.front[body]),
            ):
                assert (back - front).min() > -1e-6


def test_eyes_show_the_traits_asked_for(population):
    traits, _, truths = population
    for name, criterion in {"closed": CLOSURE, **MECHANISMS}.items():
        shown = [criterion.met(truth.angles[0]) for truth in truths]
        assert np.mean(np.equal(shown, [getattr(each, name) for each in traits])) > 0.9, name
    mechanisms = {angle.mechanism for truth in truths for angle in truth.angles}
    assert mechanisms == {None, "pure_pb", "pure_non_pb", "multiple", "other"}
    assert any(truth.angles[0].plateau for truth in truths)
    assert any(truth.angles[0].lens_driven for truth in truths)


@pytest.mark.parametrize(
    ("name", "open_mean", "closed_mean", "sd"),
    [
        ("acd_mm", 2.75, 2.05, 0.35),
        ("acw_mm", 11.8, 11.6, 0.4),
        ("aca_mm2", 21, 15.5, 3),
        ("lens_vault_mm", 0.32, 0.9, 0.27),
    ],
)
def test_chambers_are_like_those_of_older_adults(population, name, open_mean, closed_mean, sd):
    for closed, mean in ((False, open_mean), (True, closed_mean)):
        values = [getattr(truth, name) for truth in population[2] if truth.angles[0].closed == closed]
        assert np.nanmean(np.array(values, float)) == pytest.approx(mean, abs=0.7 * sd)


@pytest.mark.parametrize(
    ("modality", "refraction"), [("asoct", "corrected"), ("asoct", "raw"), ("ubm", None)]
)
def test_masks_measure_as_the_curves_do(modality, refraction):
    """Two independent routes to each number, so this checks the simulator and the geometry at once."""
    rng = np.random.default_rng(1)
    errors = {}
    for view in ("chamber", "left", "right") * 4:
        size_px = 1000 if view == "chamber" else 600
        scan = simulate_scan(
            modality, rng, view=view, refraction=refraction, size_px=size_px, artefacts=False
        )
        result = measure_anterior(
            scan.mask,
            scan.spurs_px,
            modality=modality,
            spacing_mm=scan.spacing_mm,
            refraction=refraction,
            visible=scan.visible,
        )
        pairs = [(scan.truth, result, CHAMBER_MEASURES)]
        pairs += [(*pair, ANGLE_MEASURES) for pair in zip(scan.truth.angles, result.angles, strict=True)]
        for true, measured, names in pairs:
            for name in names:
                if None not in (values := (getattr(true, name), getattr(measured, name))):
                    errors.setdefault(name, []).append(abs(values[0] - values[1]))
    unseen = set() if modality == "ubm" else set(UBM_ONLY_MEASURES)
    assert errors.keys() == {*CHAMBER_MEASURES, *ANGLE_MEASURES} - unseen
    for name, values in errors.items():
        most = {"mm": 0.03, "mm2": 0.02, "deg": 2, "ratio": 0.03}[name.split("_")[-1]]
        # TIA's apex is the tip of a slit, which no pixel grid can place.
        assert np.percentile(values, 75) < (5 if name.startswith("tia") else most), name


@pytest.mark.parametrize("style", STYLES)
def test_pictures_line_up_with_their_masks(style):
    scan = simulate_scan(
        STYLES[style].modality,
        np.random.default_rng(2),
        style=style,
        size_px=320,
        view="chamber",
        artefacts=False,
    )
    grey, iris = scan.pixels[..., 1].astype(float), scan.mask == Label.IRIS
    front = iris & ~np.roll(iris, 1, axis=0)
    steps = [
        np.mean((grey - np.roll(grey, 1, axis=0))[np.roll(front, shift, axis=0)]) for shift in range(-4, 5)
    ]
    assert abs(np.argmax(steps) - 4) <= 1
    assert (Label.CILIARY_BODY in scan.mask) == (scan.modality == "ubm")


def test_one_seed_gives_one_eye_in_every_style():
    scans = [
        simulate_scan("asoct", np.random.default_rng(3), style=name, size_px=64)
        for name in style_names("asoct")
    ]
    assert all(np.array_equal(scan.eye.left.iris.front, scans[0].eye.left.iris.front) for scan in scans)
    assert len({scan.pixels.tobytes() for scan in scans}) == len(scans)


def test_every_draw_is_well_formed():
    rng = np.random.default_rng(4)
    seen = set()
    for index in range(120):
        size_px = tuple(rng.integers(64, 140, 2).tolist())
        with np.errstate(invalid="raise", divide="raise", over="raise"):
            scan = simulate_scan(("asoct", "ubm")[index % 2], rng, size_px=size_px)
        assert (scan.pixels.dtype, scan.pixels.shape, scan.mask.shape) == (
            np.uint8,
            (*size_px[::-1], 3),
            size_px[::-1],
        )
        assert not scan.mask[~scan.visible].any()
        for x, y in scan.spurs_px.values():
            assert scan.visible[round(y), round(x)]
            assert (
                Label.WALL
                in scan.mask[max(round(y) - 2, 0) : round(y) + 3, max(round(x) - 2, 0) : round(x) + 3]
            )
        seen |= {scan.view, scan.style, scan.refraction}
    assert seen == {"chamber", "left", "right", "patch", "raw", "corrected", None, *STYLES}


@pytest.mark.parametrize(
    ("modality", "options", "words"),
    [
        ("fundus", {}, "asoct or ubm"),
        ("ubm", {"style": "oct_blue"}, "ubm_soft"),
        ("ubm", {"refraction": "raw"}, "AS-OCT alone"),
        ("asoct", {"size_px": 50_000}, "4096"),
        ("asoct", {"view": "top"}, "chamber"),
    ],
)
def test_a_wrong_option_names_the_choices(modality, options, words):
    with pytest.raises(UveaError, match=words):
        simulate_scan(modality, np.random.default_rng(0), **options)
