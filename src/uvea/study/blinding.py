"""Pictures that tell a reader nothing but what they show: one size, one format, no header and no margin."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from warnings import catch_warnings

import cv2
import numpy as np
from scipy.stats import f_oneway

from uvea.images import read_image
from uvea.images.margins import find_content
from uvea.study.plan import Case, Plan

MAX_SIDE_PX = 1280
_GREY_LEVELS = 4  # channels no further apart than this are grey, but for JPEG's noise
_TELLING = 0.05  # a difference between two labels' means, in log size, log shape or share of grey


@dataclass(frozen=True)
class Frame:
    """What every picture of a study is made to fit."""

    size_px: tuple[int, int]
    crop: bool  # else pad
    grey: bool


def cleaned(case: Case, trim: Sequence[float]) -> np.ndarray:
    """The picture without the margins in which devices burn names; two-dimensional if it is grey."""
    image = read_image(case.file, frame=case.frame, min_side_px=MAX_SIDE_PX)
    pixels = image.pixels
    if image.scan_box_px:
        corners = image.from_input_px(np.reshape(image.scan_box_px, (2, 2)))
        (left, top), (right, bottom) = np.rint(corners).astype(int).clip(min=0)
        pixels = pixels[top : bottom + 1, left : right + 1]
    height, width = pixels.shape[:2]
    left, top, right, bottom = (np.array(trim) * (width, height, width, height)).astype(int)
    pixels = np.ascontiguousarray(pixels[top : height - bottom, left : width - right])
    if np.mean(np.ptp(pixels[::4, ::4], axis=2) > _GREY_LEVELS) < 0.02:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)  # a scan's black is fluid, and no margin
    content = find_content(pixels)
    lit = cv2.resize(
        np.where(content.overview.any(axis=2), 255, 0).astype(np.uint8), content.pixels.shape[1::-1]
    )
    return cv2.copyTo(content.pixels, cv2.compare(lit, 128, cv2.CMP_GE))  # type: ignore[call-overload]


def choose_frame(
    plan: Plan, cases: Sequence[Case], shapes: Sequence[tuple[int, ...]]
) -> tuple[Frame, list[str]]:
    """Give up sharpness, edges or colour only where a difference in them could give an answer away."""
    sizes = np.array([shape[1::-1] for shape in shapes], float)
    aspects, grey = sizes[:, 0] / sizes[:, 1], np.array([len(shape) == 2 for shape in shapes])

    def telling(trait: np.ndarray) -> bool:
        return plan.template == "turing" or _goes_with_a_label(cases, trait)

    crop = plan.fit == "crop" or (plan.fit == "auto" and telling(np.log(aspects)))
    aspect = np.exp(np.median(np.log(aspects)))
    unit = np.array([aspect, 1]) / max(aspect, 1)
    sides = (np.min if crop else np.max)(sizes / unit, axis=1)  # of the frame at each one's own resolution
    sharpest = sides.min() if telling(np.log(sides)) else np.median(sides)
    side = plan.size_px or min(sharpest, MAX_SIDE_PX)
    width, height = np.rint(unit * side).astype(int).clip(min=1).tolist()
    frame = Frame((width, height), crop, bool(grey.all() or (grey.any() and telling(grey))))

    warnings = []
    lost = 1 - np.exp(-np.abs(np.log(aspects / aspect)))
    if crop and lost.max() > _TELLING:
        warnings.append(
            f"The images differ in shape, so they are cropped alike: {cases[lost.argmax()].file} loses "
            f'{lost.max():.0%}. To show all of each, with bars that may give it away, set fit = "pad".'
        )
    if not plan.size_px and side < 0.8 * min(sides.max(), MAX_SIDE_PX) and sharpest == sides.min():
        warnings.append(
            f"So that sharpness tells nothing, all are reduced to the size of {cases[sides.argmin()].file}. "
            "To choose another size, set size_px."
        )
    if frame.grey and not grey.all():
        warnings.append("Some images are grey, so all are shown in grey.")
    return frame, warnings


def write_picture(path: Path, pixels: np.ndarray, frame: Frame) -> None:
    size = np.array(pixels.shape[1::-1])
    scale = (np.max if frame.crop else np.min)(frame.size_px / size)
    width, height = np.rint(size * scale).astype(int).clip(min=1).tolist()
    pixels = cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    shift = np.array([[1.0, 0, (frame.size_px[0] - width) // 2], [0, 1, (frame.size_px[1] - height) // 2]])
    pixels = cv2.warpAffine(pixels, shift, frame.size_px, flags=cv2.INTER_NEAREST)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if frame.grey else cv2.COLOR_RGB2BGR)
    elif not frame.grey:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())


def _goes_with_a_label(cases: Sequence[Case], trait: np.ndarray) -> bool:
    """Whether the trait differs by source, or by the truth of any question, beyond what chance explains."""
    by_label: dict[str | None, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, value in zip(cases, trait.astype(float), strict=True):
        for question, label in [(None, case.source), *case.truth.items()]:
            if label is not None:
                by_label[question][label].append(value)
    with catch_warnings(action="ignore"):  # of groups that are constant, or too small to clear the trait
        return any(
            np.ptp([np.mean(each) for each in groups.values()]) > _TELLING
            and not f_oneway(*groups.values()).pvalue > 0.05
            for groups in by_label.values()
        )
