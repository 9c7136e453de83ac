"""From a label mask, spurs and a spacing to the biometry of the anterior segment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from uvea.angle import scale
from uvea.angle.behind_iris import measure_behind_iris
from uvea.angle.chamber import measure_chamber
from uvea.angle.criteria import CLOSURE, CONTACT_GAP_MM, call_closure, call_mechanisms
from uvea.angle.iris import measure_iris
from uvea.angle.landmarks import Landmarks
from uvea.angle.opening import contact_length_mm, measure_opening
from uvea.angle.outlines import Outlines, Ring, trace_outlines
from uvea.angle.refraction import Refractor
from uvea.angle.result import (
    ANGLE_MEASURES,
    CHAMBER_MEASURES,
    UBM_ONLY_MEASURES,
    AngleResult,
    AnteriorResult,
    Label,
    Refraction,
    ScanModality,
    Side,
)
from uvea.angle.sheet import Sheet, Unmeasurable, need, summarise
from uvea.errors import UveaError

MAX_SIDE_PX = 8192
_NO_SCALE = "no pixel spacing: export as DICOM, or give --spacing-mm X,Y or --device-profile"
_NO_REFRACTION = "it is not known whether refraction was corrected: give --refraction corrected or raw"
_MIRRORS: dict[Side, tuple[int, int]] = {"left": (1, 1), "right": (-1, 1)}


def measure_anterior(
    mask: np.ndarray,
    spurs_px: Mapping[Side, ArrayLike | None],
    *,
    modality: ScanModality,
    spacing_mm: tuple[float, float] | None,
    refraction: Refraction | None = None,
    visible: np.ndarray | None = None,
    contact_gap_mm: float = CONTACT_GAP_MM,
    apparent_mm: tuple[float, float] | None = None,
    span_px: np.ndarray | None = None,
) -> AnteriorResult:
    """Measure each angle, and the chamber when both are in view.

    What the scan cannot support is None, with its reason in `missing`. Without a scale to trust, lengths,
    areas and angles are all None and closure is still called. Only a wrong call raises UveaError.

    Args:
        mask: Values of `Label`, with the cornea above the iris. The iris keeps its label where it touches.
        spurs_px: (x, y) of the scleral spur on each side of the image that shows an angle. None for a spur
            that could not be found gives an ungradable angle.
        modality: Nothing behind the iris is measured in "asoct".
        spacing_mm: (x, y) size of a pixel; for raw OCT, y is optical path. None if unknown.
        refraction: Whether an OCT scan is "raw" or already "corrected". None if unknown. Ignored for "ubm".
        visible: False on margins and under eyelids, where tissue is cut off rather than absent.
        contact_gap_mm: Tissues nearer than this touch. Raised to 0.6 pixels in a coarse scan.
        apparent_mm: The spacing that the anatomy suggests. It checks `spacing_mm`, or stands in for it to
            call closure. No length is ever reported from it.
        span_px: (x, y) from spur to spur, roughly. It checks `spacing_mm` when one of them is None.
    """
    spurs = _checked(mask, spurs_px, modality, spacing_mm, refraction, visible, contact_gap_mm)
    ubm = modality == "ubm"
    labels = [Label.WALL, Label.IRIS, Label.LENS, *([Label.CILIARY_BODY] if ubm else [])]
    outlines_px = trace_outlines(mask, None if visible is None else visible.astype(bool, copy=False), labels)
    space, doubt = _choose_space(
        outlines_px[Label.WALL], spurs, spacing_mm, apparent_mm, span_px, "corrected" if ubm else refraction
    )

    measures = [name for name in ANGLE_MEASURES if ubm or name not in UBM_ONLY_MEASURES]
    sheets = {side: Sheet() for side in _MIRRORS if side in spurs_px}
    marks: dict[Side, Landmarks] = {}
    outlines = space.outlines(outlines_px) if space else {}
    for side, sheet in sheets.items():
        with sheet.attempt("closed", *measures):
            spur_px = need(spurs.get(side), "the scleral spur is hidden or out of frame")
            space = need(space, doubt or "")
            sided = (
                outlines if side == "left" else {k: [r.mirrored() for r in v] for k, v in outlines.items()}
            )
            gap_mm = max(contact_gap_mm, 0.6 * max(space.spacing_mm))
            marks[side] = Landmarks(sided, space.to_mm(spur_px) * _MIRRORS[side], gap_mm)
            if doubt:
                sheet.withdraw(measures, doubt)
            else:
                _measure_angle(marks[side], sheet, ubm)

    chamber = Sheet()
    with chamber.attempt(*CHAMBER_MEASURES):
        if len(marks) < 2 or doubt:
            raise Unmeasurable(
                doubt if doubt and len(spurs) == 2 else "two measurable angles are not in view"
            )
        measure_chamber(marks["left"], marks["right"], chamber)
    scale.withdraw_impossible(chamber)

    angles = []
    for side, sheet in sheets.items():
        angle = _call_angle(side, marks.get(side), sheet, spurs.get(side), trusted=not doubt)
        if space and not doubt:
            angle = call_mechanisms(angle, ubm=ubm, lens_vault_mm=chamber.values.get("lens_vault_mm"))
            angle = replace(angle, drawings_px=space.drawings_px(sheet, side))
        angles.append(angle)
    warning = None if ubm else scale.refraction_doubt(chamber.values.get("cct_mm"), refraction)
    # A scan of one angle is not at fault for having no chamber.
    reason = summarise(chamber.missing) if len(sheets) != 1 else doubt
    return AnteriorResult(
        modality=modality,
        reason="; ".join(filter(None, (reason, warning))),
        angles=tuple(angles),
        missing=chamber.missing,
        drawings_px=space.drawings_px(chamber, "left") if space else {},
        **chamber.values,
    )


@dataclass(frozen=True)
class _Space:
    """Takes pixels to true millimetres, and back."""

    spacing_mm: scale.Spacing
    refractor: Refractor | None = None

    def to_mm(self, points_px: np.ndarray) -> np.ndarray:
        points_mm = points_px * self.spacing_mm
        return self.refractor.correct(points_mm) if self.refractor else points_mm

    def rings(self, rings_px: list[Ring]) -> list[Ring]:
        rings = [Ring(ring.xy * self.spacing_mm, ring.cut) for ring in rings_px]
        return [(self.refractor.correct_ring(ring) if self.refractor else ring).resampled() for ring in rings]

    def outlines(self, outlines_px: Outlines) -> Outlines:
        return {label: self.rings(rings) for label, rings in outlines_px.items()}

    def drawings_px(self, sheet: Sheet, side: Side) -> dict[str, np.ndarray]:
        paths_mm = {name: path * _MIRRORS[side] for name, path in sheet.drawings_mm.items()}
        if self.refractor and paths_mm:  # all at once, as each call iterates
            raw_mm = self.refractor.uncorrect(np.concatenate(list(paths_mm.values())))
            ends = np.cumsum([len(path) for path in paths_mm.values()])
            paths_mm = dict(zip(paths_mm, np.split(raw_mm, ends), strict=False))
        return {name: path / self.spacing_mm for name, path in paths_mm.items()}


def _choose_space(
    wall_px: list[Ring],
    spurs_px: Mapping[Side, np.ndarray],
    spacing_mm: scale.Spacing | None,
    apparent_mm: scale.Spacing | None,
    span_px: np.ndarray | None,
    refraction: Refraction | None,
) -> tuple[_Space | None, str | None]:
    """The space to work in, and the reason if its millimetres must not be reported."""
    problem = (
        _NO_SCALE
        if spacing_mm is None
        else scale.scale_problem(wall_px, spurs_px, spacing_mm, apparent_mm, span_px)
    )
    if spacing_mm is None or problem:
        working_mm = apparent_mm or scale.working_spacing(wall_px, spurs_px)
        return _Space(working_mm) if working_mm else None, problem
    space = _Space(spacing_mm)
    if refraction != "raw":
        return space, None if refraction else _NO_REFRACTION
    try:
        return _Space(spacing_mm, Refractor(space.rings(wall_px))), None
    except Unmeasurable as error:
        return space, str(error)


def _measure_angle(marks: Landmarks, sheet: Sheet, ubm: bool) -> None:
    measure_opening(marks, sheet)
    with sheet.attempt(*(name for name in ANGLE_MEASURES if name not in ("itc_mm", *UBM_ONLY_MEASURES))):
        measure_iris(marks, sheet)
    if ubm:
        with sheet.attempt(*UBM_ONLY_MEASURES):
            measure_behind_iris(marks, sheet)
    scale.withdraw_impossible(sheet)


def _call_angle(
    side: Side, marks: Landmarks | None, sheet: Sheet, spur_px: np.ndarray | None, *, trusted: bool
) -> AngleResult:
    """Closure needs less than a reportable contact length does: a rough scale, or a lower bound."""
    angle = AngleResult(side=side, status="ungradable")
    if marks:
        with sheet.attempt("closed", "itc_mm"):
            contact_mm, ends_in_view = contact_length_mm(marks)
            if ends_in_view or contact_mm >= CLOSURE.threshold:
                angle = replace(call_closure(AngleResult(side=side, itc_mm=contact_mm)), itc_mm=None)
                sheet.values["closed"] = angle.closed
            if not ends_in_view:
                raise Unmeasurable("the contact between iris and wall runs out of view")
            if trusted:
                sheet["itc_mm"] = contact_mm
        if trusted:
            sheet["contact_gap_mm"] = marks.contact_gap_mm
    if spur_px is not None:
        sheet["spur_x_px"], sheet["spur_y_px"] = spur_px
    return replace(angle, reason=summarise(sheet.missing), missing=sheet.missing, **sheet.values)


def _checked(
    mask: np.ndarray,
    spurs_px: Mapping[Side, ArrayLike | None],
    modality: str,
    spacing_mm: scale.Spacing | None,
    refraction: str | None,
    visible: np.ndarray | None,
    contact_gap_mm: float,
) -> dict[Side, np.ndarray]:
    """Refuse a wrong call, and return the spurs that are in frame."""
    if mask.ndim != 2 or not 0 < min(mask.shape) <= max(mask.shape) <= MAX_SIDE_PX:
        raise UveaError(
            f"The mask has shape {mask.shape}. Give one channel, at most {MAX_SIDE_PX} pixels a side."
        )
    if mask.dtype.kind not in "iu" or mask.min() < 0 or mask.max() > max(Label):
        raise UveaError(
            "The mask holds values that are not labels. Use the whole numbers 0 background, 1 cornea and "
            "sclera, 2 iris, 3 ciliary body, 4 lens."
        )
    if visible is not None and visible.shape != mask.shape:
        raise UveaError(f"`visible` has shape {visible.shape}. Give it the mask's, {mask.shape}.")
    if modality not in get_args(ScanModality):
        raise UveaError(f"Cannot measure the angle in '{modality}' images. Choose asoct or ubm.")
    if refraction not in (None, *get_args(Refraction)):
        raise UveaError(f"Refraction cannot be '{refraction}'. Choose corrected or raw, or None if unknown.")
    if spacing_mm is not None and (
        np.shape(spacing_mm) != (2,) or not all(0 < s < np.inf for s in spacing_mm)
    ):
        raise UveaError(
            f"The spacing is {spacing_mm}. Give (x, y) in millimetres, above 0, or None if unknown."
        )
    if not 0 <= contact_gap_mm <= 0.1:
        raise UveaError(f"The contact gap is {contact_gap_mm} mm. Choose 0 to 0.1.")
    spurs = {side: np.asarray(spur, float) for side, spur in spurs_px.items() if spur is not None}
    if spurs_px.keys() - _MIRRORS.keys() or any(spur.shape != (2,) for spur in spurs.values()):
        raise UveaError(
            "Give the spurs as {'left': (x, y), 'right': (x, y)}, leaving out a side with no angle."
        )
    last_px = np.array(mask.shape[::-1]) - 0.5
    spurs = {side: spur for side, spur in spurs.items() if ((spur >= -0.5) & (spur <= last_px)).all()}
    if len(spurs) == 2 and spurs["left"][0] >= spurs["right"][0]:
        raise UveaError(
            "The left spur is not to the left of the right one. Sides are those of the image: swap them."
        )
    return spurs
