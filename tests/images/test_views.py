import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import center_of_mass

from uvea.images.margins import find_content
from uvea.images.window import Window


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(180, 220), st.floats(130, 170), st.floats(150, 700))
def test_a_view_maps_back_to_the_picture(x, y, side_px):
    rows, columns = np.indices((301, 403))
    spot = np.exp(-((columns - 200.3) ** 2 + (rows - 150.7) ** 2) / 200).astype(np.float32)
    window = Window(x, y, side_px)
    seen = np.array(center_of_mass(window.cut(spot, 64))[::-1])
    assert window.to_picture(seen, 64) == pytest.approx((200.3, 150.7), abs=0.05 * side_px / 64)
    assert window.to_view(window.to_picture(seen, 64), 64) == pytest.approx(seen)


def test_fine_stripes_reduce_to_grey():
    stripes = np.tile(np.array([0, 255], np.uint8), (500, 250))
    assert np.abs(Window(250, 250, 333).cut(stripes, 64) - 127.5).max() < 2


def test_a_view_beyond_the_picture_is_black():
    assert not Window(-500, 40, 50).cut(np.full((80, 80, 3), 200, np.uint8), 16).any()


@pytest.mark.parametrize("margin", [(0, 0, 0), (128, 128, 128), (255, 255, 255), (0, 0, 128)])
@pytest.mark.parametrize("retina", [(200, 90, 40), (22, 10, 4)])
def test_the_field_is_found_in_any_margin(margin, retina):
    field = cv2.circle(np.zeros((700, 800, 3), np.uint8), (400, 350), 300, retina, -1)
    cv2.putText(field, "DOE", (5, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    content = find_content(cv2.copyMakeBorder(field, 60, 200, 150, 40, cv2.BORDER_CONSTANT, value=margin))
    assert content.origin_px == pytest.approx((250, 110), abs=5)
    assert content.pixels.shape[:2] == pytest.approx((601, 601), abs=8)
    assert not content.view(64)[0, 0].any()


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 120, 130)])
def test_a_banner_with_a_name_is_cut_off(turns, colour):
    picture = cv2.circle(np.zeros((660, 700, 3), np.uint8), (350, 360), 300, (200, 90, 40), -1)
    picture[:50] = colour
    cv2.putText(picture, "DOE JANE 1950-01-01", (20, 35), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    content = find_content(np.ascontiguousarray(np.rot90(picture, turns)))
    assert content.pixels.shape[:2] == pytest.approx((600, 600), abs=6)
    assert content.pixels[..., 1].max() == 90


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (200, 90, 40)])
def test_a_picture_without_margins_is_kept_whole(colour):
    content = find_content(np.full((120, 90, 3), colour, np.uint8))
    assert (content.origin_px, content.pixels.shape) == ((0, 0), (120, 90, 3))
