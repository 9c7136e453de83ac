"""Whether a pixel spacing, and the values measured with it, could belong to a human eye."""

from collections.abc import Mapping

import numpy as np

from uvea.angle.outlines import Ring, nearest_ring
from uvea.angle.result import Refraction, Side
from uvea.angle.sheet import Sheet

Spacing = tuple[float, float]

SPACING_RANGE_MM = (0.0005, 0.1)
_MOST_MISMATCH = 2.0
# (what, least, typical, most), in millimetres. The ranges are wide enough for raw OCT and for children.
_WIDTH = ("chamber width", 8.5, 11.7, 15.5)
_WALL = ("wall at the spur", 0.4, 0.9, 2.0)
_POSSIBLE_MM = {
    "acd_mm": (0.0, 6.0),
    "cct_mm": (0.25, 1.3),
    "lens_vault_mm": (-2.0, 3.0),
    "pupil_mm": (0.5, 10.5),
    "iris_curvature_mm": (-1.0, 1.2),
    **dict.fromkeys(("it500_mm", "it750_mm", "it2000_mm"), (0.05, 1.2)),
    **dict.fromkeys(("aod250_mm", "aod500_mm", "aod750_mm"), (0.0, 3.0)),
}


def scale_problem(
    wall_px: list[Ring],
    spurs_px: Mapping[Side, np.ndarray],
    spacing_mm: Spacing,
    apparent_mm: Spacing | None,
    span_px: np.ndarray | None,
) -> str | None:
    """Why a spacing is refused, or None."""
    stated = "the pixel spacing"
    finest_mm, coarsest_mm = SPACING_RANGE_MM
    if not finest_mm <= min(spacing_mm) <= max(spacing_mm) <= coarsest_mm:
        return f"{stated} is outside {finest_mm} to {coarsest_mm} mm: check the spacing and its unit"
    for length_mm, (what, least_mm, _, most_mm) in _yardsticks(wall_px, spurs_px, spacing_mm, span_px):
        if not least_mm <= length_mm <= most_mm:
            return (
                f"{stated} makes the {what} {length_mm:.2f} mm, where an eye has {least_mm} to {most_mm}: "
                "check the spacing"
            )
    for way, given, apparent in zip(("wide", "deep"), spacing_mm, apparent_mm or (), strict=False):
        if not 1 / _MOST_MISMATCH <= given / apparent <= _MOST_MISMATCH:
            return (
                f"{stated} makes the eye {given / apparent:.1f} times as {way} as it looks: check the spacing"
            )
    return None


def working_spacing(wall_px: list[Ring], spurs_px: Mapping[Side, np.ndarray]) -> Spacing | None:
    """The square pixel that would make this a typical eye. To judge contact by, never to report."""
    for length_px, (_, _, typical_mm, _) in _yardsticks(wall_px, spurs_px, (1, 1)):
        if typical_mm / SPACING_RANGE_MM[1] <= length_px <= typical_mm / SPACING_RANGE_MM[0]:
            return typical_mm / length_px, typical_mm / length_px
    return None


def withdraw_impossible(sheet: Sheet) -> None:
    for name, (least, most) in _POSSIBLE_MM.items():
        if name in sheet.values and not least <= sheet.values[name] <= most:
            sheet.withdraw(
                [name], f"{sheet.values[name]:.2f} mm is implausible, so the mask or the scale is wrong"
            )


def refraction_doubt(cct_mm: float | None, refraction: Refraction | None) -> str | None:
    """A warning only: a cornea can really be this swollen, or this thin."""
    if cct_mm is not None and refraction == "corrected" and cct_mm > 0.68:
        return f"the central cornea is thick ({cct_mm:.2f} mm): check that the scan is not raw"
    if cct_mm is not None and refraction == "raw" and cct_mm < 0.43:
        return f"the central cornea is thin ({cct_mm:.2f} mm): check that the scan was not already corrected"
    return None


def _yardsticks(
    wall_px: list[Ring],
    spurs_px: Mapping[Side, np.ndarray],
    spacing: Spacing,
    span_px: np.ndarray | None = None,
) -> list[tuple[float, tuple[str, float, float, float]]]:
    """Lengths that vary little between eyes, the steadiest first."""
    found = []
    if len(spurs_px) == 2:
        span_px = spurs_px["right"] - spurs_px["left"]
    if span_px is not None:
        found.append((float(np.hypot(*(span_px * spacing))), _WIDTH))
    thicknesses = [
        _wall_thickness(nearest_ring(wall_px, spur), spur, spacing) for spur in spurs_px.values() if wall_px
    ]
    if known := [each for each in thicknesses if each is not None]:
        found.append((float(np.mean(known)), _WALL))
    return found


def _wall_thickness(ring_px: Ring, spur_px: np.ndarray, spacing: Spacing) -> float | None:
    xy = ring_px.xy * spacing
    reach = max(len(xy) // 100, 3)
    heading = np.roll(xy, -reach, axis=0) - np.roll(xy, reach, axis=0)
    heading /= np.maximum(np.hypot(*heading.T), 1e-9)[:, None]
    start = ring_px.nearest(spur_px)[0]
    # The outer surface is the part of the outline that lies across the tissue and runs the other way.
    offsets = xy - xy[start]
    distances = np.hypot(*offsets.T)
    across = offsets @ (heading[start, 1], -heading[start, 0]) > 0.7 * distances
    opposite = np.flatnonzero(across & (heading @ heading[start] < -0.5))
    if not len(opposite):
        return None
    nearest = opposite[distances[opposite].argmin()]
    return (
        None
        if ring_px.cut[opposite[distances[opposite] < 1.05 * distances[nearest]]].any()
        else distances[nearest]
    )
