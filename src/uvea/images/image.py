"""The one image type: pixels that travel with what is known about them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Eye = Literal["L", "R"]
Modality = Literal["fundus", "asoct", "ubm"]


@dataclass(frozen=True, eq=False, kw_only=True)
class EyeImage:
    """One frame, upright as a viewer shows it. What is unknown is None."""

    pixels: np.ndarray = field(repr=False)  # uint8, (row, column, RGB)
    size_px: tuple[int, int]  # (width, height) of the input; `pixels` is smaller if decoded reduced
    file: str | None = None
    frame: int = 0
    modality: Modality | None = None  # as the header or the user states it
    eye: Eye | None = None
    patient: str | None = None
    spacing_mm: tuple[float, float] | None = None  # (x, y) per pixel of the input

    def to_input_px(self, points_xy: np.ndarray) -> np.ndarray:
        """Map (x, y) in `pixels` to the input's own pixels."""
        scale = np.divide(self.size_px, self.pixels.shape[1::-1])
        return (points_xy + 0.5) * scale - 0.5
