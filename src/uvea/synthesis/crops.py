"""What a generator learns from: a photograph without its margins, or each angle of a scan, turned one way."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.angle.result import Side
from uvea.angle.segment import segment_scan
from uvea.angle.views import ANGLE_MM, HIDDEN, Picture, View, angle_view, whole_view
from uvea.images import EyeImage, read_image
from uvea.images.margins import find_content
from uvea.images.window import Window
from uvea.modality import classify
from uvea.models import Model

SCANS = ("asoct", "ubm")
_JUDGED = 15  # images that decide what a set is


@dataclass(frozen=True, eq=False)
class Crop:
    pixels: np.ndarray = field(repr=False)  # a square; for an angle grey, with the pupil to the right
    side: Side | None = None
    mask: np.ndarray | None = field(default=None, repr=False)  # at twice the size
    spur: np.ndarray | None = None  # from -1 to 1 across the square


@dataclass(frozen=True, eq=False)
class Marks:
    """What is known of a scan, in its decoded pixels."""

    spurs_px: Mapping[Side, np.ndarray] = field(default_factory=dict)
    spacing_mm: np.ndarray | None = None
    mask: np.ndarray | None = None


def modality_of(rows: pd.DataFrame, model: Model) -> str:
    """What most of a set is: as its manifest says, or else as it looks."""

    def kind(row: Any) -> str:
        if pd.notna(stated := getattr(row, "modality", None)):
            return str(stated)
        p = classify(model, find_content(read_image(row.file, min_side_px=256).pixels))
        return max(p, key=p.__getitem__)

    return Counter(map(kind, rows[:: len(rows) // _JUDGED + 1].itertuples())).most_common(1)[0][0]


def whole_crop(image: EyeImage, size_px: int) -> Crop:
    content = find_content(image.pixels)
    return Crop(
        cv2.copyTo(Window.around(content.pixels).cut(content.pixels, size_px), content.lit_view(size_px))
    )


def angle_crops(model: Model, image: EyeImage, size_px: int, marks: Marks, with_mask: bool) -> Iterator[Crop]:
    """The bundled network supplies what `marks` lacks. An angle whose spur it doubts is left out."""
    picture = Picture.of(image.pixels)
    spurs_px, spacing_mm, mask = marks.spurs_px, marks.spacing_mm, marks.mask
    if not spurs_px or spacing_mm is None or (with_mask and mask is None):
        found = segment_scan(model, picture)
        spurs_px = spurs_px or {side: spur.xy_px for side, spur in found.spurs.items() if spur.trusted}
        spacing_mm = found.spacing_mm if spacing_mm is None else spacing_mm
        if with_mask and mask is None:
            mask = found.draw(picture.size_px)[0]
    for side, spur_px in spurs_px.items():
        view = angle_view(side, spur_px, spacing_mm)
        if np.abs(picture.size_px * spacing_mm / ANGLE_MM - 1).max() < 0.02:  # it is such a crop already
            view = whole_view(picture.size_px) if side == "left" else whole_view(picture.size_px).mirrored()
        labels = _cut_mask(mask, view, 2 * size_px) if with_mask and mask is not None else None
        yield Crop(view.cut(picture, size_px)[..., None], side, labels, view.to_view(spur_px))


def _cut_mask(mask: np.ndarray, view: View, size_px: int) -> np.ndarray:
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(mask, view.matrix(size_px), (size_px, size_px), flags=flags, borderValue=HIDDEN)
