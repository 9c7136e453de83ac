"""The path of each OCT beam through the eye, by Snell's law on the true curves."""

from dataclasses import dataclass

import cv2
import numpy as np

from uvea.simulation.anatomy import X_MM, Eye, smooth
from uvea.simulation.framing import Frame

# Group indices at 1310 nm. Stated apart from uvea.angle's, as this module is the check on that one.
CORNEA_INDEX = 1.389
AQUEOUS_INDEX = 1.343


@dataclass(frozen=True, eq=False)
class Beams:
    """A beam for each column: straight down through air, then one leg in the wall and one behind it."""

    frame: Frame
    entry_mm: np.ndarray  # depth of the outer surface
    wall_mm: np.ndarray  # length of the leg in the wall
    in_wall: np.ndarray  # radians from straight down, towards +x
    in_aqueous: np.ndarray

    def position_mm(self, path_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the echo at an optical path really comes from."""
        inside_mm = np.maximum(path_mm - self.entry_mm, 0)
        first_mm = np.minimum(inside_mm / CORNEA_INDEX, self.wall_mm)
        second_mm = (inside_mm - first_mm * CORNEA_INDEX) / AQUEOUS_INDEX
        return (
            self.frame.columns_mm + first_mm * np.sin(self.in_wall) + second_mm * np.sin(self.in_aqueous),
            path_mm - inside_mm + first_mm * np.cos(self.in_wall) + second_mm * np.cos(self.in_aqueous),
        )

    def at_depth(self, z_mm: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Each beam's x, and its optical path, on reaching a true depth."""
        inside_mm = np.maximum(z_mm - self.entry_mm, 0)
        first_mm = np.minimum(inside_mm / np.cos(self.in_wall), self.wall_mm)
        second_mm = (inside_mm - first_mm * np.cos(self.in_wall)) / np.cos(self.in_aqueous)
        x_mm = self.frame.columns_mm + first_mm * np.sin(self.in_wall) + second_mm * np.sin(self.in_aqueous)
        return x_mm, z_mm - inside_mm + first_mm * CORNEA_INDEX + second_mm * AQUEOUS_INDEX

    def raw_position_mm(self, x_mm: float, z_mm: float) -> tuple[float, float]:
        """Where a raw scan shows a point. NaN if no beam reaches it."""
        reached_mm, path_mm = self.at_depth(z_mm)
        column_mm = np.interp(x_mm, reached_mm, self.frame.columns_mm, left=np.nan, right=np.nan)
        return float(column_mm), float(np.interp(x_mm, reached_mm, path_mm))

    def corrected_maps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a corrected scan: each beam's column at each row, each pixel's beam, and whether it has one."""
        width, height = self.frame.size_px
        # The maps are smooth, so a few rows are enough.
        rows_mm = ((np.arange(48)[:, None] + 0.5) * height / 48 - 0.5) * self.frame.spacing_mm[1]
        x_mm, path_mm = self.at_depth(rows_mm)
        column = np.maximum.accumulate(x_mm / self.frame.spacing_mm[0], axis=1)
        pixels = np.arange(width)
        beam: np.ndarray = np.array([np.interp(pixels, row, pixels) for row in column])
        margin: np.ndarray = np.minimum(pixels - column[:, :1], column[:, -1:] - pixels) + 0.5
        margin = np.minimum(margin, (rows_mm[-1] - path_mm) / self.frame.spacing_mm[1])
        column, beam, margin = (
            cv2.resize(m.astype(np.float32), (width, height)) for m in (column, beam, margin)
        )
        return column, beam, margin >= 0


def trace_beams(eye: Eye, frame: Frame) -> Beams:
    x_mm = frame.columns_mm
    outer_x, outer_z, outer_slope = _surface(eye.across(lambda half: half.wall.outer), frame)
    inner_x, inner_z, inner_slope = _surface(eye.across(lambda half: half.wall.inner), frame)
    entry_mm = np.interp(x_mm, outer_x, outer_z)
    in_wall = _refract(0.0, np.interp(x_mm, outer_x, outer_slope), 1 / CORNEA_INDEX)
    wall_mm = np.zeros_like(entry_mm)
    for _ in range(6):  # Newton's method, for where each beam meets the inner surface
        exit_mm = x_mm + wall_mm * np.sin(in_wall)
        slope = np.interp(exit_mm, inner_x, inner_slope)
        short_mm = np.interp(exit_mm, inner_x, inner_z) - entry_mm - wall_mm * np.cos(in_wall)
        wall_mm += short_mm * np.cos(slope) / np.cos(in_wall + slope)
    in_aqueous = _refract(in_wall, slope, CORNEA_INDEX / AQUEOUS_INDEX)
    return Beams(frame, *(each.astype(np.float32) for each in (entry_mm, wall_mm, in_wall, in_aqueous)))


def _surface(curve: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x_mm, z_mm = frame.from_eye(X_MM, curve)
    slope = np.arctan(smooth(np.gradient(curve, X_MM[1] - X_MM[0]), 0.6)) - frame.tilt
    facing = np.abs(slope) < 1.35  # tilted far enough, the far side turns away from the beam
    return x_mm[facing], z_mm[facing], slope[facing]


def _refract(heading: np.ndarray | float, slope: np.ndarray, index_ratio: float) -> np.ndarray:
    return np.arcsin(np.clip(index_ratio * np.sin(heading + slope), -1, 1)) - slope
