"""What only ultrasound shows: the ciliary body, and what the back of the iris touches."""

import numpy as np

from uvea.angle.landmarks import Landmarks
from uvea.angle.outlines import STEP_MM, Ring, arc_lengths, nearest_ring
from uvea.angle.result import Label
from uvea.angle.sections import Axes, Comb, angle_deg, stretch
from uvea.angle.sheet import Sheet, Unmeasurable, need

_THICKNESSES = ("cbt0_mm", "cbt1000_mm", "cbt2000_mm", "cbt_max_mm")


def measure_behind_iris(marks: Landmarks, sheet: Sheet) -> None:
    with sheet.attempt("iris_lens_contact_mm"):
        marks.iris.need_whole()
        lens = need(marks.outlines[Label.LENS] or None, "no natural lens was found")
        sheet["iris_lens_contact_mm"] = _contact_mm(marks, lens)

    bodies = marks.outlines[Label.CILIARY_BODY]
    if not any(body.nearest(marks.spur)[1] < 1 for body in bodies):
        raise Unmeasurable("no ciliary body was found")
    with sheet.attempt(*_THICKNESSES):
        _measure_thickness(marks, bodies, sheet)

    iris = marks.iris
    with sheet.attempt("tcpd_mm", "icpd_mm"):
        line = Comb(iris.axes.at(marks.wall_point(0.5)), 0, 0)
        back_mm = need(line.last([iris.ring])[0], "the back of the iris is out of view")
        body_mm = line.first(bodies, after=back_mm - marks.contact_gap_mm)[0]
        sheet["tcpd_mm"] = need(body_mm, "its line misses the ciliary body")
        sheet["icpd_mm"] = body_mm - back_mm if body_mm - back_mm >= marks.contact_gap_mm else 0

    # The front face runs from the iris root to the innermost point of the processes.
    body = nearest_ring(bodies, iris.back[0])
    start, apex = body.nearest(iris.back[0])[0], int(iris.axes.uv(body.xy)[0].argmax())
    face = body.walk(start, apex, -1)
    if (
        not len(face)
        or (face[-1] != body.xy[apex]).any()
        or body.cut.take(apex + np.arange(-8, 9), mode="wrap").any()
    ):
        raise Unmeasurable("the front of the ciliary body is not all in view")
    sheet["iris_ciliary_contact_mm"] = contact_mm = _contact_mm(marks, bodies)
    sheet["iris_ciliary_contact_ratio"] = min(contact_mm / max(arc_lengths(face)[-1], STEP_MM), 1)
    sheet["tca_deg"] = (angle_deg(marks.wall_point(0.5), marks.spur, face) % 360).min()


def _contact_mm(marks: Landmarks, others: list[Ring]) -> float:
    iris = marks.iris
    comb = Comb(iris.axes, STEP_MM, iris.axes.uv(iris.back[-1])[0].item())
    back = comb.last([iris.ring])
    if np.isnan(back).all():
        raise Unmeasurable("the back of the iris is out of view")
    arc = stretch(back)
    gap_mm = comb.first(others, after=back - marks.contact_gap_mm) - back
    return float(arc[gap_mm < marks.contact_gap_mm * np.minimum(arc, 1.5)].sum() * STEP_MM)


def _measure_thickness(marks: Landmarks, bodies: list[Ring], sheet: Sheet) -> None:
    """Square to the sclera, every quarter of a millimetre behind the spur."""
    thickness_mm = []
    for behind_mm in np.arange(9) * 0.25:
        chord = marks.wall_point(-max(behind_mm + 0.25, 0.5)), marks.wall_point(-max(behind_mm - 0.25, 0))
        line = Comb(Axes.through(*chord).at(marks.wall_point(-behind_mm)), 0, 0)
        thickness_mm.append(line.last(bodies, before=3.0)[0])
        if behind_mm.is_integer():
            name = _THICKNESSES[int(behind_mm)]
            with sheet.attempt(name):
                sheet[name] = need(thickness_mm[-1], "its line misses the ciliary body, or leaves the scan")
        # The body is thickest within a millimetre of the spur, so that much must be in view.
        if behind_mm >= 1 and not np.isnan(thickness_mm[1:5]).any():
            sheet["cbt_max_mm"] = np.nanmax(thickness_mm)
    need(sheet.values.get("cbt_max_mm"), "the back of the ciliary body is not all in view")
