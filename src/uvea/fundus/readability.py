"""Whether a disc can be measured, and if not, why."""

from dataclasses import dataclass

import cv2
import numpy as np

from uvea.fundus.disc import Disc
from uvea.fundus.geometry import draw_mask, middle

MIN_DISC_PX = 32
_MIN_P_READABLE = 0.9
_MAX_EDGE_BLUR_DD = 0.06
_MAX_CUT_TURNS = 0.2  # of the outline, in one piece
_MAX_CLIPPED = 0.65
_MIN_VESSEL_LEVELS = 1.5
_LOOK_PX, _LOOK_DD = 96, 1.2


@dataclass(frozen=True)
class Unreadable:
    text: str  # the cause and the remedy, in plain words
    fault: str | None = None  # for `quality_problems`, where the cause is known


def why_unreadable(disc: Disc | None, pixels: np.ndarray) -> Unreadable | None:
    if disc is None or disc.p_readable < _MIN_P_READABLE:
        return Unreadable("no optic disc is clear enough to read: retake with the disc in view and in focus")
    window = disc.window
    if window.side_px < MIN_DISC_PX:
        size = f"the disc is only {window.side_px:.0f} px across and {MIN_DISC_PX} are needed"
        return Unreadable(f"{size}: use the full-size file")
    window = window.scaled(_LOOK_DD)
    view, outline = window.cut(pixels, _LOOK_PX), window.to_view(disc.outline, _LOOK_PX)
    inside = draw_mask(outline, None, (_LOOK_PX, _LOOK_PX)) > 0
    lit = view.max(axis=2) > max(4, 0.15 * np.median(view[inside].max(axis=1)))
    if _cut_turns(outline, lit) > _MAX_CUT_TURNS:
        return Unreadable(
            "part of the disc is outside the picture: retake with the whole disc in view", "field"
        )
    if np.mean(view[inside, 1] >= 250) > _MAX_CLIPPED:
        return Unreadable(
            "the disc is overexposed, which hides the cup: retake with less flash", "illumination"
        )
    if _vessel_levels(view, inside, lit) < _MIN_VESSEL_LEVELS:
        return Unreadable(
            "no vessel shows on the disc, so neither does its cup: retake in focus, if the eye is clear",
            "focus",
        )
    if disc.edge_blur_dd > _MAX_EDGE_BLUR_DD:
        return Unreadable("the edge of the disc cannot be made out: check the photograph by eye", "focus")
    return None


def _cut_turns(outline: np.ndarray, lit: np.ndarray) -> float:
    """The longest stretch of the outline that runs along or beyond the edge of the picture."""
    centre = middle(outline)
    x, y = np.rint(centre + 1.04 * (outline - centre)).astype(int).T
    seen = np.flatnonzero(lit[y, x])
    return float(np.diff(seen, append=seen[0] + len(x)).max() - 1) / len(x) if seen.size else 1.0


def _vessel_levels(view: np.ndarray, inside: np.ndarray, lit: np.ndarray) -> float:
    """How many grey levels darker than their surroundings the disc's clearest lines are."""
    grey = cv2.GaussianBlur(view[..., :2].mean(axis=2, dtype=np.float32), (0, 0), 1)
    lines = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((13, 13), np.uint8))
    return float(np.quantile(lines[inside] * lit[inside], 0.95))
