"""A pixel spacing that a user states."""

import math
from collections.abc import Sequence
from numbers import Real

from uvea.errors import UveaError


def checked_spacing(spacing_mm: float | Sequence[float]) -> tuple[float, float]:
    """(x, y), from both or from the side of a square pixel."""
    pair = tuple(spacing_mm) if hasattr(spacing_mm, "__iter__") else (spacing_mm, spacing_mm)
    if len(pair) != 2 or not all(isinstance(mm, Real) and 0 < float(mm) < math.inf for mm in pair):
        raise UveaError("The spacing is the size of a pixel in millimetres, in x and y, each above 0.")
    return float(pair[0]), float(pair[1])
