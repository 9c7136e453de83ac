"""What is measured in a fundus photograph."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from uvea.images.image import Eye

Quality = Literal["good", "usable", "reject"]
Risk = Literal["low", "medium", "high"]


@dataclass(frozen=True, eq=False, kw_only=True)
class FundusResult:
    """Fields are named like the columns of results.csv. What cannot be trusted is None."""

    reason: str = ""  # why values are missing, in plain words
    note: str = ""  # what was stated, and is in doubt
    eye: Eye | None = None
    p_gradable: float | None = None
    quality: Quality | None = None
    quality_problems: str = ""  # any of focus, illumination, field, artefacts, joined by "; "
    vcdr: float | None = None
    vcdr_sd: float | None = None
    hcdr: float | None = None
    area_cdr: float | None = None
    disc_x_px: float | None = None
    disc_y_px: float | None = None
    disc_width_px: float | None = None
    disc_height_px: float | None = None
    # Rim widths are in disc diameters (dd). Nasal and temporal need the eye side.
    rim_inferior_dd: float | None = None
    rim_superior_dd: float | None = None
    rim_nasal_dd: float | None = None
    rim_temporal_dd: float | None = None
    rim_min_dd: float | None = None
    isnt: bool | None = None
    p_glaucoma: float | None = None
    risk: Risk | None = None
    harmonized: bool | None = None  # whether a generated picture was measured; None if none was asked for
    shown_eye: Eye | None = field(default=None, repr=False)  # by the anatomy alone; not a column
    # Not columns. Closed polygons of (x, y), and (left, top, right, bottom) of the retina, in input pixels.
    disc_outline_px: np.ndarray | None = field(default=None, repr=False)
    cup_outline_px: np.ndarray | None = field(default=None, repr=False)
    vessel_map: np.ndarray | None = field(default=None, repr=False)  # 0 and 255, if it was asked for
    field_box_px: tuple[float, float, float, float] | None = field(default=None, repr=False)
