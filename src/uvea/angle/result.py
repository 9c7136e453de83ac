"""What is measured in an AS-OCT or UBM scan. docs/angle.md gives each construction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from uvea.images.image import Modality
from uvea.images.image import Refraction as Refraction

Side = Literal["left", "right"]
ScanModality = Literal["asoct", "ubm"]
Mechanism = Literal["pure_pb", "pure_non_pb", "multiple", "other"]


class Label(IntEnum):
    """The values in an anterior-segment mask."""

    BACKGROUND = 0
    WALL = 1  # cornea and sclera
    IRIS = 2
    CILIARY_BODY = 3
    LENS = 4  # the natural lens; an implant is background


@dataclass(frozen=True, eq=False)
class _Row:
    def columns(self) -> dict[str, Any]:
        """The fields that fit in a table's cell."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


@dataclass(frozen=True, eq=False, kw_only=True)
class AngleResult(_Row):
    """One drainage angle. Fields are named like the columns of angles.csv. What cannot be trusted is None."""

    side: Side  # of the image
    status: Literal["ok", "ungradable"] = "ok"
    reason: str = ""  # why values are missing, in plain words
    spur_x_px: float | None = None
    spur_y_px: float | None = None
    spur_confidence: float | None = None
    clock_hour: float | None = None

    aod250_mm: float | None = None
    aod500_mm: float | None = None
    aod750_mm: float | None = None
    tisa500_mm2: float | None = None
    tisa750_mm2: float | None = None
    ara500_mm2: float | None = None
    ara750_mm2: float | None = None
    tia500_deg: float | None = None
    tia750_deg: float | None = None
    spur_angle500_deg: float | None = None
    spur_angle750_deg: float | None = None
    itc_mm: float | None = None

    it500_mm: float | None = None
    it750_mm: float | None = None
    it2000_mm: float | None = None
    iris_chord500_mm: float | None = None
    iris_chord750_mm: float | None = None
    iris_root_chord500_mm: float | None = None
    iris_insertion_mm: float | None = None
    iris_curvature_mm: float | None = None
    iris_area_mm2: float | None = None
    iris_root_bend_deg: float | None = None

    # Behind the iris, so in UBM only.
    iris_lens_contact_mm: float | None = None
    iris_ciliary_contact_mm: float | None = None
    iris_ciliary_contact_ratio: float | None = None
    tcpd_mm: float | None = None
    icpd_mm: float | None = None
    tca_deg: float | None = None
    cbt0_mm: float | None = None
    cbt1000_mm: float | None = None
    cbt2000_mm: float | None = None
    cbt_max_mm: float | None = None

    # Geometric criteria, not validated against clinicians: see uvea.angle.criteria.
    p_closed: float | None = None
    closed: bool | None = None
    borderline: bool | None = None
    p_pb: float | None = None
    p_tpi: float | None = None
    p_alcb: float | None = None
    mechanism: Mechanism | None = None
    plateau: bool | None = None
    lens_driven: bool | None = None
    basis: str = ""  # what made those calls
    contact_gap_mm: float | None = None  # tissues nearer than this were taken to touch

    # Not columns. The bounds of `iris_curvature_mm`, where the pupil is out of view and it is blank.
    least_curvature_mm: float | None = field(default=None, repr=False)
    most_curvature_mm: float | None = field(default=None, repr=False)
    # The reason for each blank field, and (x, y) paths in input pixels for a report to draw.
    missing: Mapping[str, str] = field(default_factory=dict, repr=False)
    drawings_px: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracing:
    """All that a scan's measurements rest on but its stated facts. Points are (x, y) in input pixels."""

    mask: np.ndarray  # `Label`, at the resolution that geometry works at
    visible: np.ndarray
    box_px: np.ndarray  # the mask's top left and bottom right corners, from the input's corner
    apparent_mm: np.ndarray  # the size of an input pixel, judged from the anatomy; never to report
    spurs_px: Mapping[Side, np.ndarray | None]  # for each side that shows an angle
    # The network's, for a spur that no person has placed.
    guesses_px: Mapping[Side, np.ndarray] = field(default_factory=dict)
    confidence: Mapping[Side, float] = field(default_factory=dict)
    span_px: np.ndarray | None = None  # from spur to spur: taking one away must not excuse a wrong scale

    @property
    def step_px(self) -> np.ndarray:
        """The size of a pixel of the mask."""
        return np.asarray((self.box_px[1] - self.box_px[0]) / self.mask.shape[::-1])

    def to_input_px(self, in_mask_px: np.ndarray) -> np.ndarray:
        return np.asarray(self.box_px[0] + (in_mask_px + 0.5) * self.step_px - 0.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class AnteriorResult(_Row):
    """One scan. Fields are named like the columns of results.csv, and need the whole chamber in view."""

    modality: Modality | None = None
    reason: str = ""
    acd_mm: float | None = None
    acw_mm: float | None = None
    aca_mm2: float | None = None
    lens_vault_mm: float | None = None
    pupil_mm: float | None = None
    cct_mm: float | None = None
    # Not columns.
    angles: tuple[AngleResult, ...] = field(default=(), repr=False)
    tissue_mask: np.ndarray | None = field(default=None, repr=False)  # `Label`, at the input's size
    tracing: Tracing | None = field(default=None, repr=False)
    missing: Mapping[str, str] = field(default_factory=dict, repr=False)
    drawings_px: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)


def _measures(result_type: type) -> tuple[str, ...]:
    names = (each.name for each in fields(result_type) if each.repr and each.name != "contact_gap_mm")
    return tuple(name for name in names if name.endswith(("_mm", "_mm2", "_deg", "_ratio")))


ANGLE_MEASURES = _measures(AngleResult)
CHAMBER_MEASURES = _measures(AnteriorResult)
UBM_ONLY_MEASURES = ANGLE_MEASURES[ANGLE_MEASURES.index("iris_lens_contact_mm") :]
