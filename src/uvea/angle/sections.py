"""Lines and circles cutting outlines, in millimetres."""

from dataclasses import dataclass

import numpy as np

from uvea.angle.outlines import STEP_MM, Ring


@dataclass(frozen=True, eq=False)
class Axes:
    """Coordinates u along a direction and v square to it: downwards, when u runs to the right."""

    origin: np.ndarray
    along: np.ndarray

    @classmethod
    def through(cls, origin: np.ndarray, point: np.ndarray) -> "Axes":
        return cls(origin, (point - origin) / np.hypot(*(point - origin)))

    @property
    def down(self) -> np.ndarray:
        return np.array([-self.along[1], self.along[0]])

    def at(self, origin: np.ndarray) -> "Axes":
        return Axes(origin, self.along)

    def uv(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = points - self.origin
        return offsets @ self.along, offsets @ self.down

    def xy(self, u: np.ndarray | float, v: np.ndarray | float) -> np.ndarray:
        return self.origin + np.multiply.outer(u, self.along) + np.multiply.outer(v, self.down)


class Comb:
    """Lines of constant u, STEP_MM apart, one through the origin. NaN is a line that meets nothing."""

    def __init__(self, axes: Axes, start_mm: float, stop_mm: float) -> None:
        self._axes, self._first = axes, round(start_mm / STEP_MM)
        self.u = np.arange(self._first, round(stop_mm / STEP_MM) + 1) * STEP_MM

    def first(self, rings: list[Ring], after: np.ndarray | float = -np.inf) -> np.ndarray:
        """The v at which each line first meets an outline. NaN if the picture ends there."""
        return self._extreme(rings, after, 1)

    def last(self, rings: list[Ring], before: np.ndarray | float = np.inf) -> np.ndarray:
        return -self._extreme(rings, -before, -1)

    def _extreme(self, rings: list[Ring], limit: np.ndarray | float, sign: int) -> np.ndarray:
        limits = np.broadcast_to(limit, self.u.shape)
        seen, unseen = np.full((2, len(self.u)), np.inf)
        for ring in rings:
            u, v = self._axes.uv(ring.xy)
            line, v, edge = _grid_crossings(u / STEP_MM - self._first, sign * v)
            keep = (line >= 0) & (line < len(self.u))
            keep[keep] = v[keep] >= limits[line[keep]]
            for found, chosen in ((seen, keep & ~ring.cut[edge]), (unseen, keep & ring.cut[edge])):
                np.minimum.at(found, line[chosen], v[chosen])
        return np.where(seen < unseen, seen, np.nan)


def _grid_crossings(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where a closed outline, in steps under 1, crosses whole values of u: that value, v and the edge."""
    cell = np.floor(u).astype(int)
    edge = np.flatnonzero(cell != np.roll(cell, -1))
    after = (edge + 1) % len(u)
    line = np.maximum(cell[edge], cell[after])
    return line, v[edge] + (v[after] - v[edge]) * (line - u[edge]) / (u[after] - u[edge]), edge


def leaves_circle(points: np.ndarray, centre: np.ndarray, radius_mm: float) -> np.ndarray | None:
    """Where a path last leaves a circle. None if it never enters, or ends inside."""
    distances = np.hypot(*(points - centre).T)
    within = np.flatnonzero(distances < radius_mm)
    if not len(within) or within[-1] == len(points) - 1:
        return None
    index = within[-1]
    share = (radius_mm - distances[index]) / (distances[index + 1] - distances[index])
    return points[index] + share * (points[index + 1] - points[index])


def angle_deg(first: np.ndarray, apex: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From the arm through `first` to the arm through each `second`, clockwise on screen."""
    u, v = Axes.through(apex, first).uv(second)
    return np.degrees(np.arctan2(v, u))


def fill_gaps(values: np.ndarray) -> np.ndarray:
    """Bridge each run of NaN with a straight line."""
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known])


def stretch(v: np.ndarray) -> np.ndarray:
    """The arc length of a comb's curve for each unit of u, read over enough of it to ignore pixel steps."""
    padded = np.pad(fill_gaps(v), 10, mode="reflect", reflect_type="odd")
    return np.hypot(1, (padded[20:] - padded[:-20]) / (20 * STEP_MM))
