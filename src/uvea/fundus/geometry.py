"""Disc and cup geometry: pure functions of outlines, which are (n, 2) arrays of (x, y)."""

from dataclasses import dataclass

import cv2
import numpy as np

from uvea.images.image import Eye

RIM, CUP = 128, 255  # values in a mask
_RAYS = 96
_TURNS = np.arange(_RAYS) * (2 * np.pi / _RAYS)
_DIRECTIONS = np.c_[np.cos(_TURNS), np.sin(_TURNS)]
_HARMONICS = 10  # enough for a notch, too few for a pixel's corner


def trace(values: np.ndarray, level: float = 0.0) -> np.ndarray | None:
    """The sub-pixel outline of the largest region above `level`; None if there is none."""
    values = np.ascontiguousarray(values, np.float32)
    count, _, stats, centres = cv2.connectedComponentsWithStats((values > level).astype(np.uint8))
    if count < 2:
        return None
    largest = 1 + int(np.argmax(stats[1:, cv2.CC_STAT_AREA]))
    centre = centres[largest]
    radii = np.linspace(0, stats[largest, 2:4].max() + 1, 96)
    rays = (centre + radii[None, :, None] * _DIRECTIONS[:, None]).astype(np.float32)
    above = cv2.remap(values - level, rays[..., 0], rays[..., 1], cv2.INTER_LINEAR, borderValue=-1)
    above[:, 0], above[:, -1] = np.maximum(above[:, 0], 1e-6), -1
    outside = np.argmax(above <= 0, axis=1)
    before, after = above[np.arange(_RAYS), outside - 1], above[np.arange(_RAYS), outside]
    radius = (outside - 1 + before / (before - after)) * radii[1]
    smooth = np.fft.irfft(np.fft.rfft(radius)[: _HARMONICS + 1], _RAYS)
    return np.asarray(centre + smooth[:, None] * _DIRECTIONS)


def extent(outline: np.ndarray) -> np.ndarray:
    """(width, height)."""
    return np.ptp(outline, axis=0)


def middle(outline: np.ndarray) -> np.ndarray:
    return np.asarray((outline.min(axis=0) + outline.max(axis=0)) / 2)


def area(outline: np.ndarray) -> float:
    return cv2.contourArea(outline.astype(np.float32))


def vertical_ratio(disc: np.ndarray, cup: np.ndarray) -> float:
    return min(float(extent(cup)[1] / extent(disc)[1]), 1.0)


def _reach(outline: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """How far each ray from `centre` goes before it last crosses the outline."""
    start = outline - centre
    edge = np.roll(start, -1, axis=0) - start
    dx, dy = _DIRECTIONS[:, :1], _DIRECTIONS[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        slant = dx * edge[:, 1] - dy * edge[:, 0]
        along_ray = (start[:, 0] * edge[:, 1] - start[:, 1] * edge[:, 0]) / slant
        along_edge = (start[:, 0] * dy - start[:, 1] * dx) / slant
    return np.asarray(np.where(np.abs(along_edge - 0.5) <= 0.5 + 1e-9, along_ray, 0).max(axis=1))


@dataclass(frozen=True)
class NerveHead:
    """Ratios of cup to disc, and rim widths in disc diameters (dd)."""

    vcdr: float
    hcdr: float
    area_cdr: float
    rim_inferior_dd: float
    rim_superior_dd: float
    rim_nasal_dd: float | None
    rim_temporal_dd: float | None
    rim_min_dd: float
    isnt: bool | None


def measure_nerve_head(disc: np.ndarray, cup: np.ndarray, eye: Eye | None = None) -> NerveHead:
    """Rim widths are means over 90-degree sectors, along rays from the middle of the cup."""
    centre = middle(cup)
    diameter = 2 * np.sqrt(area(disc) / np.pi)
    rim = np.maximum(_reach(disc, centre) - _reach(cup, centre), 0) / diameter
    right, below, left, above = (
        float(rim[np.cos(_TURNS - turn) > np.cos(np.pi / 4) - 1e-9].mean())
        for turn in np.arange(4) * np.pi / 2
    )
    nasal = temporal = isnt = None
    if eye is not None:
        nasal, temporal = (right, left) if eye == "R" else (left, right)
        isnt = below >= above >= nasal >= temporal
    return NerveHead(
        vcdr=vertical_ratio(disc, cup),
        hcdr=min(float(extent(cup)[0] / extent(disc)[0]), 1.0),
        area_cdr=min(area(cup) / area(disc), 1.0),
        rim_inferior_dd=below,
        rim_superior_dd=above,
        rim_nasal_dd=nasal,
        rim_temporal_dd=temporal,
        rim_min_dd=float(rim.min()),
        isnt=isnt,
    )


def split_mask(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the disc and the cup are."""
    return mask > RIM // 2, mask > (RIM + CUP) // 2


def draw_mask(disc: np.ndarray, cup: np.ndarray | None, size_px: tuple[int, int]) -> np.ndarray:
    """A mask of (width, height) in which each pixel takes the value at its centre."""
    mask = np.zeros(size_px[::-1], np.uint8)
    for outline, value in ((disc, RIM), (cup, CUP)):
        if outline is None:
            continue
        # cv2.fillPoly also fills every pixel that an edge touches, which inflates small cups.
        x, y = outline.T
        next_x, next_y = np.roll(x, -1), np.roll(y, -1)
        rows = np.arange(max(int(np.ceil(y.min())), 0), min(int(y.max()) + 1, size_px[1]))
        row, edge = np.nonzero((y <= rows[:, None]) != (next_y <= rows[:, None]))
        crossing = x[edge] + (rows[row] - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
        order = np.lexsort((crossing, row))
        spans = np.clip(np.ceil(crossing[order]), 0, size_px[0]).astype(int).reshape(-1, 2)
        for line, (start, stop) in zip(rows[row[order][::2]].tolist(), spans.tolist(), strict=True):
            mask[line, start:stop] = value
    return mask
