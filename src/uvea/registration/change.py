"""The disc at two visits: how its VCDR has changed, and a flicker to see it by."""

import io
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

from uvea.fundus.disc import find_disc, window_round
from uvea.fundus.geometry import middle, vertical_ratio
from uvea.fundus.readability import why_unreadable
from uvea.images import EyeImage
from uvea.images.margins import find_content
from uvea.models import Model
from uvea.registration.mapping import Mapping
from uvea.registration.warp import warp

_FLICKER_PX, _FLICKER_DD, _FLICKER_MS = 384, 2.0, 600
# Most of `vcdr_sd` is a difference from a grader, which both visits share. This much of it does not repeat.
_UNSHARED = 0.35
_MAX_DISC_SHIFT_DD = 0.2


@dataclass(frozen=True, eq=False)
class Nerve:
    """Outlines in the input's pixels."""

    disc: np.ndarray = field(repr=False)
    cup: np.ndarray = field(repr=False)
    vcdr_sd: float


@dataclass(frozen=True, eq=False)
class Change:
    """Both ratios are measured upright in the fixed picture, so a tilt of the head is no change."""

    reason: str = ""  # why there are no values
    vcdr_fixed: float | None = None
    vcdr_moving: float | None = None
    vcdr_change: float | None = None  # moving minus fixed
    vcdr_change_sd: float | None = None
    flicker: bytes | None = field(default=None, repr=False)  # an animated PNG


def find_nerve(image: EyeImage, model: Model) -> Nerve | str:
    """The outlines, or why there are none."""
    content = find_content(image.pixels)
    disc = find_disc(model, content)[0]
    if unreadable := why_unreadable(disc, content.pixels):
        return unreadable.text
    assert disc is not None
    outline, cup = (image.to_input_px(line + content.origin_px) for line in (disc.outline, disc.cup_outline))
    return Nerve(outline, cup, disc.vcdr_spread * model.settings["vcdr_sd_scale"])


def disc_change(
    images: tuple[EyeImage, EyeImage],
    nerves: tuple[Nerve | str, Nerve | str],
    to_fixed: Mapping,
    to_moving: Mapping,
) -> Change:
    """`images` and `nerves` are the fixed picture's, and then the moving one's."""
    first, second = nerves
    if isinstance(first, str):
        return Change(f"in the fixed picture, {first}")
    if isinstance(second, str):
        return Change(f"in the moving picture, {second}")
    window, disc, cup = window_round(first.disc), to_fixed(second.disc), to_fixed(second.cup)
    if np.hypot(*(middle(disc) - middle(first.disc))) > _MAX_DISC_SHIFT_DD * window.side_px:
        return Change("the discs were not found in the same place: check both outlines with uvea analyze")
    xs, ys = window.scaled(_FLICKER_DD).axes(_FLICKER_PX)
    frames = [
        warp(image, mapping, xs, ys)[0] for image, mapping in zip(images, (None, to_moving), strict=True)
    ]
    before, after = vertical_ratio(first.disc, first.cup), vertical_ratio(disc, cup)
    spread = _UNSHARED * float(np.hypot(first.vcdr_sd, second.vcdr_sd))
    return Change("", before, after, after - before, spread, _flicker(*frames))


def _flicker(fixed: np.ndarray, moving: np.ndarray) -> bytes:
    """At one exposure, or the change of light would hide every other."""
    both = cv2.min(fixed.max(axis=2), moving.max(axis=2))
    gain = (np.array(cv2.mean(fixed, both)[:3]) + 1) / (np.array(cv2.mean(moving, both)[:3]) + 1)
    frames = []
    for name, frame in (("fixed", fixed), ("moving", cv2.transform(moving, np.diag(gain)))):
        cv2.putText(frame, name, (10, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
        frames.append(Image.fromarray(frame))
    file = io.BytesIO()
    frames[0].save(
        file, "PNG", save_all=True, append_images=frames[1:], duration=_FLICKER_MS, compress_level=1
    )
    return file.getvalue()
