"""The views of a scan that the network reads: all of it, its centre, each iris and each angle.

A view of the right side is mirrored, so the network need only ever find a left spur.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from uvea.angle.result import Label, Side
from uvea.images.window import halve

HIDDEN = max(Label) + 1  # the network's one class beyond `Label`: margins, eyelids and their shadows
SPUR_MAP = HIDDEN + 1  # its last map says where the spur is
INWARD: dict[Side, int] = {"left": 1, "right": -1}
_MOST_SQUEEZE = 2.2
ANGLE_MM = 3.2  # across the view of an angle
SPUR_OFFSET_MM = (0.25, 0.05)  # from the spur to its middle
_TO_CORNER = np.array([0, 0, 0.5])


class Picture:
    """A scan in grey."""

    def __init__(self, grey: np.ndarray) -> None:
        self.grey, self.size_px = grey, np.array(grey.shape[::-1])

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Picture":
        """From RGB, stretched to full brightness."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return cls(cv2.convertScaleAbs(grey, alpha=240 / max(np.percentile(grey[::7, ::7], 99.7), 40)))

    @cached_property
    def halvings(self) -> list[np.ndarray]:
        levels = [self.grey]
        while max(levels[-1].shape) > 256 and min(levels[-1].shape) > 8:
            levels.append(halve(levels[-1]))
        return levels


@dataclass(frozen=True, eq=False)
class View:
    """A parallelogram in a picture. Its own coordinates (u, v) run from -1 to 1, edge to edge."""

    centre_px: np.ndarray
    axes_px: np.ndarray  # columns: from the centre to the middles of the right and bottom edges

    @classmethod
    def box(cls, low_px: np.ndarray, high_px: np.ndarray, side: Side = "left") -> "View":
        return cls((low_px + high_px) / 2, np.diag((high_px - low_px) / 2 * (INWARD[side], 1)))

    def mirrored(self) -> "View":
        return View(self.centre_px, self.axes_px * (-1, 1))

    def to_picture(self, uv: np.ndarray) -> np.ndarray:
        return self.centre_px + uv @ self.axes_px.T

    def to_view(self, points_px: np.ndarray) -> np.ndarray:
        return (points_px - self.centre_px) @ np.linalg.inv(self.axes_px).T

    def extent(self, spacing: np.ndarray | float = 1.0) -> np.ndarray:
        """(width, height), in the unit of the spacing."""
        return 2 * np.linalg.norm(self.axes_px.T * spacing, axis=1)

    def matrix(self, cells: int) -> np.ndarray:
        """2 x 3, from a grid of cells across the view to the picture."""
        return np.c_[self.axes_px * 2 / cells, self.to_picture(np.full(2, 1 / cells - 1))]

    def cut(self, picture: Picture, size_px: int) -> np.ndarray:
        """The view at `size_px` square, black where it leaves the picture."""
        step = np.sqrt(self.extent().prod()) / size_px
        level = int(np.clip(np.log2(step) + 0.25, 0, len(picture.halvings) - 1))
        matrix = (self.matrix(size_px) + _TO_CORNER) / 2**level - _TO_CORNER
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture.halvings[level], matrix, (size_px, size_px), flags=flags)


def whole_view(size_px: np.ndarray) -> View:
    """Squeezed square, which spends the pixels of a shallow scan on depth."""
    half_px = np.maximum(size_px, size_px.max() / _MOST_SQUEEZE) / 2
    return View((size_px - 1) / 2, np.diag(half_px))


def angle_view(side: Side, spur_px: np.ndarray, spacing_mm: np.ndarray) -> View:
    centre_px = spur_px + np.multiply(SPUR_OFFSET_MM, (INWARD[side], 1)) / spacing_mm
    return View.box(centre_px - ANGLE_MM / 2 / spacing_mm, centre_px + ANGLE_MM / 2 / spacing_mm, side)


def iris_view(side: Side, spur_px: np.ndarray, spacing_mm: np.ndarray, iris_px: np.ndarray) -> View:
    """From the sclera to the pupil. `iris_px` are points in the iris, on either side."""
    near_mm = (iris_px - spur_px) * spacing_mm
    near_mm = np.vstack([near_mm[np.hypot(*near_mm.T) < 5.6], (-1.3, -1.2), (1.3, 0.9)])
    low_mm, high_mm = near_mm.min(axis=0) - 0.6, near_mm.max(axis=0) + 0.6
    return View.box(spur_px + low_mm / spacing_mm, spur_px + high_mm / spacing_mm, side)


def centre_view(middle_px: np.ndarray, spacing_mm: np.ndarray, wall_px: np.ndarray) -> View:
    """From the corneal apex into the lens. `middle_px` lies between the spurs."""
    top_mm = np.clip((wall_px[:, 1].min(initial=np.inf) - middle_px[1]) * spacing_mm[1], -6, -2.5) - 0.4
    return View.box(middle_px + (-4.2, top_mm) / spacing_mm, middle_px + (4.2, 2.0) / spacing_mm)
