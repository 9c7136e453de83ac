"""What cameras and eyes do to a fundus photograph: optics, light, dirt and the sensor.

Each function takes and returns uint8 RGB. They are quick enough to run on every training image.
"""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_field(rng: Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    """Smooth noise of unit spread, with about `cells` bumps across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _each_channel(plane: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return cv2.merge([plane * np.float32(level) for level in colour])


def _multiply(pixels: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return cv2.multiply(pixels, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def _lit(pixels: np.ndarray) -> np.ndarray:
    return cv2.compare(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 3, cv2.CMP_GT)  # type: ignore[call-overload]


def _inside(pixels: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Keep the black outside the camera's aperture black."""
    return cv2.bitwise_and(pixels, pixels, mask=_lit(original))


def expose(pixels: np.ndarray, gain: float | np.ndarray, gamma: float | np.ndarray = 1.0) -> np.ndarray:
    """Gain and tone curve, for all channels or each, with the sensor's clipping."""
    curve = np.broadcast_to(_LEVELS**gamma * gain * 255, (256, 3))
    return cv2.LUT(pixels, np.clip(curve + 0.5, 0, 255).astype(np.uint8)[None])


def recolour(pixels: np.ndarray, rng: Generator, strength: float = 1.0) -> np.ndarray:
    """Another camera's filters, white balance, exposure and tone curve."""
    saturation = 1 + strength * rng.uniform(-0.55, 0.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    pixels = cv2.transform(pixels, mixing + rng.normal(0, 0.035 * strength, (3, 3)))
    gain = np.exp(strength * (rng.uniform(-0.65, 0.25) + rng.normal(0, [0.07, 0.1, 0.22])))
    gamma = np.exp(strength * (rng.normal(0, 0.22) + rng.normal(0, 0.08, 3)))
    return expose(pixels, gain, gamma)


def red_free(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    red = rng.uniform(0, 0.35)
    return cv2.transform(pixels, np.tile([red, 0.9 - red, 0.1], (3, 1)))


def shade(pixels: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Uneven illumination."""
    return _multiply(
        pixels, np.exp(strength * (smooth_field(rng, pixels.shape, int(rng.integers(2, 5))) - 0.3))
    )


def _blob(shape: tuple[int, ...], x: float, y: float, radius: float, edge: float) -> np.ndarray:
    """1 inside a circle and 0 outside, all in fractions of the picture."""
    axis = np.linspace(0, 1, 48, dtype=np.float32)
    distance = np.hypot(axis - x, axis[:, None] - y)
    return cv2.resize((0.5 + 0.5 * np.tanh((radius - distance) / edge)).astype(np.float32), shape[1::-1])


def _pupil_edge(shape: tuple[int, ...], rng: Generator, reach: float) -> np.ndarray:
    """A crescent that comes in from the rim of the field by `reach` of its width."""
    turn, radius = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 0.9)
    shift = radius - 0.5 + reach
    return 1 - _blob(
        shape, 0.5 + shift * np.cos(turn), 0.5 + shift * np.sin(turn), radius, rng.uniform(0.02, 0.12)
    )


def shadow(pixels: np.ndarray, rng: Generator, reach: float) -> np.ndarray:
    """A small pupil's shadow, on the middle or from one side."""
    if rng.random() < 0.35:
        x, y = rng.uniform(0.35, 0.65, 2)
        dark = _blob(pixels.shape, x, y, 0.6 * reach, rng.uniform(0.06, 0.15))
    else:
        dark = _pupil_edge(pixels.shape, rng, reach)
    return _multiply(pixels, 1 - np.float32(rng.uniform(0.75, 0.97)) * dark)


def flare(pixels: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Flash reflected by the iris at the rim, or by the lens as a blob."""
    if rng.random() < 0.6:
        light = _pupil_edge(pixels.shape, rng, rng.uniform(0.03, 0.3) * min(strength + 0.3, 1))
    else:
        x, y = rng.uniform(0.15, 0.85, 2)
        light = _blob(pixels.shape, x, y, rng.uniform(0.03, 0.16), rng.uniform(0.01, 0.08))
    colour = 255 * strength * rng.uniform([0.7, 0.7, 0.3], 1)
    return _inside(cv2.add(pixels, _each_channel(light, colour), dtype=cv2.CV_8U), pixels)


def haze(pixels: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Light scattered by a cloudy lens: a veil in place of `strength` of the image."""
    mean = np.array(cv2.mean(pixels, _lit(pixels))[:3])
    grey = rng.uniform(0, 0.7)
    veil = ((1 - grey) * mean + grey * mean.mean() * rng.uniform(0.85, 1.15, 3)) * rng.uniform(0.8, 1.3)
    return _inside(cv2.transform(pixels, np.c_[(1 - strength) * np.eye(3), strength * veil]), pixels)


def blur(pixels: np.ndarray, rng: Generator, sigma_px: float) -> np.ndarray:
    """Defocus, often with astigmatism or movement."""
    return cv2.GaussianBlur(pixels, (0, 0), sigma_px, sigmaY=sigma_px * log_uniform(rng, 0.7, 1.4))


def sharpen(pixels: np.ndarray, amount: float, sigma_px: float) -> np.ndarray:
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), sigma_px), -amount, 0)


def spots(pixels: np.ndarray, rng: Generator, count: int, radius_px: float, gain: np.ndarray) -> np.ndarray:
    """Soft spots that multiply the light by `gain` (RGB): dust, exudates or haemorrhages."""
    layer = np.zeros(pixels.shape[:2], np.float32)
    centres = rng.normal(rng.uniform(0.25, 0.75, 2), rng.uniform(0.08, 0.3), (count, 2)) * pixels.shape[1::-1]
    for x, y in centres:
        axes = np.maximum(radius_px * rng.uniform(0.3, 1) * rng.uniform(1.4, 2, 2), 1)
        cv2.ellipse(layer, ((x, y), tuple(axes), rng.uniform(0, 180)), rng.uniform(0.5, 1), -1)
    soft = cv2.GaussianBlur(layer, (0, 0), min(max(0.6, 0.2 * radius_px), 2.5))
    return cv2.multiply(pixels, 1 + _each_channel(soft, gain - 1), dtype=cv2.CV_8U)


def dust(pixels: np.ndarray, rng: Generator, radius_px: float) -> np.ndarray:
    gain = (
        rng.uniform(1.15, 2.2) * np.array([0.9, 1.05, 1.2])
        if rng.random() < 0.6
        else np.full(3, rng.uniform(0.4, 0.85))
    )
    return spots(pixels, rng, int(rng.integers(1, 6)), radius_px, gain)


def retinopathy(pixels: np.ndarray, rng: Generator, radius_px: float) -> np.ndarray:
    gain = np.array([1.2, 1.55, 1.4]) if rng.random() < 0.55 else np.array([0.8, 0.55, 0.6])
    return spots(pixels, rng, int(rng.integers(4, 40)), radius_px, gain)


@cache
def _grain() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(3 << 20, np.float32)


def noise(pixels: np.ndarray, rng: Generator, sigma: float) -> np.ndarray:
    # Drawing fresh normal numbers would cost more than all the rest together.
    bank = _grain() if pixels.size < _grain().size else np.resize(_grain(), 2 * pixels.size)
    start = rng.integers(bank.size - pixels.size)
    grain = bank[start : start + pixels.size].reshape(pixels.shape)
    return _inside(cv2.addWeighted(pixels, 1, grain, sigma, 0, dtype=cv2.CV_8U), pixels)


def coarsen(pixels: np.ndarray, rng: Generator, scale: float) -> np.ndarray:
    """Store as a JPEG at `scale` of the size, and enlarge again."""
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
    return cv2.resize(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), pixels.shape[1::-1])


def cataract(pixels: np.ndarray, rng: Generator, disc_px: float) -> np.ndarray:
    """A cloudy lens spreads the disc's light over its rim, and the camera then brightens the whole."""
    small = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    glare = cv2.resize(blur(small, rng, disc_px * rng.uniform(0.08, 0.3) / 4), pixels.shape[1::-1])
    share = rng.uniform(0.15, 0.6)
    direct = blur(pixels, rng, disc_px * rng.uniform(0.006, 0.025))
    pixels = _inside(cv2.addWeighted(direct, 1 - share, glare, share, 0), pixels)
    yellowed = rng.uniform(0.9, 1.4) * np.array([1, rng.uniform(0.9, 1.15), rng.uniform(0.6, 1.1)])
    pixels = expose(haze(pixels, rng, rng.uniform(0.2, 0.65)), yellowed)
    return coarsen(pixels, rng, min(rng.uniform(36, 100) / disc_px, 1))


def clip_red(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Slide film and some sensors: red is saturated on the disc, and the other colours are dark."""
    red = 255 / (np.percentile(pixels[::4, ::4, 0], rng.uniform(40, 95)) + 1)
    gain = np.array([min(red, 3), rng.uniform(0.7, 1.2), rng.uniform(0.4, 1.1)])
    return expose(pixels, gain, np.array([1, *rng.uniform(1, 1.6, 2)]))


def other_camera(pixels: np.ndarray, rng: Generator, disc_px: float) -> np.ndarray:
    """The same eye on a random camera on a random day, with its disc still readable."""
    if rng.random() < 0.12:
        return pixels
    chance = rng.random(10)
    if chance[0] < 0.35:
        pixels = blur(pixels, rng, max(0.4, disc_px * log_uniform(rng, 0.005, 0.022)))
    elif chance[0] < 0.55:
        pixels = sharpen(pixels, rng.uniform(0.3, 1.5), rng.uniform(0.8, 2.5))
    if chance[1] < 0.5:
        pixels = shade(pixels, rng, rng.uniform(0.05, 0.3))
    if chance[2] < 0.35:
        pixels = haze(pixels, rng, rng.uniform(0.1, 0.65))
    if chance[3] < 0.12:
        pixels = flare(pixels, rng, rng.uniform(0.1, 0.5))
    if chance[4] < 0.15:
        pixels = dust(pixels, rng, rng.uniform(3, 12))
    if chance[5] < 0.1:
        pixels = expose(pixels, rng.uniform(1.15, 1.6))
    if chance[6] < 0.85:
        pixels = recolour(pixels, rng)
    if chance[7] < 0.4:
        pixels = noise(pixels, rng, log_uniform(rng, 0.7, 4))
    if chance[8] < 0.3:
        pixels = coarsen(pixels, rng, rng.uniform(0.5, 1))
    return red_free(pixels, rng) if chance[9] < 0.05 else pixels
