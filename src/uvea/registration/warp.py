"""One picture as the other's camera would have framed it."""

import cv2
import numpy as np

from uvea.images import EyeImage
from uvea.images.margins import Content, find_content
from uvea.images.window import halve
from uvea.registration.mapping import SAME, Mapping

_STRIP_ROWS = 256  # the maps of a whole large picture would outweigh it


def warp(
    image: EyeImage, mapping: Mapping | None, xs: np.ndarray, ys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of `image` that `mapping` takes each column x and row y to, and where those are lit."""
    content, mapping = find_content(image.pixels), mapping or SAME
    middle = np.array([[xs.mean(), ys.mean()]])
    shrink = image.pixels.shape[1] / image.size_px[0]
    step = np.sqrt(abs(np.linalg.det(mapping.slopes(middle)[0]))) * (xs[1] - xs[0]) * shrink
    pixels, reduced = content.pixels, 1
    while step / reduced >= 1.7 and min(pixels.shape[:2]) >= 4:
        pixels, reduced = halve(pixels), 2 * reduced
    warped, lit = np.empty((len(ys), len(xs), 3), np.uint8), np.empty((len(ys), len(xs)), np.uint8)
    for top in range(0, len(ys), _STRIP_ROWS):
        rows = np.s_[top : top + _STRIP_ROWS]
        x, y = mapping.planes(xs, ys[rows])
        at = _within(image, content, x, y, reduced)
        warped[rows] = cv2.remap(pixels, *at, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        lit[rows] = _lit(image, content, x, y)
    return cv2.copyTo(warped, lit), lit


def field_mask(image: EyeImage) -> np.ndarray:
    """Where a picture is lit, as 0 or 255 at the input's size."""
    content = find_content(image.pixels)
    step = len(content.pixels) / len(content.lit)
    first, second = image.to_input_px((np.array([[0.5, 0.5], [1.5, 1.5]]) * step - 0.5) + content.origin_px)
    lit = cv2.warpAffine(content.lit, np.c_[np.diag(second - first), first], image.size_px)
    return cv2.threshold(lit, 127, 255, cv2.THRESH_BINARY, dst=lit)[1]


def _lit(image: EyeImage, content: Content, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    at = _within(image, content, x, y, len(content.pixels) / len(content.lit))
    return cv2.threshold(cv2.remap(content.lit, *at, cv2.INTER_LINEAR), 127, 255, cv2.THRESH_BINARY)[1]


def _within(
    image: EyeImage, content: Content, x: np.ndarray, y: np.ndarray, reduced: float
) -> tuple[np.ndarray, np.ndarray]:
    """From the input's pixels to those of `content`, `reduced` times smaller."""
    origin, corner = (
        image.from_input_px(np.array([[0.0, 0], [1, 1]])) - content.origin_px + 0.5
    ) / reduced - 0.5
    scale = (corner - origin).astype(np.float32)
    return x * scale[0] + np.float32(origin[0]), y * scale[1] + np.float32(origin[1])
