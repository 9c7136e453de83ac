"""A portable fundus camera: what it would have made of an eye that a tabletop camera photographed."""

from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from uvea.images import EyeImage
from uvea.images.margins import Content
from uvea.images.window import Window
from uvea.registration.mapping import Mapping, term_count, terms
from uvea.registration.result import Transform
from uvea.registration.retina import field_square, grid
from uvea.registration.warp import warp
from uvea.simulation import photograph
from uvea.simulation.photograph import log_uniform

_LIGHT_PX = 96  # light that varies slowly is worked out this small


@dataclass(frozen=True)
class Camera:
    """What stays the same from shot to shot. Lengths are shares of the field's width."""

    zoom: float  # below 1, a wider field, in which the eye's own picture no longer fills the frame
    barrel: float
    exposure: float
    brightest: float  # the level of green on the disc, 1 being white, above which the flash is turned down
    cast: np.ndarray = field(repr=False)  # the gain of red, green and blue
    gamma: float
    saturation: float
    shoulder: float  # how gently highlights reach white; 0 clips them
    glare_gain: float  # on the disc, which returns more of the flash
    glare_veil: float  # light scattered over the disc
    glare_dd: float
    bloom: float
    haze: float
    vignette: float
    blur: float
    noise_levels: float
    sharpening: float
    jpeg_quality: int

    @classmethod
    def random(cls, rng: Generator) -> Self:
        """Each fault is absent from some cameras, and one in ten is nearly as good as a tabletop one."""
        severity = rng.uniform(0, 0.3) if rng.random() < 0.1 else rng.uniform(0.6, 1.15)

        def fault(chance: float, low: float, high: float) -> float:
            return severity * rng.uniform(low, high) * (rng.random() < chance)

        return cls(
            zoom=rng.uniform(0.88, 1.12),
            barrel=rng.normal(0, 0.015),
            exposure=float(np.exp(fault(0.85, -0.15, 0.4))),
            brightest=rng.uniform(0.85, 1.1),
            cast=np.exp(severity * rng.normal([0, 0.03, 0.05], [0.08, 0.08, 0.18])),
            gamma=float(np.exp(fault(0.7, -0.35, 0.2))),
            saturation=1 + fault(0.6, -0.45, 0.15),
            shoulder=rng.uniform(0.05, 0.4) * (rng.random() < 0.55),
            glare_gain=fault(0.65, 0.1, 0.65),
            glare_veil=fault(0.65, 0.08, 0.5),
            glare_dd=log_uniform(rng, 0.35, 1.3),
            bloom=fault(0.5, 0.1, 0.6),
            haze=fault(0.55, 0.02, 0.22),
            vignette=fault(0.85, 0.1, 0.55),
            blur=fault(0.9, 0.0007, 0.0036),
            noise_levels=severity * log_uniform(rng, 1, 7),
            sharpening=fault(0.15, 0.3, 1),
            jpeg_quality=int(rng.integers(60, 98)),
        )


