import cv2
import numpy as np
import pytest

from uvea.angle.result import Label
from uvea.angle.segment import Canvas, Reading, Segmentation
from uvea.angle.views import SPUR_MAP, Picture, View


def random_box(rng):
    low_px = rng.uniform(-40, 250, 2)
    return View.box(low_px, rng.uniform(450, 1000, 2), rng.choice(["left", "right"]))


def cell_positions_px(view, cells):
    (left, top), (right, bottom) = view.to_picture(np.array([(-1, -1), (1, 1)]))
    middles = (np.arange(cells) + 0.5) / cells
    return np.meshgrid(left + middles * (right - left), top + middles * (bottom - top))


@pytest.mark.parametrize("seed", range(5))
def test_a_spot_is_cut_where_the_view_says_it_is(seed):
    rng = np.random.default_rng(seed)
    spot_px, view = rng.uniform(330, 370, 2), random_box(rng)
    y, x = np.indices((901, 1203))
    grey = (250 * np.exp(-((x - spot_px[0]) ** 2 + (y - spot_px[1]) ** 2) / 400)).astype(np.uint8)
    moments = cv2.moments(view.cut(Picture(grey), 96))
    uv = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) / 48 - 1
    assert view.to_picture(uv) == pytest.approx(spot_px, abs=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_a_spur_is_read_between_cells_and_a_rival_lowers_its_confidence(seed):
    rng = np.random.default_rng(seed)
    spur_px, view = rng.uniform(330, 370, 2), random_box(rng)
    x, y = cell_positions_px(view, 96)
    maps = np.zeros((SPUR_MAP + 1, 96, 96))
    peak, rival = (np.exp(-((x - spur_px[0] - dx) ** 2 + (y - spur_px[1]) ** 2) / 72) for dx in (0, 60))
    maps[SPUR_MAP] = np.log(3 * peak + rival + 1e-30)
    spur = Reading(view, maps, 0.8, np.ones(2)).spur(np.full(2, 0.008))
    assert spur.xy_px == pytest.approx(spur_px, abs=0.3)
    assert spur.confidence == pytest.approx(0.8 * 0.75, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_slit_thinner_than_a_cell_is_drawn_in_its_place(seed):
    rng = np.random.default_rng(seed)
    view, size_px = random_box(rng), np.array([1203, 901])
    x, y = cell_positions_px(view, 48)
    below = y - (280.3 + 0.2 * x)
    maps = np.full((SPUR_MAP + 1, 48, 48), -5000, np.float32)
    maps[0], maps[Label.WALL], maps[Label.IRIS] = 0, -10 * below, 10 * (below - 3)
    canvas = Canvas(size_px)
    canvas.paint(view, maps, feather=False)
    mask = Segmentation(canvas, {}, np.ones(2)).draw(size_px)[0]
    assert mask[348:356, 350].tolist() == [1, 1, 1, 0, 0, 0, 2, 2]
