"""Find the picture inside its margins, so that padding and burnt-in text change nothing."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvea.images.window import Window, halve

_OVERVIEW_PX = 640
_FLAT_LEVELS = 6
_DARK_LEVELS = 48


@dataclass(frozen=True, eq=False)
class Content:
    """What is left of a picture without its margins."""

    pixels: np.ndarray = field(repr=False)  # at full resolution, a view of the original
    origin_px: tuple[int, int]  # (x, y) of its first pixel in the original
    overview: np.ndarray = field(repr=False)  # reduced, and black outside the lit region
    lit: np.ndarray = field(repr=False)  # 255 in that region, at the overview's size

    def view(self, size_px: int) -> np.ndarray:
        """All of it, in a square. `Window.around(pixels)` maps that square back."""
        return Window.around(self.overview).cut(self.overview, size_px)

    def of(self, pixels: np.ndarray) -> "Content":
        """The same part of another picture with the same margins."""
        (left, top), (height, width) = self.origin_px, self.pixels.shape[:2]
        small = part = pixels[top : top + height, left : left + width]
        while len(small) > len(self.lit):
            small = halve(small)
        return Content(part, self.origin_px, cv2.copyTo(small, self.lit), self.lit)

    def lit_view(self, size_px: int) -> np.ndarray:
        """Where that square is lit, as 0 or 255."""
        return cv2.threshold(Window.around(self.lit).cut(self.lit, size_px), 127, 255, cv2.THRESH_BINARY)[1]

    def inside(self, size_px: int) -> np.ndarray:
        """The same, short of the rim that the margin darkens."""
        return cv2.erode(self.lit_view(size_px), np.ones((3, 3), np.uint8), iterations=1 + size_px // 300)


def find_content(pixels: np.ndarray) -> Content:
    small, step = pixels, 1
    while max(small.shape[:2]) > _OVERVIEW_PX and min(small.shape[:2]) >= 64:
        small, step = halve(small), step * 2
    left, top, right, bottom = (_banner_px(side) for side in _from_each_side(small))
    small = small[top : len(small) - bottom, left : small.shape[1] - right]
    left, top = left * step, top * step
    lit = np.full(small.shape[:2], 255, np.uint8)
    for _ in range(2):  # a page's white border can enclose the camera's black one
        hull = _hull_inside_margin(small)
        if hull is None:
            break
        x, y, width, height = cv2.boundingRect(hull)
        lit = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(lit, hull - (x, y), 255)
        was_dark = small[0, 0].max() < 16
        small = small[y : y + height, x : x + width]
        small = cv2.bitwise_and(small, small, mask=lit)
        left, top = left + x * step, top + y * step
        if was_dark:
            break
    height, width = small.shape[:2]
    return Content(pixels[top : top + height * step, left : left + width * step], (left, top), small, lit)


def _from_each_side(pixels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Views whose lines run inwards from the left, top, right and bottom."""
    columns = pixels.swapaxes(0, 1)
    return columns, pixels, columns[::-1], pixels[::-1]


def _share_like(lines: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(lines.astype(np.int16) - colour).max(axis=-1) <= _FLAT_LEVELS).mean(axis=-1))


def _banner_px(lines: np.ndarray) -> int:
    """The depth of a flat, light strip that ends abruptly, such as one that holds a patient's name."""
    if len(lines) < 32:
        return 0
    colour = np.median(lines[1, ::4], axis=0)
    if colour.max() < _DARK_LEVELS or _share_like(lines[1], colour) < 0.9:
        return 0
    shares = _share_like(lines[: len(lines) // 3, ::4], colour)
    depth = int(np.argmax(shares[1:] < 0.15)) + 1
    return depth + 1 if shares[depth] < 0.15 and shares[max(depth - 3, 1)] > 0.7 else 0


def _hull_inside_margin(pixels: np.ndarray) -> np.ndarray | None:
    """The convex hull of all that differs from a plain margin; None without one."""
    if min(pixels.shape[:2]) < 32:
        return None
    corners = pixels[np.ix_([2, 3, -4, -3], [2, 3, -4, -3])].reshape(-1, 3)
    colour = np.median(corners, axis=0)
    if _share_like(corners, colour) < 0.7:
        return None
    if np.ptp(colour) > 16:  # the corners of a crop can be alike too, but not all of its border
        border = np.concatenate([side[1] for side in _from_each_side(pixels)])
        if colour.max() < _DARK_LEVELS or _share_like(border, colour) < 0.6:
            return None
    red, green, blue = cv2.split(cv2.absdiff(pixels, (*colour.tolist(), 0.0)))  # type: ignore[call-overload]
    difference = cv2.max(cv2.max(red, green), blue)
    threshold = max(4.0, 0.07 * float(np.percentile(difference[::4, ::4], 98)))
    lit = cv2.compare(difference, threshold, cv2.CMP_GT)  # type: ignore[call-overload]
    lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = [cv2.contourArea(contour) for contour in contours]
    if max(areas, default=0) < 0.01 * lit.size:
        return None
    large = 0.1 * max(areas)  # smaller islands are text and logos
    return cv2.convexHull(
        np.concatenate([c for c, area in zip(contours, areas, strict=True) if area >= large])
    )
