"""The wall and the iris round one spur, in millimetres, mirrored if need be to put the pupil on the right."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uvea.angle.outlines import STEP_MM, Outlines, Ring, nearest_ring
from uvea.angle.result import Label
from uvea.angle.sections import Axes, leaves_circle
from uvea.angle.sheet import Unmeasurable, need

SPUR_REACH_MM = 0.25  # a spur farther than this from the wall disagrees with the mask
_IRIS_REACH_MM = 1.2
_IRIS_LENGTH_MM = (1.2, 6.3)  # from the spur to the pupil


@dataclass(frozen=True, eq=False)
class Iris:
    ring: Ring
    front: np.ndarray  # both surfaces run from the root towards the pupil, as far as they are in view
    back: np.ndarray
    axes: Axes  # from the back corner of the root, along the outermost millimetre of the back surface
    flaw: str | None  # why the pupil's margin is unknown

    def need_whole(self) -> None:
        if self.flaw:
            raise Unmeasurable(self.flaw)


class Landmarks:
    def __init__(self, outlines: Outlines, spur: np.ndarray, contact_gap_mm: float) -> None:
        self.outlines, self.contact_gap_mm = outlines, contact_gap_mm
        for label, name in ((Label.WALL, "cornea or sclera"), (Label.IRIS, "iris")):
            if not outlines[label]:
                raise Unmeasurable(f"no {name} was found")
        self.wall = nearest_ring(outlines[Label.WALL], spur)
        index, distance_mm = self.wall.nearest(spur)
        if distance_mm > SPUR_REACH_MM:
            raise Unmeasurable(f"the scleral spur lies {distance_mm:.2f} mm from the wall of the eye")
        reach = min(round(3 / STEP_MM), len(self.wall.xy) // 2)
        self.forward = self.wall.walk(index, index + reach, 1)
        self.backward = self.wall.walk(index, index - reach, -1)
        if min(len(self.forward), len(self.backward)) < 2:
            raise Unmeasurable("the scleral spur is at the edge of the scan")
        # The nearest point of the wall, between its samples.
        tangent = Axes.through(self.backward[1], self.forward[1]).at(self.forward[0])
        self.spur = tangent.xy(tangent.uv(spur)[0], 0.0)
        self.iris_pieces = [
            ring for ring in outlines[Label.IRIS] if ring.nearest(self.spur)[1] <= _IRIS_REACH_MM
        ]
        if not self.iris_pieces:
            raise Unmeasurable("no iris was found near the scleral spur")
        self.iris_ring = self.iris_pieces[0]  # the largest

    def wall_point(self, distance_mm: float) -> np.ndarray:
        """At a straight distance from the spur: towards the cornea if positive."""
        if distance_mm == 0:
            return self.spur
        path, way = (self.forward, "in front of") if distance_mm > 0 else (self.backward, "behind")
        point = leaves_circle(path, self.spur, abs(distance_mm))
        return need(point, f"too little of the wall is in view {way} the spur")

    @cached_property
    def iris(self) -> Iris:
        ring = self.iris_ring
        from_spur_mm = np.hypot(*(ring.xy - self.spur).T)
        length_mm = from_spur_mm.max()
        if length_mm < from_spur_mm.min() + 0.6:
            raise Unmeasurable("too little of the iris is in view")
        outermost = from_spur_mm < from_spur_mm.min() + 0.9
        # A first guess at the iris's direction finds the corner that gives a better one.
        axes = Axes.through(
            ring.xy[from_spur_mm < from_spur_mm.min() + 0.5].mean(axis=0), ring.xy.mean(axis=0)
        )
        for _ in range(2):
            heel = _corner(ring, axes, (-1, 1), outermost)
            back = ring.walk(heel, int(from_spur_mm.argmax()), 1)
            if len(back) < 0.4 / STEP_MM:
                raise Unmeasurable("too little of the iris is in view")
            point = leaves_circle(back, back[0], 1.0)
            axes = Axes.through(back[0], back[-1] if point is None else point)

        chord = Axes.through(axes.origin, ring.xy[from_spur_mm.argmax()])
        innermost = from_spur_mm > length_mm - 0.3
        tip = _corner(ring, chord, (1, 1), innermost)
        front = ring.walk(_corner(ring, axes, (-1, -0.45), outermost), tip, -1)
        if len(front) < 2:
            raise Unmeasurable("the root of the iris is out of view")
        flaw = None
        others = (other for other in self.outlines[Label.IRIS] if other is not ring)
        if ring.cut.any():
            flaw = "the iris is not in view from root to pupil"
        elif length_mm > _IRIS_LENGTH_MM[1]:
            flaw = "the scan does not pass through the pupil"
        elif length_mm < _IRIS_LENGTH_MM[0] or any(
            other.nearest(end)[1] < 0.5 for other in others for end in ring.xy[[heel, tip]]
        ):
            flaw = "the outline of the iris is broken"
        return Iris(ring, front, ring.walk(heel, tip, 1), axes, flaw)


def _corner(ring: Ring, axes: Axes, towards: tuple[float, float], among: np.ndarray) -> int:
    u, v = axes.uv(ring.xy)
    return int(np.where(among, towards[0] * u + towards[1] * v, -np.inf).argmax())
