"""How well two masks of one structure coincide. NaN marks what is undefined for a pair."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from uvea.errors import UveaError


def _as_masks(reference: ArrayLike, measured: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.asarray(reference, dtype=bool), np.asarray(measured, dtype=bool)
    if first.shape != second.shape:
        raise UveaError(f"got masks of shape {first.shape} and {second.shape}. Bring them to one size.")
    return first, second


def iou(reference: ArrayLike, measured: ArrayLike) -> float:
    """Intersection over union; NaN if both masks are empty."""
    first, second = _as_masks(reference, measured)
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else np.nan


def dice(reference: ArrayLike, measured: ArrayLike) -> float:
    """Dice's coefficient; NaN if both masks are empty."""
    index = iou(reference, measured)
    return 2 * index / (1 + index)


def _boundary_xy(mask: np.ndarray) -> np.ndarray:
    padded = np.pad(mask, 1)
    inside = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    rows, columns = np.divmod(np.flatnonzero(mask & ~inside), mask.shape[1])
    return np.stack([columns, rows], axis=1)


def boundary_distances(
    reference: ArrayLike, measured: ArrayLike, *, spacing: ArrayLike = (1.0, 1.0)
) -> tuple[float, float]:
    """The mean and the 95th percentile of the distance from each boundary pixel to the other boundary.

    Both directions are pooled. The unit is that of `spacing`, (x, y) per pixel. NaN if a mask is empty.
    """
    first, second = (_boundary_xy(mask) * np.asarray(spacing) for mask in _as_masks(reference, measured))
    if not (len(first) and len(second)):
        return np.nan, np.nan
    distances = np.concatenate([KDTree(second).query(first)[0], KDTree(first).query(second)[0]])
    return float(distances.mean()), float(np.percentile(distances, 95))
