"""Augmented views of discs, for the two networks of the `disc` task."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from uvea.images.window import Window, halve
from uvea.simulation import photograph
from uvea.simulation.photograph import log_uniform
from uvea.training.disc_set import CLOSE_DD, FIELD_PX, DiscSet
from uvea.training.views import Pose, aperture, frame, jitter, reframe_disc

VIEW_DD = 1.75
LOCATE_PX, _CELL_PX = 160, 8
_DOUBT = 0.03  # the share of diagnoses taken to be wrong


def softened(glaucoma: float) -> float:
    return _DOUBT + (1 - 2 * _DOUBT) * glaucoma


def close_sample(discs: DiscSet, row: Any, rng: Generator, size_px: int) -> dict[str, Any]:
    """A view for the outlining network. Now and then it shows no disc, or one that cannot be read."""
    disc_px = size_px / VIEW_DD
    loose = rng.random() < 0.35  # as the first pass sees it, before the view is centred
    window = jitter(rng, discs.close_window(VIEW_DD), *((0.06, 0.18) if loose else (0.02, 0.07)))
    pose = Pose.random(rng, window, size_px, stretch=0.05)
    close, mask = discs.closes[row.place], discs.masks[row.place]
    if warped := row.has_cup and rng.random() < 0.2:
        warp = _cup_warp(len(close), int(rng.integers(-2, 5)))
        close, mask = (cv2.remap(x, *warp, cv2.INTER_LINEAR) for x in (close, mask))
    view, mask = pose.cut(close), halve(pose.cut(mask))
    # How far to trust the disc and the cup of this mask.
    known = [1.0, float(row.has_cup)] if row.found is None else [0.7, 0.35]
    readable, chance = 1.0, rng.random()
    if chance < 0.07 and row.field_disc.side_px < FIELD_PX / 4:
        view, known, readable = _elsewhere(discs, row, rng, size_px), [0.0, 0.0], 0.0
    sharp = row.found is None or row.found.window.side_px > disc_px
    if sharp and 0.07 < chance < 0.22:  # some of these can be read and some cannot, so neither is taught
        view, readable = photograph.cataract(view, rng, disc_px), np.nan
    else:
        view = photograph.clip_red(view, rng) if rng.random() < 0.15 else view
        view = photograph.other_camera(view, rng, disc_px)
    if chance > 0.95:
        view, known, readable = _ruin(view, rng, disc_px), [0.2, 0.0], 0.0
    return {
        "close": reframe_disc(view, rng, VIEW_DD),
        "mask": mask.transpose(2, 0, 1),
        "known": np.array(known),
        "readable": readable,
        "glaucoma": np.nan if readable == 0 or warped else softened(row.glaucoma),
    }


def _elsewhere(discs: DiscSet, row: Any, rng: Generator, size_px: int) -> np.ndarray:
    """The brightest of a few places that are not the disc, often with dust that looks like one."""
    disc, field = row.field_disc, discs.fields[row.place]
    places = rng.uniform(0.1, 0.9, (24, 2)) * FIELD_PX
    places = places[np.hypot(*(places - (disc.x_px, disc.y_px)).T) > disc.side_px][: rng.integers(1, 12)]
    x, y = max(places, key=lambda place: field[int(place[1]), int(place[0]), 1])
    view = Pose.random(rng, Window(x, y, disc.side_px * log_uniform(rng, 1.2, 3)), size_px).cut(field)
    return photograph.dust(view, rng, size_px * rng.uniform(0.15, 0.4)) if rng.random() < 0.4 else view


def field_sample(discs: DiscSet, row: Any, rng: Generator) -> dict[str, Any]:
    """A view for the locating network, with the disc's (x, y, diameter) in cells of its maps."""
    disc, chance = row.field_disc, rng.random()
    picture = discs.fields[row.place]
    window = jitter(rng, Window.around(picture), 0.015, 0.05)
    if chance < 0.2:  # a crop
        picture, disc = discs.closes[row.place], discs.close_window(1)
        window = disc.scaled(rng.uniform(1.1, CLOSE_DD))
        window = jitter(rng, window, 0.2 * (1 - disc.side_px / window.side_px), 0)
    elif chance < 0.4 and disc.side_px < FIELD_PX / 4:  # a narrower field
        window = jitter(rng, disc.scaled(rng.uniform(2.5, 6)), 0.13, 0)
    elif chance < 0.5:  # a wider one
        window = window.scaled(rng.uniform(1, 1.6))
    # Cut at twice the size and halve, as a direct cut would alias.
    pose = Pose.random(rng, window, 2 * LOCATE_PX)
    view = halve(pose.cut(picture))
    centre = (pose.to_view(disc.x_px, disc.y_px) + 0.5) / (2 * _CELL_PX) - 0.5
    size = disc.side_px / window.side_px * LOCATE_PX / _CELL_PX
    if 0.2 <= chance < 0.32:
        view = aperture(view, LOCATE_PX / 2, LOCATE_PX / 2, LOCATE_PX / 2)
    if rng.random() < 0.25:
        view = photograph.dust(view, rng, rng.uniform(4, 16))
    if rng.random() < 0.15:
        view = photograph.flare(view, rng, rng.uniform(0.3, 1))
    if rng.random() < 0.12:
        view = photograph.shadow(view, rng, rng.uniform(0.1, 0.4))
    view = photograph.other_camera(view, rng, 2 * size * _CELL_PX)
    if rng.random() < 0.15:
        view = frame(view, rng, rng.uniform(0.85, 1))
    right = np.nan if pd.isna(row.eye) else float((row.eye == "R") != pose.mirrored)
    return {"field": view, "disc": np.array([*centre, size]), "right": right}


@cache
def _cup_warp(size_px: int, notch: int) -> tuple[np.ndarray, np.ndarray]:
    """A map that swells the middle of a centred disc, or shrinks it: large cups are rare in real sets."""
    axis = np.arange(size_px, dtype=np.float32) - (size_px - 1) / 2
    x, y = np.meshgrid(axis, axis)
    radius = np.minimum(np.hypot(x, y) / (0.5 * size_px / CLOSE_DD), 1)
    pull = 1 - 0.09 * (notch + 0.5) * (1 - radius**2)
    return (x * pull - axis[0]).astype(np.float32), (y * pull - axis[0]).astype(np.float32)


def _ruin(view: np.ndarray, rng: Generator, disc_px: float) -> np.ndarray:
    """Spoil a disc until its cup cannot be read."""
    chance = rng.random()
    if chance < 0.55:
        small = cv2.resize(view, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        view = cv2.resize(
            photograph.blur(small, rng, disc_px * rng.uniform(0.06, 0.15) / 4), view.shape[1::-1]
        )
        view = photograph.haze(view, rng, rng.uniform(0, 0.8))
    elif chance < 0.7:
        view = photograph.haze(view, rng, rng.uniform(0.94, 0.99))
    elif chance < 0.85:
        view = photograph.expose(view, rng.uniform(3, 9) / (view.max() + 1.0))
    else:
        middle = view[len(view) * 3 // 8 : len(view) * 5 // 8, len(view) * 3 // 8 : len(view) * 5 // 8]
        view = photograph.expose(view, rng.uniform(300, 450) / (np.percentile(middle, 10, axis=(0, 1)) + 1))
    return photograph.noise(view, rng, log_uniform(rng, 0.3, 3))
