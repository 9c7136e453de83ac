"""The square pictures that a generator, or the experiment's classifier, learns from, and their classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.angle.views import ANGLE_MM
from uvea.errors import UveaError
from uvea.images import EyeImage
from uvea.images.encode import is_grey
from uvea.models import shared_models
from uvea.synthesis.crops import SCANS, Crop, Marks, angle_crops, modality_of, whole_crop
from uvea.synthesis.layout import shares
from uvea.training.angle_labels import label, sided_labels, with_facts
from uvea.training.job import picture_store, read_each
from uvea.training.scan_labels import UNLABELLED, read_scan

MAX_CLASSES = 16


@dataclass(frozen=True, eq=False)
class CropSet:
    rows: (
        pd.DataFrame
    )  # one for each crop, with its `kind`, the name of its class, and for an angle its `side`
    pixels: np.ndarray = field(repr=False)
    tissues: np.ndarray | None = field(repr=False)
    spurs: np.ndarray = field(repr=False)
    modality: str
    column: str | None  # that the classes come from
    spacing_mm: float | None  # if every scan had a scale to trust


def load_crops(
    rows: pd.DataFrame, size_px: int, names: str, say: Callable[[str], None], *, with_anatomy: bool = False
) -> CropSet:
    models = shared_models(("modality", "anterior"), ())
    modality = modality_of(rows, models["modality"])
    scans = modality in SCANS
    if with_anatomy and not scans:
        raise UveaError(f"{names}: --method anatomy paints AS-OCT and UBM angles, and these are not scans.")
    rows = sided_labels(rows, ["closed"]) if scans else rows
    column = None if with_anatomy else _class_column(rows, scans)

    def cut(row: Any, image: EyeImage) -> tuple[list[Crop], bool]:
        stated = with_facts(row, image)
        to_scale = stated.spacing_mm is not None and (modality == "ubm" or stated.refraction == "corrected")
        if not scans or (
            (getattr(row, "crop", 0) == 1 or getattr(row, "synthetic", 0) == 1) and not with_anatomy
        ):
            return [_as_it_is(image, size_px) if scans else whole_crop(image, size_px)], to_scale
        marks = stated_marks(row, image)
        return list(angle_crops(models["anterior"], image, size_px, marks, with_anatomy)), to_scale

    most = len(rows) * (2 if scans else 1)
    pixels = picture_store(most, size_px, 1 if scans else 3)
    tissues = picture_store(most, size_px, 5) if with_anatomy else None
    kept: list[tuple[Any, ...]] = []
    spurs, all_to_scale = np.zeros((most, 2), np.float32), scans
    for row, (crops, to_scale) in zip(rows.itertuples(), read_each(rows, cut), strict=True):
        for crop in crops:
            kind = (
                ""
                if column is None
                else label(row, column, crop.side)
                if column == "closed" and crop.side
                else getattr(row, column)
            )
            if pd.notna(kind):
                pixels[len(kept)], all_to_scale = crop.pixels, all_to_scale and to_scale
                if tissues is not None and crop.mask is not None:
                    tissues[len(kept)], spurs[len(kept)] = shares(crop.mask, size_px), crop.spur
                kept.append((row.Index, crop.side, f"{kind:g}" if isinstance(kind, float) else kind))
    if not kept:
        raise UveaError(
            f"{names}: no scleral spur was found to cut an angle round. Mark the spurs in the manifest."
        )
    index, sides, kinds = zip(*kept, strict=True)
    if lost := len(rows) - len(set(index)):
        say(f"{lost} images have no label{' or no clear spur' * scans}, and are left out.")
    pixels = pixels[: len(kept)]
    if not scans and all(map(is_grey, pixels[:: len(pixels) // 50 + 1])):
        pixels = pixels[..., 1:2]
    return CropSet(
        rows.loc[list(index)].assign(side=sides, kind=kinds).reset_index(drop=True),
        pixels,
        tissues,
        spurs,
        modality,
        column,
        ANGLE_MM / size_px if all_to_scale or with_anatomy else None,
    )


def stated_marks(row: Any, image: EyeImage) -> Marks:
    scan = read_scan(row, image)
    return Marks(scan.spurs_px, scan.spacing_mm, None if (scan.mask == UNLABELLED).any() else scan.mask)


def _class_column(rows: pd.DataFrame, scans: bool) -> str | None:
    """`label` is the user's own choice of classes, so it comes first."""
    filled = {"label": ["label"]} | (
        {"closed": ["closed_left", "closed_right"]} if scans else {n: [n] for n in ("glaucoma", "quality")}
    )
    for name, columns in filled.items():
        if (count := pd.Series(rows.reindex(columns=columns).to_numpy().ravel()).nunique()) > MAX_CLASSES:
            raise UveaError(
                f"The '{name}' column has {count} classes, and at most {MAX_CLASSES} can be learnt."
            )
        if count > 1:
            return name
    return None


def _as_it_is(image: EyeImage, size_px: int) -> Crop:
    way = cv2.INTER_AREA if len(image.pixels) > size_px else cv2.INTER_LINEAR
    return Crop(cv2.resize(image.pixels[..., 1], (size_px, size_px), interpolation=way)[..., None], "left")
