"""Shapes whose biometry follows from school geometry, drawn as masks at any pose and pixel size."""

from dataclasses import dataclass

import numpy as np

from uvea.angle.measure import measure_anterior

WALL_DEG = 40.0
THICKNESS = 0.45  # of the iris
LENGTH = 3.5


@dataclass
class Picture:
    mask: np.ndarray
    spurs: dict
    spacing: tuple

    def measure(self, modality="ubm", **options):
        facts = {"spacing_mm": self.spacing, "refraction": "corrected", **options}
        return measure_anterior(self.mask, self.spurs, modality=modality, **facts)

    def mirrored(self):
        other = {"left": "right", "right": "left"}
        spurs = {other[side]: (self.mask.shape[1] - 1 - x, y) for side, (x, y) in self.spurs.items()}
        return Picture(self.mask[:, ::-1], spurs, self.spacing)


def draw(shape, spurs, box, spacing, tilt_deg=0):
    """`shape` labels complex points x + iz. `box` is (left, top, right, bottom) in millimetres."""
    turn = np.exp(1j * np.radians(tilt_deg))
    x, z = np.arange(box[0], box[2], spacing[0]), np.arange(box[1], box[3], spacing[1])
    mask = shape(((x + 1j * z[:, None]) / turn).astype(np.complex64)).astype(np.uint8)
    moved = {side: spur * turn - complex(*box[:2]) for side, spur in spurs.items()}
    return Picture(mask, {s: (p.real / spacing[0], p.imag / spacing[1]) for s, p in moved.items()}, spacing)


def wedge(
    opening_deg=30, recess=0.2, *, ciliary_gap=0.3, bow=0.0, spacing=(0.006, 0.006), tilt_deg=0, box=None
):
    """A straight wall through a spur at 0, and a slab of iris that leaves it `recess` behind the spur.

    With a negative `recess`, the iris lies against the wall for that length first. The ciliary body is a band
    under the sclera, and a shelf parallel to the iris. `bow` bends the iris's back into a parabola.
    """
    along_wall = np.exp(-1j * np.radians(WALL_DEG))
    along_iris = along_wall * np.exp(1j * np.radians(opening_deg))

    def shape(points):
        wall = points / along_wall
        iris = (points + recess * along_wall) / along_iris
        u, v = iris.real, iris.imag
        root = min(recess, 0) - 0.1 * (recess < 0)
        back = THICKNESS - bow * 4 * (u - root) * (LENGTH - u) / (LENGTH - root) ** 2
        shelf = (u > root - 0.3) & (u < 1.2) & (v > THICKNESS + ciliary_gap) & (v < THICKNESS + 0.7)
        band = (u < root) & (wall.imag < 1.0)
        return np.select(
            [
                wall.imag < -0.9,
                wall.imag < 0,
                (u > root) & (u < LENGTH) & (v > back - THICKNESS) & (v < back),
                shelf | band,
            ],
            [0, 1, 2, 3],
        )

    return draw(shape, {"left": 0j}, box or (-2.6, -2.2, 4.0, 2.8), spacing, tilt_deg)


FRONT_RADIUS, BACK_RADIUS, LENS_RADIUS = 7.8, 6.8, 10.0
CCT, HALF_WIDTH, VAULT, PUPIL = 0.55, 5.8, 0.4, 6.4
SPUR_DEPTH = CCT + BACK_RADIUS - np.sqrt(BACK_RADIUS**2 - HALF_WIDTH**2)
CHAMBER_BOX = (-7.2, -0.6, 7.2, 6.6)


def chamber_shape(points):
    """Spherical cornea and lens, and a flat iris whose front is the line between the spurs."""
    x, z = points.real, points.imag
    inner = np.abs(points - 1j * (CCT + BACK_RADIUS)) < BACK_RADIUS
    lens = (np.abs(points - 1j * (SPUR_DEPTH - VAULT + LENS_RADIUS)) < LENS_RADIUS) & (np.abs(x) < 4.5)
    iris = (z > SPUR_DEPTH) & (z < SPUR_DEPTH + 0.4) & (np.abs(x) > PUPIL / 2)
    return np.select([np.abs(points - 1j * FRONT_RADIUS) > FRONT_RADIUS, ~inner, iris, lens], [0, 1, 2, 4])


def chamber(spacing=(0.012, 0.008), tilt_deg=0):
    spurs = {"left": complex(-HALF_WIDTH, SPUR_DEPTH), "right": complex(HALF_WIDTH, SPUR_DEPTH)}
    return draw(chamber_shape, spurs, CHAMBER_BOX, spacing, tilt_deg)
