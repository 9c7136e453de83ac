import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from uvea.fundus.geometry import draw_mask, extent, measure_nerve_head, middle, split_mask, trace

seeded = settings(derandomize=True, max_examples=25, deadline=None)


def ellipse(x, y, half_width, half_height):
    turns = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return np.c_[x + half_width * np.cos(turns), y + half_height * np.sin(turns)]


def test_ratios_of_concentric_ellipses():
    head = measure_nerve_head(ellipse(50, 60, 40, 50), ellipse(50, 60, 10, 30))
    assert (head.vcdr, head.hcdr, head.area_cdr) == pytest.approx((0.6, 0.25, 0.15), abs=1e-3)


@pytest.mark.parametrize(("eye", "nasal_is_wider"), [("R", True), ("L", False)])
def test_the_nose_is_to_the_right_of_a_right_disc(eye, nasal_is_wider):
    head = measure_nerve_head(ellipse(0, 0, 50, 50), ellipse(-10, 0, 20, 20), eye)
    assert (head.rim_nasal_dd > head.rim_temporal_dd) == nasal_is_wider
    assert head.rim_min_dd == pytest.approx((50 - 10 - 20) / 100, abs=1e-3)


def test_rim_of_concentric_circles_is_the_same_all_round():
    head = measure_nerve_head(ellipse(5, 5, 50, 50), ellipse(5, 5, 20, 20), "L")
    rims = [head.rim_inferior_dd, head.rim_superior_dd, head.rim_nasal_dd, head.rim_temporal_dd]
    assert rims == pytest.approx([0.3] * 4, abs=1e-3)


def test_isnt_holds_until_the_inferior_rim_thins():
    disc = ellipse(0, 0, 45, 55)
    assert measure_nerve_head(disc, ellipse(-3, -2, 22, 20), "R").isnt is True
    assert measure_nerve_head(disc, ellipse(-3, 12, 22, 35), "R").isnt is False


def test_without_the_side_nothing_is_nasal():
    head = measure_nerve_head(ellipse(0, 0, 50, 50), ellipse(5, 0, 20, 20))
    assert (head.rim_nasal_dd, head.rim_temporal_dd, head.isnt) == (None, None, None)


@seeded
@given(st.floats(28, 36), st.floats(28, 36), st.floats(12, 22), st.floats(12, 22))
def test_trace_finds_an_ellipse_to_a_tenth_of_a_pixel(x, y, half_width, half_height):
    rows, columns = np.indices((64, 64))
    outline = trace(1 - np.hypot((columns - x) / half_width, (rows - y) / half_height))
    assert middle(outline) == pytest.approx((x, y), abs=0.1)
    assert extent(outline) == pytest.approx((2 * half_width, 2 * half_height), abs=0.1)


def test_trace_ignores_a_speck_and_says_when_there_is_nothing():
    rows, columns = np.indices((64, 64))
    values = np.maximum(12 - np.hypot(columns - 40, rows - 30), 3 - np.hypot(columns - 8, rows - 8))
    assert middle(trace(values)) == pytest.approx((40, 30), abs=0.05)
    assert trace(values, level=20) is None


@seeded
@given(st.integers(0, 10**6))
def test_mask_holds_the_pixels_whose_centres_are_inside(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-10, 60, 2)  # often over the picture's edge
    disc, cup = ellipse(x, y, *rng.uniform(15, 25, 2)), ellipse(x, y, *rng.uniform(2, 14, 2))
    centres = np.indices((40, 50))[::-1].reshape(2, -1).T
    for drawn, outline in zip(split_mask(draw_mask(disc, cup, (50, 40))), (disc, cup), strict=True):
        assert np.array_equal(drawn.ravel(), points_in_poly(centres, outline))
