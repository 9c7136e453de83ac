"""What a method makes of two retinas, and the figures that every method reports."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvea.registration.mapping import Mapping
from uvea.registration.retina import Retina, from_px, grid, to_px

_GRID = grid(40)


@dataclass(frozen=True, eq=False)
class Alignment:
    reason: str  # why it is rejected; empty if it is not
    mapping: Mapping | None = None  # fixed to moving, in field units
    region: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)), repr=False)  # points in both fields
    figures: dict[str, float] = field(default_factory=dict)


def compare_fields(fixed: Retina, moving: Retina, mapping: Mapping) -> tuple[np.ndarray, dict[str, float]]:
    """Points spread over the overlap, and the figures of the pair."""
    lit = _GRID[fixed.depth_at(_GRID) > 0]
    region = lit[moving.depth_at(mapping(lit)) > 0]
    if not len(region):
        return region, {}
    (a, b), (c, d) = mapping.slopes(region).mean(axis=0)
    field_scale = 1 / np.sqrt(max(abs(a * d - b * c), 1e-9))

    size_px = len(fixed.vessels)
    axis = from_px(np.arange(size_px), size_px)
    x, y = (to_px(plane, size_px) for plane in mapping.planes(axis, axis))
    vessels, depth = (cv2.remap(plane, x, y, cv2.INTER_LINEAR) for plane in (moving.vessels, moving.depth))
    both = (depth > 1) & (fixed.depth > 1)
    ours, theirs = fixed.vessels[both] > 127, vessels[both] > 127
    return region, {
        "overlap": len(region) / len(lit),
        "vessel_dice": float(2 * (ours & theirs).sum() / max(ours.sum() + theirs.sum(), 1)),
        "field_scale": float(field_scale),
        "scale": float(field_scale * fixed.square[1] / moving.square[1]),
        "rotation_deg": float(np.degrees(np.arctan2(b - c, a + d))),
    }
