"""The whole anterior chamber: width, depth, area, lens vault, pupil and central cornea."""

import numpy as np

from uvea.angle.landmarks import Landmarks
from uvea.angle.outlines import STEP_MM
from uvea.angle.result import Label
from uvea.angle.sections import Axes, Comb, fill_gaps
from uvea.angle.sheet import Sheet, Unmeasurable

_CENTRE_MM = 1.0  # surfaces are fitted this far to either side of the axis
_ROUGHEST_MM = 0.025  # these surfaces are smooth, so a rougher outline is a guess


def measure_chamber(left: Landmarks, right: Landmarks, sheet: Sheet) -> None:
    """`right` is mirrored, as all Landmarks of a right angle are."""
    outlines, right_spur = left.outlines, right.spur * (-1, 1)
    axes = Axes.through(left.spur, right_spur).at((left.spur + right_spur) / 2)
    sheet["acw_mm"] = width_mm = np.hypot(*(right_spur - left.spur))
    sheet.drawings_mm["acw"] = np.array([left.spur, right_spur])
    comb = Comb(axes, -width_mm / 2 - 1, width_mm / 2 + 1)
    lens = comb.first(outlines[Label.LENS])

    with sheet.attempt("pupil_mm"):
        left.iris.need_whole()
        right.iris.need_whole()
        tips = []
        for points, inward in ((left.iris_ring.xy, 1), (right.iris_ring.xy * (-1, 1), -1)):
            u, v = axes.uv(points)
            reach_mm = (inward * u).max()
            tips.append(np.array([inward * reach_mm, v[inward * u > reach_mm - 0.01].mean()]))
        sheet["pupil_mm"] = np.hypot(*(tips[1] - tips[0]))

    with sheet.attempt("lens_vault_mm"):
        lens_front = _central_surface(comb.u, lens, "natural lens")
        sheet["lens_vault_mm"] = -lens_front(np.linspace(-_CENTRE_MM, _CENTRE_MM, 101)).min()

    with sheet.attempt("cct_mm", "acd_mm", "aca_mm2"):
        back_mm = _central_surface(comb.u, comb.last(outlines[Label.WALL], before=0.0), "central cornea")(0)
        with sheet.attempt("cct_mm"):
            sheet["cct_mm"] = back_mm - _central_surface(
                comb.u, comb.first(outlines[Label.WALL]), "corneal apex"
            )(0)
        lens_mm = _central_surface(comb.u, lens, "natural lens")(0)
        sheet["acd_mm"] = lens_mm - back_mm
        sheet.drawings_mm["acd"] = axes.xy(np.zeros(2), np.array([back_mm, lens_mm]))

        iris = comb.first(outlines[Label.IRIS])
        floor = np.fmin(iris, lens)
        solid = outlines[Label.WALL] + outlines[Label.CILIARY_BODY]
        gap_mm = np.maximum(floor - comb.last(solid, before=floor + left.contact_gap_mm), 0)
        inside = np.flatnonzero(~np.isnan(iris))
        gap_mm = gap_mm[inside[0] : inside[-1] + 1] if len(inside) else gap_mm
        if np.isnan(gap_mm).sum() * STEP_MM > 1 or len(gap_mm) * STEP_MM < width_mm - 1:
            raise Unmeasurable("the chamber is not outlined all round")
        sheet["aca_mm2"] = fill_gaps(gap_mm).sum() * STEP_MM


def _central_surface(u: np.ndarray, v: np.ndarray, name: str) -> np.poly1d:
    """A parabola, which bridges the flare through the apex and is not pulled by it."""
    usable = (np.abs(u) <= _CENTRE_MM) & ~np.isnan(v)
    u, v = u[usable], v[usable]
    if min(np.sum(u < 0), np.sum(u > 0)) * STEP_MM < 0.2:
        raise Unmeasurable(f"the {name} was not found on the axis")
    kept = np.ones(len(u), bool)
    for _ in range(4):
        fit = np.poly1d(np.polyfit(u[kept], v[kept], 2))
        residuals = np.abs(fit(u) - v)
        kept = residuals <= max(2.5 * np.median(residuals), 0.01)
    if np.median(residuals) > _ROUGHEST_MM:
        raise Unmeasurable(f"the {name} is too faint to outline")
    return fit
