"""The one image type: pixels that travel with what is known about them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Eye = Literal["L", "R"]
Modality = Literal["fundus", "asoct", "ubm"]
Refraction = Literal["corrected", "raw"]
Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True, eq=False, kw_only=True)
class EyeImage:
    """One frame, upright as a viewer shows it. What is unknown is None."""

    pixels: np.ndarray = field(repr=False)  # uint8, (row, column, RGB)
    size_px: tuple[int, int]  # (width, height) of the input; `pixels` is smaller if decoded reduced
    file: str | None = None
    frame: int = 0
    modality: Modality | None = None  # as the header or the user states it
    eye: Eye | None = None
    patient: str | None = None  # the user's label or a pseudonym; never from a header
    spacing_mm: tuple[float, float] | None = None  # (x, y) per pixel of the input
    refraction: Refraction | None = None  # of an OCT scan
    clock_hour: float | None = None  # where a scan's angle lies; of two, the one on the right
    scan_box_px: Box | None = None  # the ultrasound region, inclusive; the spacing holds only inside it
    note: str = ""  # what in the header was not believed, in plain words
    record_number: str | None = field(default=None, repr=False)  # identifies a person: never write it out
    # What `pixels` spans, from the input's top left corner. A reduced JPEG overhangs by part of a pixel.
    extent_px: Box | None = field(default=None, repr=False)

    def to_input_px(self, points_xy: np.ndarray) -> np.ndarray:
        """Map (x, y) in `pixels` to the input's own pixels."""
        origin, scale = self._grid()
        return (points_xy + 0.5) * scale + origin - 0.5

    def from_input_px(self, points_xy: np.ndarray) -> np.ndarray:
        """Map (x, y) in the input's own pixels to `pixels`."""
        origin, scale = self._grid()
        return (points_xy + 0.5 - origin) / scale - 0.5

    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        origin, end = np.reshape(self.extent_px or (0, 0, *self.size_px), (2, 2))
        return origin, (end - origin) / self.pixels.shape[1::-1]
