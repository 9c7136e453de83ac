"""Pictures that turn up in folders of eye images and must not be measured."""

from functools import cache

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from uvea.simulation.photograph import log_uniform, smooth_field

# Those that come inside the scikit-image package, so that nothing is downloaded.
_SAMPLES = (
    *(
        "astronaut",
        "brick",
        "camera",
        "cat",
        "cell",
        "checkerboard",
        "clock",
        "coffee",
        "coins",
        "colorwheel",
    ),
    *(
        "grass",
        "gravel",
        "hubble_deep_field",
        "immunohistochemistry",
        "logo",
        "moon",
        "page",
        "rocket",
        "text",
    ),
)


@cache
def _sample(name: str) -> np.ndarray:
    pixels = getattr(skimage.data, name)()
    return (
        cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        if pixels.ndim == 2
        else np.ascontiguousarray(pixels[..., :3])
    )


def _grey(levels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(np.clip(levels * 255, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def _colour(rng: Generator) -> list[int]:
    if rng.random() < 0.35:  # warm, like a retina
        return [int(level) for level in rng.uniform([150, 40, 0], [255, 160, 80])]
    return [int(level) for level in rng.integers(0, 256, 3)]


def snapshot(rng: Generator, size_px: int) -> np.ndarray:
    """Part of an everyday photograph, sometimes tinted."""
    pixels = _sample(str(rng.choice(_SAMPLES)))
    height, width = np.maximum(
        np.array(pixels.shape[:2]) * np.minimum(rng.uniform(0.25, 1.3, 2), 1), 8
    ).astype(int)
    top, left = rng.integers(len(pixels) - height + 1), rng.integers(pixels.shape[1] - width + 1)
    step = max(min(height, width) // (2 * size_px), 1)
    part = pixels[top : top + height : step, left : left + width : step]
    part = cv2.resize(part, (size_px, round(size_px * rng.uniform(0.6, 1))), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        return cv2.transform(part, np.diag(np.array(_colour(rng)) / 160)[:, rng.permutation(3)])
    return part


def drawing(rng: Generator, size_px: int) -> np.ndarray:
    """Shapes, lines and text, as on a chart, a form or a screenshot."""
    background = [(255,) * 3, (0,) * 3, _colour(rng)][rng.integers(3)]
    pixels = np.full((2 * size_px, 2 * size_px, 3), background, np.uint8)
    for kind in rng.choice(4, rng.integers(2, 40), p=rng.dirichlet(np.full(4, 0.6))):
        points, colour = rng.integers(0, 2 * size_px, (5, 2), np.int32), _colour(rng)
        start, end, thickness = points[0].tolist(), points[1].tolist(), int(rng.choice([-1, 1, 2, 4]))
        if kind == 0:
            cv2.rectangle(pixels, start, end, colour, thickness)
        elif kind == 1:
            cv2.circle(pixels, start, int(log_uniform(rng, 3, size_px * 0.7)), colour, thickness)
        elif kind == 2:
            cv2.polylines(pixels, [points], False, colour, abs(thickness))
        else:
            words = "".join(map(chr, rng.integers(48, 123, 30)))
            cv2.putText(
                pixels,
                words,
                (start[0] // 3, start[1]),
                cv2.FONT_HERSHEY_SIMPLEX,
                rng.uniform(0.2, 0.8),
                colour,
            )
    return cv2.resize(pixels, (size_px, size_px), interpolation=cv2.INTER_AREA)


def texture(rng: Generator, size_px: int) -> np.ndarray:
    """Anything from a flat colour through clouds to white noise."""
    cells = round(log_uniform(rng, 2, size_px))
    planes = cv2.merge([smooth_field(rng, (size_px, size_px), cells) for _ in range(3)])
    mixing = rng.normal(0, 1, (3, 3) if rng.random() < 0.6 else (1, 3)) * rng.choice(
        [0, 4, 20, 50], p=[0.1, 0.15, 0.4, 0.35]
    )
    colour = _colour(rng) if rng.random() < 0.75 else [rng.integers(20, 256)] * 3
    return np.clip(cv2.transform(planes, np.c_[np.broadcast_to(mixing, (3, 3)), colour]), 0, 255).astype(
        np.uint8
    )


def body_scan(rng: Generator, size_px: int) -> np.ndarray:
    """Speckled organs in an ultrasound's sector or rectangle."""
    shape = (size_px, size_px)
    y, x = np.indices(shape, np.float32) / size_px
    organs = smooth_field(rng, shape, int(rng.integers(4, 10))) + 0.4 * smooth_field(rng, shape, 20)
    levels = (0.3 + 0.25 * np.tanh(organs * rng.uniform(0.5, 2))) * (
        1 + 0.25 * smooth_field(rng, shape, size_px // 2)
    )
    depth = y + rng.uniform(0, 0.3)
    sector = (np.abs(np.arctan2(x - 0.5, depth)) < rng.uniform(0.4, 0.8)) & (
        np.hypot(x - 0.5, depth) < rng.uniform(0.9, 1.1)
    )
    return _grey(levels * (sector if rng.random() < 0.75 else np.exp(-2 * y)))


def other_picture(rng: Generator, size_px: int) -> np.ndarray:
    makers = (snapshot, drawing, texture, body_scan)
    return makers[rng.choice(len(makers), p=[0.55, 0.18, 0.17, 0.1])](rng, size_px)


def retinal_oct(rng: Generator, size_px: int) -> np.ndarray:
    """A B-scan through the macula or the disc: thin layers across the whole width."""
    shape = (round(size_px * rng.uniform(0.33, 1)), size_px)
    x, y = np.linspace(-1, 1, size_px), np.linspace(0, 1, shape[0])[:, None]
    waves = smooth_field(rng, (size_px, 3), int(rng.integers(3, 12))).T
    floor = (
        rng.uniform(0.4, 0.75)
        + rng.normal(0, 0.07) * x
        + rng.normal(-0.04, 0.08) * x**2
        + rng.uniform(0, 0.02) * waves[0]
    )
    pit = np.exp(-(((x - rng.normal(0, 0.15)) / rng.uniform(0.08, 0.25)) ** 2))
    thickness = rng.uniform(0.1, 0.3) * (1 + 0.06 * waves[1] - rng.uniform(-0.6, 0.75) * pit - 0.15 * x**2)
    if rng.random() < 0.2:
        floor = floor + rng.uniform(0.1, 0.35) * pit
    height = (floor - y) / np.maximum(thickness, 0.02)  # 0 at the pigment layer, 1 at the vitreous
    layers = [-1.4, -0.6, -0.08, 0, 0.08, 0.13, 0.18, 0.24, 0.42, 0.5, 0.58, 0.68, 0.82, 0.93, 1, 1.04]
    bright = np.array([0, 0.25, 0.5, 0.95, 0.5, 0.9, 0.4, 0.18, 0.2, 0.5, 0.25, 0.52, 0.4, 0.8, 0.8, 0])
    levels = np.interp(height, layers, bright * rng.uniform(0.75, 1.2, len(layers))) + rng.uniform(0.02, 0.2)
    levels *= 1 + rng.uniform(0.03, 0.25) * rng.standard_normal(shape)
    pixels = _grey(1 - levels if rng.random() < 0.1 else levels)
    if rng.random() < 0.12:
        return cv2.cvtColor(cv2.applyColorMap(pixels, cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)
    return pixels
