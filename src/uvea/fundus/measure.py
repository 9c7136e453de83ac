"""One photograph in, one result out."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TypeVar

import numpy as np

from uvea.fundus.disc import Disc, find_disc
from uvea.fundus.geometry import extent, measure_nerve_head, middle
from uvea.fundus.quality import Grade, grade
from uvea.fundus.readability import MIN_DISC_PX, Unreadable, why_unreadable
from uvea.fundus.result import FundusResult
from uvea.fundus.risk import p_glaucoma, risk_band
from uvea.images import Eye, EyeImage
from uvea.images.image import Box
from uvea.images.margins import Content
from uvea.models import Model

AnyResult = TypeVar("AnyResult", bound=FundusResult)
_SURE_OF_SIDE = 0.95
_CROP_DD = 3.2  # a picture narrower than this shows no field to grade


def measure_fundus(
    image: EyeImage, photograph: Content, models: Mapping[str, Model], harmonized: Content | None = None
) -> FundusResult:
    """Quality is always the photograph's. The rest is of the `harmonized` picture, if there is one."""
    content = harmonized or photograph
    disc, p_right = find_disc(models["disc"], content)
    reason = why_unreadable(disc, content.pixels)
    graded = _grade(models["quality"], photograph, disc, reason)

    def to_input(points_xy: np.ndarray) -> np.ndarray:
        return image.to_input_px(points_xy + content.origin_px)

    result = FundusResult(
        reason=reason.text if reason else "",
        note=image.note,
        eye=image.eye,
        p_gradable=graded.p_gradable,
        quality=graded.quality,
        quality_problems="; ".join(graded.faults),
        field_box_px=field_box_px(image, content),
    )
    if disc is None or reason:
        return result

    shown_eye = _side(p_right)
    if image.eye and shown_eye and image.eye != shown_eye:
        doubt = (
            f"Stated as {image.eye}, but looks like {shown_eye}: check the label, and whether it is mirrored."
        )
        result = replace(result, note=f"{image.note} {doubt}".strip())
    p = p_glaucoma(models, content.pixels, disc)
    result = replace(
        result,
        eye=image.eye or shown_eye,
        shown_eye=shown_eye,
        vcdr_sd=disc.vcdr_spread * models["disc"].settings["vcdr_sd_scale"],
        p_glaucoma=p,
        risk=risk_band(models["glaucoma"], p),
    )
    return with_outlines(result, to_input(disc.outline), to_input(disc.cup_outline))


def field_box_px(image: EyeImage, content: Content) -> Box:
    height, width = content.pixels.shape[:2]
    return tuple(
        image.to_input_px(np.array([[0, 0], [width - 1, height - 1]]) + content.origin_px).ravel().tolist()
    )


def with_outlines(result: AnyResult, disc: np.ndarray, cup: np.ndarray) -> AnyResult:
    """`result` with these outlines, in the input's pixels, and all that their geometry gives."""
    (x_px, y_px), (width_px, height_px) = middle(disc).tolist(), extent(disc).tolist()
    return replace(
        result,
        **asdict(measure_nerve_head(disc, cup, result.shown_eye or result.eye)),
        disc_x_px=x_px,
        disc_y_px=y_px,
        disc_width_px=width_px,
        disc_height_px=height_px,
        disc_outline_px=disc,
        cup_outline_px=cup,
    )


def _side(p_right: float) -> Eye | None:
    return "R" if p_right > _SURE_OF_SIDE else "L" if p_right < 1 - _SURE_OF_SIDE else None


def _grade(model: Model, content: Content, disc: Disc | None, unreadable: Unreadable | None) -> Grade:
    """The photograph's grade. A disc that cannot be read keeps it from being good."""
    if (
        disc is not None
        and disc.p_readable > 0.5
        and max(content.pixels.shape[:2]) < _CROP_DD * disc.window.side_px
    ):
        graded = Grade(disc.p_readable, "good" if disc.p_readable > 0.9 else "usable", ())
    else:
        graded = grade(model, content)
    if unreadable is None or (disc is not None and disc.window.side_px < MIN_DISC_PX):
        return graded  # a thumbnail's size is no fault of the photographer's
    # A sharp photograph that shows no disc was aimed elsewhere.
    fault = unreadable.fault or (None if "focus" in graded.faults else "field")
    faults = graded.faults if fault is None or fault in graded.faults else (*graded.faults, fault)
    return Grade(graded.p_gradable, "usable" if graded.quality == "good" else graded.quality, faults)
