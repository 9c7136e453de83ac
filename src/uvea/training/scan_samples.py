"""Training samples for the anterior-segment network: a jittered view, and labels at points in it."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from uvea.angle.result import Label, Side
from uvea.angle.views import HIDDEN, INWARD, View, angle_view, centre_view, iris_view, whole_view
from uvea.training.scan_labels import UNLABELLED, LabelledScan

_OUTSIDE = UNLABELLED - 1
_ANYWHERE, _AT_EDGES, _AT_THE_ANGLE = 512, 1152, 384  # points in a sample
_LEVELS = np.arange(256) / 255


def scan_sample(scan: LabelledScan, rng: Generator, size_px: int) -> dict[str, Any]:
    side, view = _choose_view(scan, rng)
    if not scan.exact and rng.random() < 0.4:  # correcting refraction, or not, changes depth by a third
        view = View(view.centre_px, view.axes_px * (1, rng.lognormal(0.08, 0.17)))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    labels = cv2.warpAffine(
        scan.mask, view.matrix(size_px), (size_px,) * 2, flags=flags, borderValue=_OUTSIDE
    )
    pixels = view.cut(scan.picture, size_px)

    known = side in scan.spurs_px
    spur = view.to_view(scan.spurs_px[side]) if known else np.full(2, 9.0)
    if known and not scan.exact:
        _smudge(pixels, (spur + 1) * size_px / 2, rng)
    pixels = other_scanner(pixels, rng)
    if rng.random() < 0.15:
        _crop(pixels, labels, rng)
    pixels[labels == _OUTSIDE] = 0
    column, row = np.clip((spur + 1) * size_px / 2, 0, size_px - 1).astype(int)
    seen = np.abs(spur).max() < 0.99 and labels[row, column] not in (_OUTSIDE, HIDDEN)

    points = _choose_points(labels, (spur + 1) * size_px / 2 if seen else None, rng)
    extent_mm = np.full(2, np.nan) if scan.spacing_mm is None else view.extent(scan.spacing_mm)
    return {
        "view": pixels[..., None],
        "points": (np.stack([points % size_px, points // size_px], axis=1) + 0.5) * 2 / size_px - 1,
        "allowed": _allowed(scan)[labels.ravel()[points]],
        "spur": spur if seen else np.zeros(2),
        # People place a spur less exactly than the simulator knows it.
        "spur_spread": np.maximum(np.nan_to_num((0.07 if scan.exact else 0.13) / extent_mm, nan=0.06), 0.015),
        "seen": float(seen) if known or scan.exact else np.nan,
        "log_extent_mm": np.log(extent_mm),
    }


def _choose_view(scan: LabelledScan, rng: Generator) -> tuple[Side, View]:
    sides = list(scan.spurs_px if scan.spurs_px and rng.random() < 0.9 else INWARD)
    side = sides[rng.integers(len(sides))]
    spur_px, spacing_mm, chance = scan.spurs_px.get(side), scan.spacing_mm, rng.random()
    whole = whole_view(scan.picture.size_px)
    whole = whole if side == "left" else whole.mirrored()
    wall_px, iris_px = scan.points_px[Label.WALL], scan.points_px[Label.IRIS]
    turn_deg = 2.5 if scan.exact else 7
    if spur_px is None or spacing_mm is None:
        if len(iris_px) and chance < 0.4:
            part = View(iris_px[rng.integers(len(iris_px))], whole.axes_px * rng.uniform(0.25, 0.6))
            return side, jitter_view(part, rng, 0.3, 0.1, turn_deg)
    elif chance > 0.2:
        if len(scan.spurs_px) == 2 and chance < 0.4:
            middle_px = (scan.spurs_px["left"] + scan.spurs_px["right"]) / 2
            view = centre_view(middle_px, spacing_mm, wall_px)
            return side, jitter_view(view if side == "left" else view.mirrored(), rng, 0.06, 0.1, turn_deg)
        coarse = spacing_mm.mean() > 0.019  # its mask is too coarse to teach the finest view much
        if len(iris_px) and chance < (0.82 if coarse else 0.45):
            return side, jitter_view(iris_view(side, spur_px, spacing_mm, iris_px), rng, 0.07, 0.12, turn_deg)
        return side, jitter_view(angle_view(side, spur_px, spacing_mm), rng, 0.13, 0.16, turn_deg)
    return side, jitter_view(
        whole, rng, *((0.02, 0.03) if rng.random() < 0.5 else (0.12, 0.17)), turn_deg / 2
    )


def jitter_view(view: View, rng: Generator, shift: float, zoom: float, turn_deg: float) -> View:
    turn, shear = np.radians(rng.normal(0, turn_deg, 2))
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn + shear), np.cos(turn)]])
    scale = np.exp(rng.normal(0, zoom) + rng.normal(0, zoom / 2, 2))
    return View(view.to_picture(rng.normal(0, shift, 2)), rotation @ view.axes_px * scale)


def other_scanner(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """Another gain, grey scale, sharpness and noise."""
    size = grey.shape[::-1]
    if (chance := rng.random()) < 0.18:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.6), sigmaY=rng.uniform(0.4, 1.1))
    elif chance < 0.3:
        grey = cv2.addWeighted(grey, 1.8, cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.8, 3)), -0.8, 0)
    elif chance < 0.42:
        small = cv2.resize(
            grey, (np.array(size) / rng.uniform(1.5, 3)).astype(int).tolist(), interpolation=cv2.INTER_AREA
        )
        grey = cv2.resize(small, size)
    if rng.random() < 0.6:
        cells = rng.integers(2, 12, 2)
        gain = cv2.resize(np.exp(rng.normal(0, rng.uniform(0.03, 0.2), cells)).astype(np.float32), size)
        grey = cv2.multiply(grey, gain, dtype=cv2.CV_8U)
    if rng.random() < 0.25:
        grain = rng.standard_normal(
            (size[1] // rng.integers(1, 3), size[0] // rng.integers(1, 5)), np.float32
        )
        grey = cv2.add(grey, cv2.resize(grain, size) * np.float32(rng.uniform(2, 14)), dtype=cv2.CV_8U)
    black, pedestal = max(rng.normal(-0.03, 0.1), 0), max(rng.uniform(-0.9, 0.3), 0)
    curve = np.clip((_LEVELS - black) / (1 - black) * rng.lognormal(0.02, 0.15), 0, 1) ** rng.lognormal(
        0, 0.27
    )
    return cv2.LUT(grey, np.clip(255 * (pedestal + (1 - pedestal) * curve), 0, 255).astype(np.uint8))


def _smudge(pixels: np.ndarray, spur_px: np.ndarray, rng: Generator) -> None:
    """A mark painted out of a figure leaves a smooth spot on the spur. Decoys make that no clue."""
    for x, y in (spur_px + rng.normal(0, len(pixels) / 7, (rng.integers(5), 2))).astype(int):
        reach = int(rng.integers(2, 6))
        spot = pixels[max(y - reach, 0) : max(y + reach, 0), max(x - reach, 0) : max(x + reach, 0)]
        if spot.size:
            spot[:] = cv2.blur(spot, (5, 5))


def _crop(pixels: np.ndarray, labels: np.ndarray, rng: Generator) -> None:
    """End the picture early on one side, or the scan within it."""
    turns, depth = int(rng.integers(4)), int(rng.uniform(0.05, 0.48) * len(pixels))
    margin = rng.random() < 0.4
    np.rot90(pixels, turns)[:depth] = rng.choice((0, 0, 0, 30, 255))
    strip = np.rot90(labels, turns)[:depth]
    strip[strip != _OUTSIDE] = HIDDEN if margin else _OUTSIDE


def _choose_points(labels: np.ndarray, spur_px: np.ndarray | None, rng: Generator) -> np.ndarray:
    """Flat indices. Most lie near an edge, and many where the iris nears the meshwork."""
    tissue = np.where(labels < HIDDEN, labels, np.uint8(0))
    edges = np.flatnonzero(cv2.morphologyEx(tissue, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)))
    edges = edges if len(edges) else np.arange(labels.size)
    near = edges
    if spur_px is not None:
        reach = len(labels) / 6
        distance = np.hypot(edges % len(labels) - spur_px[0] - reach / 2, edges // len(labels) - spur_px[1])
        near = edges[distance <= max(reach, distance.min())]
    return np.concatenate(
        [
            rng.integers(labels.size, size=_ANYWHERE),
            rng.choice(edges, _AT_EDGES),
            rng.choice(near, _AT_THE_ANGLE),
        ]
    )


def _allowed(scan: LabelledScan) -> np.ndarray:
    """For each value in a mask, the classes that would be a right answer."""
    allowed = np.ones((256, HIDDEN + 1), bool)
    allowed[: HIDDEN + 1] = np.eye(HIDDEN + 1)
    allowed[Label.BACKGROUND, list(scan.unmarked)] = True
    return allowed
