"""What a generator sees of a picture: its field in a square, and a summary of its colours."""

from functools import cache
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np

from uvea.images.encode import is_grey
from uvea.images.margins import Content
from uvea.images.window import Window

Kind = Literal["colour", "red-free", "angiogram"]
THUMBNAIL_PX = 64
_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.998)
_RINGS = (0, 150, 190, 230, 256)  # of `place`
TONES = 3 * (len(_QUANTILES) + len(_RINGS) - 1)


def kind_of(content: Content, bright_vessels: bool) -> Kind:
    return "angiogram" if bright_vessels else "red-free" if is_grey(content.overview) else "colour"


def square(content: Content) -> Window:
    """Round the field, with its edges on those of pixels, so that a plain resize leads back."""
    height, width = content.pixels.shape[:2]
    side = max(height, width)
    return Window((side - 1) / 2 - (side - width) // 2, (side - 1) / 2 - (side - height) // 2, side)


def field_view(content: Content, size_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The square, and `place`: 0 outside the field, and higher towards its middle, to tell of vignetting."""
    lit = content.lit_view(size_px)
    return cv2.copyTo(square(content).cut(content.pixels, size_px), lit), lit & _nearness(size_px)


def thumbnail(view: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = (THUMBNAIL_PX, THUMBNAIL_PX)
    whole = cv2.erode(cv2.resize(place, size, interpolation=cv2.INTER_NEAREST), np.ones((3, 3), np.uint8))
    return cv2.resize(view, size, interpolation=cv2.INTER_AREA), whole


def tones(small: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Of a thumbnail: the spread of each colour, and its mean in rings. A patch cannot tell these."""
    lit = place > 0 if place.any() else place == 0
    levels = np.sort(small[lit], axis=0)
    spread = levels[(np.array(_QUANTILES) * len(levels)).astype(int)]
    rings = [(place > low) & (place <= high) for low, high in pairwise(_RINGS)]
    means = [cv2.mean(small, (ring if ring.any() else lit).view(np.uint8))[:3] for ring in rings]
    return (np.concatenate([spread, means]).ravel() / 127.5 - 1).astype(np.float32)


def planes(view: np.ndarray, place: np.ndarray) -> np.ndarray:
    """(4, rows, columns), from -1 to 1."""
    return np.stack([*cv2.split(view), place]) * np.float32(1 / 127.5) - np.float32(1)


@cache
def _nearness(size_px: int) -> np.ndarray:
    axis = np.linspace(-1, 1, size_px) ** 2
    return np.asarray(np.rint(255 - 120 * (axis + axis[:, None])), np.uint8)
