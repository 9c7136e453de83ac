"""Whether a disc can be measured, and if not, why."""

from dataclasses import dataclass

import numpy as np

from uvea.fundus.disc import Disc
from uvea.fundus.geometry import draw_mask

_MIN_DISC_PX = 32
_MIN_P_READABLE = 0.85
_MAX_EDGE_BLUR_DD = 0.07
_MAX_HIDDEN = 0.08
_MAX_CLIPPED = 0.65
_LOOK_PX = 64


@dataclass(frozen=True)
class Unreadable:
    text: str  # the cause and the remedy, in plain words
    fault: str | None = None  # for `quality_problems`, where the cause is known


def why_unreadable(disc: Disc | None, pixels: np.ndarray) -> Unreadable | None:
    if disc is None or disc.p_readable < _MIN_P_READABLE:
        return Unreadable("no optic disc is clear enough to read: retake with the disc in view and in focus")
    window = disc.window
    if window.side_px < _MIN_DISC_PX:
        size = f"the disc is only {window.side_px:.0f} px across and {_MIN_DISC_PX} are needed"
        return Unreadable(f"{size}: use the full-size file", "focus")
    inside = draw_mask(window.to_view(disc.outline, _LOOK_PX), None, (_LOOK_PX, _LOOK_PX)) > 0
    colours = window.cut(pixels, _LOOK_PX)[inside]
    if np.mean(colours.max(axis=1) < 8) > _MAX_HIDDEN:
        return Unreadable(
            "part of the disc is outside the picture: retake with the whole disc in view", "field"
        )
    if np.mean(colours[:, 1] >= 250) > _MAX_CLIPPED:
        return Unreadable(
            "the disc is overexposed, which hides the cup: retake with less flash", "illumination"
        )
    if disc.edge_blur_dd > _MAX_EDGE_BLUR_DD:
        return Unreadable("the edge of the disc cannot be made out: check the photograph by eye", "focus")
    return None
