"""A generator can invent or erase a cup or a vessel. This compares its picture with the one it was given."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvea.fundus.disc import Disc, find_disc, glance_at
from uvea.fundus.geometry import draw_mask, middle, vertical_ratio
from uvea.fundus.readability import why_unreadable
from uvea.fundus.vessels import Vessels, find_vessels
from uvea.images.margins import Content
from uvea.models import Model

_MAP_PX = 288
_SURE, _TRACE = 0.6, 0.12  # a vessel that is sure in one picture must show at least faintly in the other
_MIN_VESSEL_PX = 150
_MIN_KEPT, _MAX_ADDED = 0.85, 0.15
_MAX_DISC_SHIFT_DD, _MIN_DISC_DICE = 0.12, 0.85
_MAX_VCDR_CHANGE = 0.12
_MAX_WHITE = 0.4
_FOUND = 0.5


@dataclass(frozen=True, eq=False)
class Anatomy:
    vessels: Vessels
    disc: Disc | None
    unreadable: str  # why the cup cannot be read; empty if it can
    white: float = 0  # the share of the disc that is burnt out in every channel


@dataclass(frozen=True)
class Check:
    reason: str = ""  # why the picture must be withheld
    figures: dict[str, float] = field(default_factory=dict)


def read_anatomy(
    models: dict[str, Model], content: Content, with_disc: bool, near: Disc | None = None
) -> Anatomy:
    """`near` is where the disc should be, if that is known."""
    vessels = find_vessels(models["vessels"], content, _MAP_PX)
    if not with_disc or vessels.bright:
        return Anatomy(vessels, None, "")
    if near:
        disc = glance_at(models["disc"], content.pixels, near)
    else:
        disc = find_disc(models["disc"], content, glance=True)[0]
    if unreadable := why_unreadable(disc, content.pixels):  # a glance is too little to withhold by
        disc = find_disc(models["disc"], content)[0]
        unreadable = why_unreadable(disc, content.pixels)
    reason = unreadable.text if unreadable else ""
    if disc is None or disc.p_readable <= _FOUND:
        return Anatomy(vessels, None, reason)
    view = disc.window.cut(content.pixels, 48)
    inside = draw_mask(disc.window.to_view(disc.outline, 48), None, (48, 48)) > 0
    return Anatomy(vessels, disc, reason, float(np.mean(view[inside].min(axis=1) >= 240)))


def compare(given: Anatomy, made: Anatomy) -> Check:
    """Both are of pictures with the same pixels and margins."""
    before, after = given.vessels.p, made.vessels.p
    if (before > _SURE).sum() < _MIN_VESSEL_PX:
        return Check("too few vessels show in the input to check the output against: retake it in focus")
    figures = {"vessels_kept": _share_found(before, after), "vessels_added": 1 - _share_found(after, before)}
    if given.disc and made.disc:
        figures |= _disc_figures(given.disc, made.disc)
    reason = ""
    if figures["vessels_kept"] < _MIN_KEPT:
        reason = f"the output lost {1 - figures['vessels_kept']:.0%} of the vessels"
    elif figures["vessels_added"] > _MAX_ADDED:
        reason = f"{figures['vessels_added']:.0%} of the output's vessels are not in the input"
    elif given.disc and not given.unreadable and (made.disc is None or made.unreadable):
        reason = "the disc can be read in the input, but not in the output"
    elif made.disc and not made.unreadable and given.unreadable:
        reason = f"the output shows a cup that cannot be checked, because in the input {given.unreadable}"
    elif given.white > _MAX_WHITE:  # it would be painted flat, without its cup
        reason = f"{given.white:.0%} of the input's disc is burnt out: retake with less flash"
    elif abs(figures.get("vcdr_change", 0)) > _MAX_VCDR_CHANGE:
        reason = f"the output changes VCDR by {figures['vcdr_change']:+.2f}"
    elif figures.get("disc_shift_dd", 0) > _MAX_DISC_SHIFT_DD or figures.get("disc_dice", 1) < _MIN_DISC_DICE:
        reason = "the output's disc has another place or outline"
    return Check(reason, figures)


def _share_found(ours: np.ndarray, theirs: np.ndarray) -> float:
    near = cv2.dilate(theirs, np.ones((3, 3), np.uint8))[ours > _SURE] > _TRACE
    return float(near.mean()) if near.size else 1.0


def _disc_figures(given: Disc, made: Disc) -> dict[str, float]:
    window, size_px = given.window.scaled(2), 128
    first, second = (
        draw_mask(window.to_view(d.outline, size_px), None, (size_px, size_px)) > 0 for d in (given, made)
    )
    before, after = (vertical_ratio(disc.outline, disc.cup_outline) for disc in (given, made))
    return {
        "disc_shift_dd": float(
            np.hypot(*(middle(made.outline) - middle(given.outline))) / given.window.side_px
        ),
        "disc_dice": float(2 * (first & second).sum() / (first.sum() + second.sum())),
        "vcdr_change": after - before,
    }
