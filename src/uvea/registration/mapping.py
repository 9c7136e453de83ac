"""Smooth maps from one picture to another: polynomials, with a homography as a special case."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

MAX_DEGREE = 7
# The powers of x and y in each term, in order of degree.
POWERS = np.array([(degree - y, y) for degree in range(MAX_DEGREE + 1) for y in range(degree + 1)])


def term_count(degree: int) -> int:
    return (degree + 1) * (degree + 2) // 2


def terms(points: np.ndarray, count: int) -> np.ndarray:
    """(n, count): 1, x, y, x², xy, y² and so on."""
    x, y = POWERS[:count].T
    across, down = (np.vander(points[:, axis], y.max() + 1, increasing=True) for axis in range(2))
    return np.asarray(across[:, x] * down[:, y])


@dataclass(frozen=True, eq=False)
class Mapping:
    """With u = (point - centre) / radius, `terms(u) @ coefficients` is (x, y, w) and gives (x / w, y / w)."""

    coefficients: np.ndarray
    centre: tuple[float, float] = (0.0, 0.0)
    radius: float = 1.0

    @classmethod
    def polynomial(cls, coefficients: np.ndarray) -> Self:
        return cls(np.c_[coefficients, np.eye(len(coefficients), 1)])

    @classmethod
    def homography(cls, matrix: np.ndarray) -> Self:
        return cls(matrix.T[[2, 0, 1]])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        mapped = terms((points - self.centre) / self.radius, len(self.coefficients)) @ self.coefficients
        return np.asarray(mapped[:, :2] / mapped[:, 2:])

    def planes(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each column x and row y goes, as the two maps that `cv2.remap` takes."""
        powers = POWERS[: len(self.coefficients)]
        table = np.zeros((3, powers.max() + 1, powers.max() + 1), np.float32)
        table[:, powers[:, 1], powers[:, 0]] = self.coefficients.T
        across, down = (
            np.vander((axis - centre) / self.radius, table.shape[1], increasing=True).astype(np.float32)
            for axis, centre in zip((xs, ys), self.centre, strict=True)
        )
        x, y, w = down @ table @ across.T
        return x / w, y / w

    def slopes(self, points: np.ndarray) -> np.ndarray:
        """(n, 2, 2): the Jacobian at each point."""
        step = 1e-5 * self.radius
        here = self(points)
        return np.stack([(self(points + step * axis) - here) / step for axis in np.eye(2)], axis=2)

    def inverse(self, region: np.ndarray) -> "Mapping":
        """The way back, fitted over the points of `region`, in which it is right to far below a pixel."""
        if len(self.coefficients) == term_count(1):
            to_unit = np.array([[1, 0, -self.centre[0]], [0, 1, -self.centre[1]], [0, 0, self.radius]])
            return Mapping.homography(np.linalg.inv(self.coefficients[[1, 2, 0]].T @ to_unit))
        basis = terms(self(region), len(POWERS))
        degrees = POWERS.sum(axis=1)
        damping = np.diag((degrees > 1) * 1e-7 * 4.0**degrees)  # keeps it tame outside the region
        return Mapping.polynomial(np.linalg.solve(basis.T @ basis + damping, basis.T @ region))

    def between(self, source: tuple[np.ndarray, float], target: tuple[np.ndarray, float]) -> "Mapping":
        """The same map in pixels, given the centre and radius of the unit square in each picture."""
        (x, y), radius = source
        xy, w = self.coefficients[:, :2], self.coefficients[:, 2:]
        return Mapping(np.c_[xy * target[1] + w * target[0], w], (float(x), float(y)), float(radius))

    def to_dict(self) -> dict[str, Any]:
        return {
            "centre_px": list(self.centre),
            "radius_px": self.radius,
            "powers": POWERS[: len(self.coefficients)].tolist(),
            "coefficients": self.coefficients.tolist(),
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        x, y = fields["centre_px"]
        return cls(np.array(fields["coefficients"], float).reshape(-1, 3), (x, y), float(fields["radius_px"]))


SAME = Mapping.homography(np.eye(3))