def frame_shot(
    image: EyeImage, content: Content, size_px: int, camera: Camera, rng: Generator
) -> tuple[np.ndarray, np.ndarray, Transform]:
    """Another pose through another lens: a square picture, where it is lit, and the exact map to `image`."""
    square, own = field_square(image, content), (np.full(2, (size_px - 1) / 2), size_px / 2)
    points = grid(16)
    z = points @ [1, 1j]
    turned = z * (1 + camera.barrel * (abs(z) ** 2 - 1)) * np.exp(1j * rng.normal(0, 0.06)) / camera.zoom
    turned = turned + rng.normal(0, 0.03, 2) @ [1, 1j]
    cubic = np.linalg.lstsq(terms(points, term_count(3)), np.c_[turned.real, turned.imag])[0]
    to_fixed = Mapping.polynomial(cubic)
    transform = Transform(
        to_fixed.between(own, square),
        to_fixed.inverse(1.15 * points).between(square, own),
        image.size_px,
        (size_px, size_px),
    )
    pixels, lit = warp(image, transform.to_fixed, np.arange(size_px), np.arange(size_px))
    if content.lit.mean() < 250:  # a whole field has a round aperture, and a crop has none
        lit &= cv2.circle(np.zeros_like(lit), (size_px // 2, size_px // 2), size_px // 2 - 2, 255, cv2.FILLED)
    return pixels, lit, transform


def develop(pixels: np.ndarray, lit: np.ndarray, disc: Window, camera: Camera, rng: Generator) -> np.ndarray:
    """The camera's light, optics and sensor, each a little different at every shot. No pixel moves."""

    def today(value: float) -> float:
        return float(value * np.exp(rng.normal(0, 0.15)))

    height, width = lit.shape
    left, top, across, down = cv2.boundingRect(lit)
    field_px = max(across, down, 1)
    x, y = ((np.arange(_LIGHT_PX) + 0.5) * side / _LIGHT_PX - 0.5 for side in (width, height))

    def squared_distance(centre: np.ndarray, unit_px: float) -> np.ndarray:
        return np.asarray(((x - centre[0]) ** 2 + (y[:, None] - centre[1]) ** 2)[..., None] / unit_px**2)

    on_disc = np.array([disc.x_px, disc.y_px]) + rng.normal(0, 0.07 * disc.side_px, 2)
    glare = np.exp(
        -((squared_distance(on_disc, today(camera.glare_dd) * disc.side_px) / 2) ** rng.uniform(1, 1.6))
    )
    middle = np.array([left + across / 2, top + down / 2]) + rng.normal(0, 0.04 * field_px, 2)
    falloff = np.maximum(
        1 - today(camera.vignette) * squared_distance(middle, field_px / 2) ** rng.uniform(1, 1.7), 0.15
    )
    small = cv2.resize(pixels, (_LIGHT_PX, _LIGHT_PX), interpolation=cv2.INTER_LINEAR) / np.float32(255)
    bright = np.maximum(small - np.quantile(small, 0.8, axis=(0, 1)), 0)
    bloom = today(camera.bloom) * cv2.GaussianBlur(bright, (0, 0), rng.uniform(1, 4)) * 2
    veil = today(camera.glare_veil) * glare * rng.uniform([0.95, 0.85, 0.65], 1)
    haze = today(camera.haze)
    light = falloff * camera.cast * camera.exposure * np.exp(rng.normal(0, 0.04))
    gain = light * (1 + today(camera.glare_gain) * glare) * (1 - veil) * (1 - haze)
    offset = 255 * light * (veil + bloom + haze * (small.mean(axis=(0, 1)) + small.mean()) * 0.7)
    if (within := squared_distance(on_disc, disc.side_px)[..., 0] < 0.25).any():
        dimmed = min(camera.brightest / np.median((small * gain + offset / 255)[within, 1] + 1e-3), 1)
        gain, offset = gain * dimmed, offset * dimmed
    gain, offset = (cv2.resize(plane.astype(np.float32), (width, height)) for plane in (gain, offset))
    # At half the levels, so that what is brighter than white is blurred before it is clipped.
    scene = cv2.convertScaleAbs(pixels * gain + offset, alpha=0.5)
    if (blur_px := today(camera.blur) * field_px) > 0.3:
        scene = photograph.blur(scene, rng, blur_px)
    levels = (np.arange(256) / 127.5) ** camera.gamma
    knee = 1 - camera.shoulder
    levels = np.minimum(
        levels, knee + camera.shoulder * np.tanh(np.maximum(levels - knee, 0) / (camera.shoulder + 1e-6))
    )
    shot = cv2.LUT(scene, np.rint(255 * levels).astype(np.uint8))
    shot = cv2.transform(
        shot, camera.saturation * np.eye(3) + (1 - camera.saturation) * np.array([0.3, 0.59, 0.11])
    )
    shot = photograph.noise(shot, rng, today(camera.noise_levels))
    if camera.sharpening:
        shot = photograph.sharpen(shot, camera.sharpening, 0.003 * field_px)
    stored = cv2.imencode(".jpg", cv2.copyTo(shot, lit), [cv2.IMWRITE_JPEG_QUALITY, camera.jpeg_quality])[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR))
