"""Checks on the arrays that the statistics take."""

import numpy as np
from numpy.typing import ArrayLike

from uvea.errors import UveaError


def as_numbers(*columns: ArrayLike) -> list[np.ndarray]:
    """Columns of one length as finite floats."""
    arrays = [np.asarray(column, dtype=float) for column in columns]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise UveaError(f"got arrays of shape {shapes}. Give one value per case in each.")
    if not all(np.isfinite(array).all() for array in arrays):
        raise UveaError("got missing or infinite values. Leave those cases out, or use uvea.evaluation.")
    return arrays


def as_flags(*columns: ArrayLike) -> list[np.ndarray]:
    """Columns of one length as booleans."""
    arrays = as_numbers(*columns)
    if any(((array != 0) & (array != 1)).any() for array in arrays):
        raise UveaError("got values other than 0 and 1 where yes or no is meant. Apply a cut-off first.")
    return [array == 1 for array in arrays]


def subset(patients: ArrayLike | None, rows: np.ndarray) -> np.ndarray | None:
    return None if patients is None else np.asarray(patients)[rows]
