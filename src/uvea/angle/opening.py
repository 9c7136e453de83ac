"""How open an angle is: AOD, TISA, ARA, TIA and the length of iris contact."""

import numpy as np

from uvea.angle.landmarks import Landmarks
from uvea.angle.outlines import STEP_MM
from uvea.angle.result import Label
from uvea.angle.sections import Axes, Comb, angle_deg, fill_gaps, stretch
from uvea.angle.sheet import Sheet, Unmeasurable, need

_LOOSE_ROOT_MM = 0.1  # a mask may leave this much between the iris root and the wall
_CLEARLY_OPEN_MM = 0.15


class Wedge:
    """The fluid between wall and iris, on lines square to the chord from the spur to a point on the wall."""

    def __init__(self, marks: Landmarks, distance_mm: float, reach_mm: float) -> None:
        self.axes = Axes.through(marks.spur, marks.wall_point(distance_mm))
        comb = Comb(self.axes, -1.0, reach_mm)
        self.u, self.spur = comb.u, round(1.0 / STEP_MM)
        self.floor = comb.first(marks.iris_pieces, after=-0.5)
        # Behind the spur, the face of the ciliary body takes over from the wall.
        solid = [marks.wall, *marks.outlines[Label.CILIARY_BODY]]
        self.roof = comb.last(solid, before=self.floor + marks.contact_gap_mm)
        self.gap = np.maximum(self.floor - self.roof, 0)
        seen = np.flatnonzero(~np.isnan(self.gap))
        if len(seen) and seen[0] > self.spur and np.nanmin(self.gap[seen[0] :][:20]) < marks.contact_gap_mm:
            # The iris is stuck to the wall in front of the spur, which shuts all that lies behind.
            self.gap[self.spur : seen[0]] = self.roof[self.spur : seen[0]] = self.floor[
                self.spur : seen[0]
            ] = 0

    def area_mm2(self, start: int) -> float:
        gap_mm = self.gap[start:]
        if np.isnan(gap_mm).sum() * STEP_MM > _LOOSE_ROOT_MM:
            raise Unmeasurable("the iris is not outlined as far as the spur")
        return float(np.trapezoid(fill_gaps(gap_mm), dx=STEP_MM))


def measure_opening(marks: Landmarks, sheet: Sheet) -> None:
    for microns in (250, 500, 750):
        aod, tisa, spur_angle, ara, tia = names = (
            f"aod{microns}_mm",
            f"tisa{microns}_mm2",
            f"spur_angle{microns}_deg",
            f"ara{microns}_mm2",
            f"tia{microns}_deg",
        )
        with sheet.attempt(*names[: 1 if microns == 250 else None]):
            wedge = Wedge(marks, microns / 1000, microns / 1000)
            gap_mm = need(wedge.gap[-1], "the line from the wall misses the iris")
            sheet[aod] = aod_mm = gap_mm if gap_mm >= marks.contact_gap_mm else 0.0
            point, foot = sheet.drawings_mm[f"aod{microns}"] = wedge.axes.xy(
                wedge.u[[-1, -1]], np.array([0, aod_mm])
            )
            if microns == 250:
                continue
            sheet[spur_angle] = np.degrees(np.arctan2(aod_mm, wedge.u[-1]))
            if not aod_mm:
                sheet[tia] = 0
            sheet[tisa] = wedge.area_mm2(wedge.spur)
            u, roof, floor = (
                each[wedge.spur :: 5] for each in (wedge.u, fill_gaps(wedge.roof), fill_gaps(wedge.floor))
            )
            sheet.drawings_mm[f"tisa{microns}"] = wedge.axes.xy(
                np.r_[u, u[::-1], u[0]], np.r_[roof, floor[::-1], roof[0]]
            )

            narrowest_mm = np.nanmin(wedge.gap)
            if narrowest_mm > _LOOSE_ROOT_MM:
                raise Unmeasurable("the recess, where iris joins wall, is not outlined")
            shut = wedge.gap < narrowest_mm + marks.contact_gap_mm
            sheet[ara] = wedge.area_mm2(min(int(shut.argmax()), wedge.spur))
            if aod_mm:
                sheet[tia] = angle_deg(point, _recess(wedge, shut, marks.contact_gap_mm), foot)


def _recess(wedge: Wedge, shut: np.ndarray, contact_gap_mm: float) -> np.ndarray:
    """The tip of the open wedge. Pixels blunt it, so its two sides are run on until they meet."""
    start = int(np.flatnonzero(shut)[-1])
    u, gap_mm = wedge.u[start:], fill_gaps(wedge.gap)[start:]
    stop = int(np.append(gap_mm > gap_mm[0] + 4 * contact_gap_mm, True).argmax())
    tip_mm = u[0]
    if stop >= 4:
        slope, intercept = np.polyfit(u[:stop], gap_mm[:stop], 1)
        tip_mm = np.clip(-intercept / max(slope, 1e-3), u[0] - 0.15, u[0])
    return wedge.axes.xy(tip_mm, np.interp(tip_mm, wedge.u, fill_gaps(wedge.roof)))


def contact_length_mm(marks: Landmarks) -> tuple[float, bool]:
    """The length of wall in front of the spur that the iris touches, and whether its end is in view."""
    seen_mm = np.hypot(*(marks.forward[-1] - marks.spur))
    wedge = Wedge(marks, 0.75 if seen_mm > 0.76 else 0.3, min(seen_mm, 2.5))
    gap_mm, roof = wedge.gap[wedge.spur :], wedge.roof[wedge.spur :]
    seen = np.flatnonzero(~np.isnan(gap_mm))
    if np.sum(seen * STEP_MM < 0.75) * STEP_MM < 0.25:
        # In a small patch the iris of a wide angle leaves the picture before it is opposite the meshwork.
        gaps_mm = wedge.gap[~np.isnan(wedge.gap)]
        if marks.iris_ring.cut.any() and len(gaps_mm) and gaps_mm[-1] > _CLEARLY_OPEN_MM:
            return 0.0, True
        raise Unmeasurable("too little of the iris is in view opposite the meshwork")
    arc = stretch(roof)
    touching = gap_mm < marks.contact_gap_mm * arc
    return float(arc[touching].sum() * STEP_MM), not touching[seen[-10:]].any()
