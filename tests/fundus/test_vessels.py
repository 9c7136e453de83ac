import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uvea
from uvea.images import read_mask
from uvea.stats import dice


@pytest.fixture(scope="module")
def mapped(retina):
    return uvea.analyze(retina, vessels=True).vessel_map > 0


def drawn_eye(bright):
    """Waves of known width on a shaded field."""
    true = np.zeros((1400, 1400), np.uint8)
    x = np.arange(1400)
    for number in range(9):
        y = 200 + 125 * number + 40 * np.sin(x / (70 + 9 * number) + number)
        cv2.polylines(true, [np.c_[x, y].round().astype(np.int32)], False, 255, 7 + number)
    true = cv2.resize(true, (700, 700), interpolation=cv2.INTER_AREA) / 255
    light = np.linspace(0.7, 1.1, 700) * (1 + (0.8 if bright else -0.3) * cv2.GaussianBlur(true, (0, 0), 0.8))
    colour = (90, 90, 90) if bright else (190, 100, 50)
    pixels = light[..., None] * colour + np.random.default_rng(0).normal(0, 1, (700, 700, 1))
    field = cv2.circle(np.zeros((700, 700), np.uint8), (350, 350), 340, 1, -1)
    return (pixels * field[..., None]).astype(np.uint8), (true > 0.5) & (field > 0)


@pytest.mark.parametrize("bright", [False, True])
def test_drawn_vessels_are_mapped_dark_or_bright_though_there_is_no_disc(bright):
    pixels, true = drawn_eye(bright)
    result = uvea.analyze(pixels, modality="fundus", vessels=True)
    assert result.status == "ungradable"
    assert dice(true, result.vessel_map > 0) > 0.85


def test_the_map_is_the_same_in_a_red_free_picture_in_a_negative_and_within_a_margin(retina, mapped):
    green, lit = retina[..., 1], retina.max(axis=2) > 20
    for picture in (green, np.where(lit, 220 - green.clip(0, 200), 0).astype(np.uint8)):
        assert dice(mapped, uvea.analyze(picture, modality="fundus", vessels=True).vessel_map > 0) > 0.85
    padded = uvea.analyze(np.pad(retina, ((90, 11), (5, 200), (0, 0))), vessels=True).vessel_map
    assert dice(mapped, padded[90:-11, 5:-200] > 0) > 0.93


def test_the_command_writes_maps_at_the_size_of_a_large_jpeg_and_drops_them_unasked(
    retina, mapped, tmp_path, command
):
    Image.fromarray(retina).resize((2304, 2304), Image.BICUBIC).save(tmp_path / "eye.jpg", quality=95)
    for options in ((), ("--vessels",), ()):
        assert command("analyze", tmp_path / "eye.jpg", "-o", tmp_path / "out", *options)[0] == 0
        (name,) = pd.read_csv(tmp_path / "out/results.csv")["vessel_mask"]
        assert pd.notna(name) == bool(options)
        if options:
            mask = read_mask(tmp_path / "out" / name)
    assert set(np.unique(mask)) == {0, 255}
    assert dice(mapped, mask[1::3, 1::3] > 0) > 0.93


def test_a_camera_left_out_of_training_is_mapped_as_its_graders_did(data):
    rows = pd.read_csv(data / "les_av/index.csv")[:4]
    maps = [uvea.analyze(data / "les_av" / file, vessels=True).vessel_map > 0 for file in rows["file"]]
    true = [read_mask(data / "les_av" / file) > 0 for file in rows["vessels"]]
    assert np.mean(list(map(dice, true, maps))) > 0.78
