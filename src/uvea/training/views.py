"""Random geometry for training: turned, mirrored and reframed views of a stored picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from uvea.images.window import Window


@dataclass(frozen=True)
class Pose:
    """Where a view of `size_px` lies in a picture."""

    matrix: np.ndarray  # 2 x 3, from the view to the picture
    size_px: int
    mirrored: bool

    @classmethod
    def random(
        cls, rng: Generator, window: Window, size_px: int, *, turn_deg: float = 12, stretch: float = 0.04
    ) -> "Pose":
        turn, aspect = np.radians(rng.normal(0, turn_deg)), np.exp(rng.normal(0, stretch))
        mirrored, upended = rng.random() < 0.5, rng.random() < 0.25
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        linear = (
            rotation
            * [-aspect if mirrored else aspect, (-1 if upended else 1) / aspect]
            * window.side_px
            / size_px
        )
        shift = np.array([window.x_px, window.y_px]) - linear @ np.full(2, (size_px - 1) / 2)
        return cls(np.c_[linear, shift], size_px, mirrored)

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        size = (self.size_px, self.size_px)
        return cv2.warpAffine(pixels, self.matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    def to_view(self, x_px: float, y_px: float) -> np.ndarray:
        return np.asarray(cv2.invertAffineTransform(self.matrix) @ (x_px, y_px, 1))


def jitter(rng: Generator, window: Window, shift: float, zoom: float) -> Window:
    """Move by `shift` of the side and resize by `zoom`, both standard deviations."""
    dx, dy = rng.normal(0, shift * window.side_px, 2)
    return Window(window.x_px + dx, window.y_px + dy, window.side_px * float(np.exp(rng.normal(0, zoom))))


def frame(pixels: np.ndarray, rng: Generator, kept: float) -> np.ndarray:
    """Black out all but about the middle `kept` of each side, as a tight crop would."""
    size = len(pixels)
    top, bottom, left, right = np.maximum((1 - kept) / 2 + rng.normal(0, 0.025, 4), 0) * size
    inside = np.s_[int(top) : size - int(bottom), int(left) : size - int(right)]
    framed = np.zeros_like(pixels)
    framed[inside] = pixels[inside]
    return framed


def aperture(pixels: np.ndarray, x_px: float, y_px: float, radius_px: float) -> np.ndarray:
    """Black out what is outside a circle."""
    circle = cv2.circle(
        np.zeros(pixels.shape[:2], np.uint8), (round(x_px), round(y_px)), round(radius_px), 255, -1
    )
    return cv2.bitwise_and(pixels, pixels, mask=circle)


def reframe_disc(pixels: np.ndarray, rng: Generator, view_dd: float) -> np.ndarray:
    """Sometimes show a centred disc as a crop, or near the edge of the field."""
    chance, disc_px, middle_px = rng.random(), len(pixels) / view_dd, len(pixels) / 2
    if chance < 0.3:
        return frame(pixels, rng, rng.uniform(1.1, view_dd) / view_dd)
    if chance < 0.38:
        turn, away_px = rng.uniform(0, 2 * np.pi), 3 * disc_px
        x, y = middle_px + away_px * np.cos(turn), middle_px + away_px * np.sin(turn)
        return aperture(pixels, x, y, away_px + rng.uniform(0.55, 1) * disc_px)
    return pixels
