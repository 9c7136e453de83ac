"""Whether what a person drew can be a disc and its cup."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uvea.errors import UveaError
from uvea.fundus.geometry import area, extent, middle

MAX_POINTS = 400
_MIN_DISC_PX = 8


def checked_outlines(
    disc: ArrayLike, cup: ArrayLike, size_px: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """A cup that is dragged past the disc's edge stops there, leaving no rim."""
    disc, cup = _checked("disc", disc, size_px), _checked("cup", cup, size_px)
    if extent(disc).min() < _MIN_DISC_PX:
        raise UveaError(f"The disc must be at least {_MIN_DISC_PX} pixels across.")
    edge, centre = disc.astype(np.float32), middle(cup)

    def inside(points: np.ndarray) -> np.ndarray:
        return np.array([cv2.pointPolygonTest(edge, point, False) >= 0 for point in points.tolist()], bool)

    if not inside(centre[None])[0]:
        raise UveaError("The cup must lie inside the disc.")
    beyond = ~inside(cup)
    rays, reach = cup[beyond] - centre, np.zeros((beyond.sum(), 1))
    for step in 0.5 ** np.arange(1, 15):
        reach[inside(centre + (reach + step) * rays)] += step
    cup[beyond] = centre + reach * rays
    return disc, cup


def _checked(name: str, points: ArrayLike, size_px: tuple[int, int]) -> np.ndarray:
    outline = np.array(points, float)
    if outline.shape[1:] != (2,) or not 3 <= len(outline) <= MAX_POINTS or not np.isfinite(outline).all():
        raise UveaError(f"The {name}'s outline needs 3 to {MAX_POINTS} points, each an (x, y).")
    from_centre = np.abs(np.vstack([middle(outline), outline]) / size_px - 0.5)
    if from_centre[0].max() > 0.5 or from_centre.max() > 1:
        raise UveaError(f"The {name} must lie in the picture.")
    if area(outline) < 1 or _crosses_itself(outline):
        raise UveaError(f"The {name}'s outline must enclose one area, without crossing itself.")
    return outline


def _crosses_itself(outline: np.ndarray) -> bool:
    edges, offsets = np.roll(outline, -1, axis=0) - outline, outline[None] - outline[:, None]
    side = edges[:, None, 0] * offsets[..., 1] - edges[:, None, 1] * offsets[..., 0]  # of edge i, point j
    straddles = side * np.roll(side, -1, axis=1) < -1e-9
    return bool((straddles & straddles.T).any())
