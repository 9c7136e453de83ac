"""Anterior-segment scans with whatever labels they have: PNG or LabelMe masks, and spurs."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.angle.result import Label, Side
from uvea.angle.views import HIDDEN, INWARD, Picture
from uvea.errors import UveaError
from uvea.images import EyeImage, read_mask
from uvea.simulation.scans import SimulatedScan
from uvea.training.job import read_each

UNLABELLED = 255  # in a mask: could be anything
_TYPICAL_WIDTH_MM = 11.7
_TISSUES = {
    **dict.fromkeys(("cornea", "sclera", "wall"), Label.WALL),
    "iris": Label.IRIS,
    "ciliary_body": Label.CILIARY_BODY,
    "lens": Label.LENS,
    "unlabelled": UNLABELLED,
}
_SPURS = ("spur", "spur_left", "spur_right")


@dataclass(frozen=True, eq=False)
class LabelledScan:
    picture: Picture
    mask: np.ndarray  # `Label`, HIDDEN or UNLABELLED
    spurs_px: dict[Side, np.ndarray]
    spacing_mm: np.ndarray | None  # near enough to frame views by
    exact: bool = False  # simulated, so a side without a spur has none to see
    unmarked: frozenset[int] = field(default_factory=frozenset)  # what its background may really be

    @classmethod
    def simulated(cls, scan: SimulatedScan) -> "LabelledScan":
        return cls(
            Picture.of(scan.pixels),
            np.where(scan.visible, scan.mask, np.uint8(HIDDEN)),
            {side: np.array(spur) for side, spur in scan.spurs_px.items()},
            np.array(scan.spacing_mm),
            exact=True,
        )

    @cached_property
    def points_px(self) -> dict[int, np.ndarray]:
        """A sparse sample of the wall and of the iris."""
        step = max(self.mask.shape) // 128 + 1
        few = self.mask[::step, ::step]
        return {label: np.argwhere(few == label)[:, ::-1] * float(step) for label in (Label.WALL, Label.IRIS)}


def load_scans(rows: pd.DataFrame) -> list[LabelledScan]:
    """A tissue that no mask of a manifest has is taken to be unmarked there, not absent."""
    scans = list(read_each(rows, read_scan))
    marked: dict[Any, set[int]] = {}
    for source, scan in zip(rows["source"], scans, strict=True):
        marked.setdefault(source, {0}).update(np.unique(scan.mask[::3, ::3]).tolist())
    for source, modality in rows.groupby("source")["modality"]:
        if modality.eq("asoct").all():  # which does not show the ciliary body
            marked[source].add(Label.CILIARY_BODY)
    return [
        replace(scan, unmarked=frozenset(range(HIDDEN + 1)) - marked[source])
        for source, scan in zip(rows["source"], scans, strict=True)
    ]


def read_scan(row: Any, image: EyeImage) -> LabelledScan:
    """One row of a manifest, in the pixels of the decoded image."""
    mask: np.ndarray = np.full(image.size_px[::-1], UNLABELLED, np.uint8)
    spurs: dict[Side, np.ndarray] = {}
    if pd.notna(row.mask):
        is_json = Path(row.mask).suffix.lower() == ".json"
        mask, spurs = _read_labelme(row.mask) if is_json else (read_mask(row.mask), {})
        _check_mask(row.mask, mask, image)
    for side in INWARD:
        spur = np.array([getattr(row, f"spur_{side}_{axis}", np.nan) for axis in "xy"], float)
        if np.isfinite(spur).all():
            spurs[side] = spur
    if any(((spur < -0.5) | (spur > image.size_px)).any() for spur in spurs.values()):
        raise UveaError(f"{row.file}: a spur lies outside the image. Give pixels, or leave its cells empty.")
    if len(spurs) == 2 and spurs["left"][0] >= spurs["right"][0]:
        raise UveaError(
            f"{row.file}: the left spur is on the right. Sides are those of the image: swap them."
        )

    picture = Picture.of(image.pixels)
    spurs = {side: image.from_input_px(spur) for side, spur in spurs.items()}
    stated_mm = stated_spacing_mm(row, image)
    spacing_mm = None if stated_mm is None else np.multiply(stated_mm, image.size_px) / picture.size_px
    if spacing_mm is None and len(spurs) == 2:
        spacing_mm = np.full(2, _TYPICAL_WIDTH_MM / np.hypot(*(spurs["right"] - spurs["left"])))
    mask = cv2.resize(mask, picture.grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return LabelledScan(picture, mask, spurs, spacing_mm)


def stated_spacing_mm(row: Any, image: EyeImage) -> tuple[float, float] | None:
    x_mm, y_mm = (getattr(row, f"spacing_{axis}_mm", np.nan) for axis in "xy")
    return image.spacing_mm if pd.isna(x_mm) else (x_mm, x_mm if pd.isna(y_mm) else y_mm)


def _check_mask(path: str, mask: np.ndarray, image: EyeImage) -> None:
    if mask.shape[:2] != image.size_px[::-1]:
        raise UveaError(
            f"{path}: the mask is {mask.shape[1]} x {mask.shape[0]} px, but its scan is "
            f"{image.size_px[0]} x {image.size_px[1]}. Save it at the scan's size."
        )
    tissue = (mask > 0) & (mask != UNLABELLED)
    if not 0 < mask[tissue].max(initial=0) <= max(Label):
        raise UveaError(
            f"{path}: not an anterior-segment mask. Use one channel, with 0 background, 1 cornea and sclera, "
            f"2 iris, 3 ciliary body, 4 lens and {UNLABELLED} unlabelled."
        )


def _read_labelme(path: str) -> tuple[np.ndarray, dict[Side, np.ndarray]]:
    try:
        return _draw_labelme(json.loads(Path(path).read_bytes()), path)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, cv2.error) as error:
        raise UveaError(
            f"{path}: cannot read these labels ({error!r}). Save them again from LabelMe."
        ) from error


def _draw_labelme(document: Any, path: str) -> tuple[np.ndarray, dict[Side, np.ndarray]]:
    mask = np.zeros((document["imageHeight"], document["imageWidth"]), np.uint8)
    marks = []
    for shape in document["shapes"]:
        name = re.sub(r"[\s-]+", "_", shape["label"].strip().lower()).removeprefix("scleral_")
        kind = shape.get("shape_type") or "polygon"
        points = np.array(shape["points"], float) - 0.5  # LabelMe counts from the corner of a pixel
        if name in _SPURS and kind == "point":
            marks.append((name, points[0]))
        elif name in _TISSUES and kind == "polygon":
            cv2.fillPoly(mask, [np.round(points * 16).astype(np.int32)], int(_TISSUES[name]), shift=4)
        else:
            raise UveaError(
                f"{path}: cannot use the {kind} '{shape['label']}'. Draw polygons named "
                f"{', '.join(_TISSUES)}, and points named {', '.join(_SPURS)}."
            )
    iris_x = np.flatnonzero((mask == Label.IRIS).any(axis=0))
    spurs: dict[Side, np.ndarray] = {}
    for name, point in marks:
        if name == "spur" and not len(iris_x):
            raise UveaError(f"{path}: no iris tells which side the spur is. Name it spur_left or spur_right.")
        left = point[0] < iris_x.mean() if name == "spur" else name == "spur_left"
        spurs["left" if left else "right"] = point
    return mask, spurs
