"""Closure and its mechanisms, from thresholds on the biometry.

These are geometric criteria. They have not been validated against clinicians, and each `p_` value is a
graded distance from a threshold (0.5 on it), not a calibrated probability.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from uvea.angle.result import AngleResult, Mechanism

GEOMETRIC = "geometric criteria, not validated against clinicians"
CONTACT_GAP_MM = 0.015  # about one axial resolution cell: no scan shows a thinner film of fluid
BORDERLINE_CONTACT_MM = 0.1
PLATEAU_BEND_DEG = 15.0
LENS_DRIVEN_VAULT_MM = 1.0


@dataclass(frozen=True)
class Criterion:
    """Met when one measure reaches a threshold."""

    measure: str
    threshold: float
    softness: float  # this far past the threshold scores 0.73

    def score(self, angle: AngleResult) -> float | None:
        value = getattr(angle, self.measure)
        if value is None:
            return None
        return 0.5 + 0.5 * math.tanh((value - self.threshold) / (2 * self.softness))

    def met(self, angle: AngleResult) -> bool | None:
        value = getattr(angle, self.measure)
        return None if value is None else value >= self.threshold


CLOSURE = Criterion("itc_mm", 0.25, 0.05)  # a third of a 0.75 mm meshwork
MECHANISMS = {
    "pb": Criterion("iris_curvature_mm", 0.30, 0.04),
    "tpi": Criterion("it750_mm", 0.50, 0.03),
    "alcb": Criterion("iris_ciliary_contact_mm", 0.30, 0.06),
}


def combine_mechanisms(*, pb: bool, tpi: bool, alcb: bool) -> Mechanism:
    """ACM-Assessor's integrated class."""
    if pb:
        return "multiple" if tpi or alcb else "pure_pb"
    return "pure_non_pb" if tpi or alcb else "other"


def call_closure(angle: AngleResult) -> AngleResult:
    """Fill `p_closed`, `closed` and `borderline` from the length of iris contact."""
    if angle.itc_mm is None:
        return angle
    closed = CLOSURE.met(angle)
    borderline = not closed and angle.itc_mm >= BORDERLINE_CONTACT_MM
    return replace(
        angle, p_closed=CLOSURE.score(angle), closed=closed, borderline=borderline, basis=GEOMETRIC
    )


def call_mechanisms(
    angle: AngleResult,
    *,
    ubm: bool,
    lens_vault_mm: float | None,
    scores: Mapping[str, float | None] | None = None,
) -> AngleResult:
    """Say why a closed angle is closed. Only the lens's part can be judged without ultrasound.

    `scores` stand in for the criteria of the mechanisms that they name.
    """
    angle = replace(angle, p_pb=None, p_tpi=None, p_alcb=None, mechanism=None, plateau=None, lens_driven=None)
    if not angle.closed:
        return angle
    if lens_vault_mm is not None:
        angle = replace(angle, lens_driven=lens_vault_mm >= LENS_DRIVEN_VAULT_MM)
    if not ubm:
        return angle
    p_pb, p_tpi, p_alcb = ((scores or {}).get(name, rule.score(angle)) for name, rule in MECHANISMS.items())
    if p_pb is None and "pb" not in (scores or {}):
        p_pb = _pb_within_bounds(angle)
    angle = replace(angle, p_pb=p_pb, p_tpi=p_tpi, p_alcb=p_alcb)
    if p_pb is None or p_tpi is None or p_alcb is None:
        return angle
    pb, alcb, bend_deg = p_pb >= 0.5, p_alcb >= 0.5, angle.iris_root_bend_deg
    return replace(
        angle,
        mechanism=combine_mechanisms(pb=pb, tpi=p_tpi >= 0.5, alcb=alcb),
        plateau=None if bend_deg is None else alcb and not pb and bend_deg >= PLATEAU_BEND_DEG,
    )


def _pb_within_bounds(angle: AngleResult) -> float | None:
    """Of an iris that runs out of view: called only if the unseen part could not change the call."""
    least, most = (
        MECHANISMS["pb"].score(replace(angle, iris_curvature_mm=bound))
        for bound in (angle.least_curvature_mm, angle.most_curvature_mm)
    )
    if least is None or most is None:
        return None
    return least if least >= 0.5 else most if most < 0.5 else None
