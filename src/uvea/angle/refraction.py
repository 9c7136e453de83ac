"""Refraction correction for raw AS-OCT, whose columns are beams and whose depth is optical path."""

import numpy as np

from uvea.angle.outlines import Ring
from uvea.angle.sections import Axes, Comb
from uvea.angle.sheet import Unmeasurable

CORNEA_INDEX = 1.389  # group indices at 1310 nm
AQUEOUS_INDEX = 1.343
_NODE_MM = 0.1
_SMOOTHING_MM = 0.3
_BRIDGE_MM = 0.4  # how far from any sight of the outer surface a beam is still trusted


class Refractor:
    """Bends each beam by Snell's law at the two surfaces of the wall. Points are (x, depth) in mm."""

    def __init__(self, wall: list[Ring]) -> None:
        """`wall` is the raw outline of cornea and sclera, resampled."""
        x_mm = np.concatenate([ring.xy[:, 0] for ring in wall] or [np.zeros(1)])
        comb = Comb(Axes(np.zeros(2), np.array([1.0, 0.0])), x_mm.min(), x_mm.max())
        u, outer, inner = comb.u[::5], comb.first(wall)[::5], comb.last(wall)[::5]
        seen_mm = u[~np.isnan(outer)]
        if min(len(seen_mm), np.sum(~np.isnan(inner))) < 40:
            raise Unmeasurable("refraction cannot be corrected, as the surface of the eye is out of view")
        self._x_mm = nodes = np.linspace(u[0], u[-1], int((u[-1] - u[0]) / _NODE_MM) + 2)
        self._unseen = np.abs(nodes[:, None] - seen_mm).min(axis=1) > _BRIDGE_MM
        self._outer_mm, slope = _local_fit(u, outer, nodes)
        inner_mm, _ = _local_fit(u, inner, nodes)
        self._wall_mm = np.maximum(inner_mm - self._outer_mm, 0) / CORNEA_INDEX

        # Directions are complex numbers, x + i * depth.
        self._in_wall = _bend(np.full(len(nodes), 1j), 1 + 1j * slope, 1 / CORNEA_INDEX)
        exits = nodes + 1j * self._outer_mm + self._wall_mm * self._in_wall
        self._in_aqueous = _bend(self._in_wall, np.gradient(exits), CORNEA_INDEX / AQUEOUS_INDEX)

    def correct(self, points_mm: np.ndarray) -> np.ndarray:
        x_mm, path_mm = points_mm.T
        outer_mm, wall_mm, in_wall, in_aqueous = (
            np.interp(x_mm, self._x_mm, each)
            for each in (self._outer_mm, self._wall_mm, self._in_wall, self._in_aqueous)
        )
        air_mm = np.minimum(path_mm, outer_mm)
        wall_mm = np.minimum((path_mm - air_mm) / CORNEA_INDEX, wall_mm)
        aqueous_mm = (path_mm - air_mm - wall_mm * CORNEA_INDEX) / AQUEOUS_INDEX
        true = x_mm + 1j * air_mm + wall_mm * in_wall + aqueous_mm * in_aqueous
        return np.stack([true.real, true.imag], axis=-1)

    def correct_ring(self, ring: Ring) -> Ring:
        """What lies under unseen surface counts as out of view."""
        unseen = np.interp(ring.xy[:, 0], self._x_mm, self._unseen) > 0.5
        return Ring(self.correct(ring.xy), ring.cut | unseen)

    def uncorrect(self, points_mm: np.ndarray) -> np.ndarray:
        """Where true points appear in the raw scan."""
        raw_mm = points_mm.copy()
        for _ in range(20):  # correction is near enough to the identity for this to converge
            raw_mm += points_mm - self.correct(raw_mm)
        return raw_mm


def _bend(direction: np.ndarray, tangent: np.ndarray, index_ratio: float) -> np.ndarray:
    """Snell's law: the part of a unit direction that lies along the surface is scaled by the ratio."""
    tangent = tangent / np.abs(tangent)
    sine = np.clip(index_ratio * (direction / tangent).real, -1, 1)
    return tangent * (sine + 1j * np.sqrt(1 - sine**2))


def _local_fit(x: np.ndarray, y: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Height and slope at each node, by local parabolas. A second pass drops spikes, such as flare."""
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    offsets = x - nodes[:, None]
    # Long tails carry the fit across gaps.
    nearness = 1 / np.square(np.square(1 + np.square(offsets / _SMOOTHING_MM) / 2)) ** 2
    trust = np.ones(len(x))
    for _ in range(2):
        terms = [nearness * trust]
        for _ in range(4):
            terms.append(terms[-1] * offsets)
        moments = np.stack([term.sum(axis=1) for term in terms], axis=1)
        targets = np.stack([term @ y for term in terms[:3]], axis=1)
        normal = moments[:, np.add.outer(np.arange(3), np.arange(3))]
        height, slope, _ = np.linalg.solve(normal, targets[..., None])[..., 0].T
        trust = 1 / (1 + ((y - np.interp(x, nodes, height)) / 0.04) ** 4)
    return height, slope
