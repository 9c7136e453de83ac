"""Patches of the pictures that translation learns from."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from uvea.images.window import Window
from uvea.simulation import photograph
from uvea.training.pair_set import View
from uvea.training.views import Pose, jitter
from uvea.translation.views import planes, tones

PATCH_PX = 160


def patch(view: View, rng: Generator, *, on_disc: bool, varied: bool) -> dict[str, Any]:
    """Between two cameras, blur, noise and colour are the very things to learn, so a patch is only mirrored.

    Where they do not matter, a `varied` one is also turned, zoomed and shot on another camera.
    """
    size_px, side_px = len(view.pixels), min(PATCH_PX, len(view.pixels))
    if on_disc:
        centre = np.array([view.disc.x_px, view.disc.y_px]) + rng.normal(0, 0.04 * side_px, 2)
    else:
        centre = rng.uniform(0.3 * side_px, size_px - 0.3 * side_px, 2)
    x, y = np.floor(np.clip(centre, 0.4 * side_px, size_px - 0.4 * side_px)) + 0.5
    window = Window(x, y, side_px)
    if varied:
        pose = Pose.random(rng, jitter(rng, window, 0, 0.15), side_px, turn_deg=25)
    else:
        pose = Pose.random(rng, window, side_px, turn_deg=0, stretch=0)
    pixels, (small, small_place) = pose.cut(view.pixels), view.thumbnail
    place, overlap, vessels = cv2.split(pose.cut(view.guides))
    if varied:
        pixels = _other_lens(pixels, rng)
        seed = rng.integers(2**32)
        pixels, small = (_other_colours(each, np.random.default_rng(seed)) for each in (pixels, small))
    sample = {"planes": planes(pixels, place), "tones": tones(small, small_place)}
    sample["overlap"] = (overlap == 255).astype(np.float32)[None]
    if view.partner is not None:
        sample["target"] = planes(pose.cut(view.partner), place)[:3]
        sample["vessels"] = vessels[None] / np.float32(255)
        disc = np.array([*pose.to_view(view.disc.x_px, view.disc.y_px) + 0.5, view.disc.side_px])
        sample["disc"] = 2 * disc / side_px - (1, 1, 0)  # in the patch's own -1 to 1
    return sample


def _other_lens(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    if rng.random() < 0.3:
        pixels = photograph.blur(pixels, rng, rng.uniform(0.4, 1.1))
    if rng.random() < 0.5:
        pixels = photograph.shade(pixels, rng, rng.uniform(0.03, 0.15))
    if rng.random() < 0.3:  # or flare would come out bright, like a leak
        light = photograph.flare(np.full((96, 96, 3), 4, np.uint8), rng, rng.uniform(0.1, 0.5))
        light = Pose.random(rng, jitter(rng, Window.around(light).scaled(0.6), 0.1, 0), len(pixels)).cut(
            light
        )
        pixels = cv2.add(pixels, light)
    return photograph.noise(pixels, rng, rng.uniform(0.5, 3)) if rng.random() < 0.3 else pixels


def _other_colours(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Pixel by pixel, so that a patch and its thumbnail change alike."""
    pixels = photograph.recolour(pixels, rng, rng.uniform(0, 1.2))
    return photograph.red_free(pixels, rng) if rng.random() < 0.15 else pixels
