"""Where the scan lies on the eye."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from uvea.simulation.anatomy import Eye
from uvea.simulation.styles import Style

View = Literal["chamber", "left", "right", "patch"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """The scanner's millimetres run right and down from the centre of the first pixel."""

    size_px: tuple[int, int]
    spacing_mm: tuple[float, float]
    tilt: float  # radians
    origin_mm: tuple[float, float]  # the first pixel, in the eye's coordinates

    @property
    def columns_mm(self) -> np.ndarray:
        return (np.arange(self.size_px[0]) * self.spacing_mm[0]).astype(np.float32)

    @property
    def rows_mm(self) -> np.ndarray:
        """Shaped as a column, to broadcast against `columns_mm`."""
        return (np.arange(self.size_px[1])[:, None] * self.spacing_mm[1]).astype(np.float32)

    def to_eye(self, x_mm: np.ndarray, z_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cos, sin = float(np.cos(self.tilt)), float(np.sin(self.tilt))
        return (cos * x_mm + self.origin_mm[0]) - sin * z_mm, (sin * x_mm + self.origin_mm[1]) + cos * z_mm

    def from_eye(self, x_mm: np.ndarray, z_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cos, sin = np.cos(self.tilt), np.sin(self.tilt)
        x_mm, z_mm = x_mm - self.origin_mm[0], z_mm - self.origin_mm[1]
        return cos * x_mm + sin * z_mm, cos * z_mm - sin * x_mm


def sample_view(rng: np.random.Generator, ubm: bool) -> View:
    views: tuple[View, ...] = ("chamber", "left", "right", "patch")
    return views[rng.choice(4, p=(0.25, 0.22, 0.22, 0.31) if ubm else (0.7, 0.15, 0.15, 0))]


def sample_frame(
    rng: np.random.Generator, eye: Eye, style: Style, view: View, size_px: int | tuple[int, int] | None
) -> Frame:
    """Aim at the apex for a whole chamber, else at one spur, with the wall turned to the beam."""
    ubm = style.modality == "ubm"
    if view == "chamber":
        field_mm = style.field_mm * rng.uniform(0.94, 1.06, 2)
        tilt = np.radians(np.clip(rng.normal(0, 3), -10, 10))
        target_mm = np.zeros(2)
        headroom_mm = rng.uniform(0.2, np.clip(field_mm[1] - 5.6, 0.4, 2.6))
        at_mm = np.array([field_mm[0] / 2 + rng.normal(0, 0.3), headroom_mm])
    else:
        sign = {"left": -1, "right": 1}.get(view) or rng.choice((-1, 1))
        target_mm = (eye.right if sign > 0 else eye.left).spur_mm * (sign, 1)
        tilt = sign * np.radians(rng.uniform(5, 36) if ubm else rng.uniform(-3, 28))
        if view == "patch":
            field_mm = np.full(2, rng.uniform(1.5, 2.9))
            at_mm = field_mm * rng.uniform(0.35, 0.62, 2)
        else:
            width_mm = rng.uniform(5, 10.5) if ubm else rng.uniform(4, 8.5)
            field_mm = np.array([width_mm, max(width_mm * rng.uniform(0.55, 0.85), 3.6)])
            at_mm = field_mm * (0.5 + sign * rng.uniform(0.03, 0.22), rng.uniform(0.48, 0.66))

    if size_px is None:
        size_px = 256 if view == "patch" else 1024
    if isinstance(size_px, int):
        aspect = rng.uniform(0.8, 1.25) if view != "patch" and rng.random() < 0.3 else 1.0
        size_px = (size_px, round(size_px * aspect * field_mm[1] / field_mm[0]))
    spacing_x_mm, spacing_y_mm = np.round(field_mm / size_px, 6).tolist()
    cos, sin = np.cos(tilt), np.sin(tilt)
    origin_x_mm, origin_z_mm = (target_mm - np.array([[cos, -sin], [sin, cos]]) @ at_mm).tolist()
    return Frame(
        size_px=size_px,
        spacing_mm=(spacing_x_mm, spacing_y_mm),
        tilt=float(tilt),
        origin_mm=(origin_x_mm, origin_z_mm),
    )
