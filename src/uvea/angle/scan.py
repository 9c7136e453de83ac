"""One AS-OCT or UBM image in, its biometry and calls out."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from uvea.angle.classifiers import reclassify
from uvea.angle.measure import measure_anterior
from uvea.angle.result import AnteriorResult, Label, ScanModality
from uvea.angle.segment import segment_scan
from uvea.angle.views import Picture, angle_view
from uvea.images import EyeImage
from uvea.models import Model

# Geometry works on pixels of about this size: coarser ones would close a slit, and finer ones add only time.
_PIXEL_MM = (0.006, 0.014)
_LONGEST_PX = 2400


def measure_scan(image: EyeImage, modality: ScanModality, models: Mapping[str, Model]) -> AnteriorResult:
    """`models` has "anterior", and may have "closure" and "mechanisms" to replace the geometric criteria."""
    origin_px, end_px = _scan_box(image)
    picture = Picture.of(image.pixels[origin_px[1] : end_px[1], origin_px[0] : end_px[0]])
    found = segment_scan(models["anterior"], picture)
    zoom = np.minimum(found.spacing_mm / np.clip(found.spacing_mm, *_PIXEL_MM), _LONGEST_PX / picture.size_px)
    grid_px = np.ceil(picture.size_px * zoom)
    zoom = grid_px / picture.size_px
    mask, visible = found.draw(grid_px)
    if modality == "asoct":
        mask[mask == Label.CILIARY_BODY] = Label.BACKGROUND

    def to_input_px(points_px: np.ndarray, zoom: np.ndarray | float = 1.0) -> np.ndarray:
        return image.to_input_px((points_px + 0.5) / zoom - 0.5 + origin_px)

    def moved(drawings_px: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: to_input_px(path, zoom) for name, path in drawings_px.items()}

    input_px = np.diff(to_input_px(np.array([(0, 0), (1, 1)]), zoom), axis=0)[0]  # in a pixel of the mask
    spurs = found.spurs
    result = measure_anterior(
        mask,
        {side: (spur.xy_px + 0.5) * zoom - 0.5 if spur.trusted else None for side, spur in spurs.items()},
        modality=modality,
        spacing_mm=image.spacing_mm and tuple(input_px * image.spacing_mm),
        refraction=image.refraction,
        visible=visible,
        apparent_mm=tuple(found.spacing_mm / zoom),
    )

    angles = []
    for angle in result.angles:
        spur = spurs[angle.side]
        hour = image.clock_hour
        if hour is not None and len(spurs) == 2 and angle.side == "left":
            hour += 6
        hour = None if hour is None else hour % 12 or 12
        angle = replace(
            angle, spur_confidence=spur.confidence, clock_hour=hour, drawings_px=moved(angle.drawings_px)
        )
        if spur.trusted:
            x_px, y_px = to_input_px(spur.xy_px).tolist()
            view = angle_view(angle.side, spur.xy_px, found.spacing_mm)
            corners_px = to_input_px(view.to_picture(np.array([(-1, -1), (1, 1)])))
            drawings_px = {**angle.drawings_px, "view": corners_px}
            angle = replace(angle, spur_x_px=x_px, spur_y_px=y_px, drawings_px=drawings_px)
            angle = reclassify(angle, models, picture, view, modality == "ubm", result.lens_vault_mm)
        angles.append(angle)
    reason = result.reason
    if all(angle.status != "ok" for angle in angles):
        reason = "; ".join(dict.fromkeys(angle.reason for angle in angles))
    return replace(
        result,
        reason=reason,
        angles=tuple(angles),
        drawings_px=moved(result.drawings_px),
        tissue_mask=_at_input_size(mask, to_input_px(np.zeros(2), zoom), input_px, image.size_px),
    )


def _scan_box(image: EyeImage) -> tuple[np.ndarray, np.ndarray]:
    """The scan's first pixel and the one after its last: an ultrasound screen holds more than the scan."""
    size_px = np.array(image.pixels.shape[1::-1])
    if image.scan_box_px:
        first, last = np.clip(image.from_input_px(np.reshape(image.scan_box_px, (2, 2))), 0, size_px - 1)
        if (last - first >= 32).all():
            return first.round().astype(int), last.round().astype(int) + 1
    return np.zeros(2, int), size_px


def _at_input_size(
    mask: np.ndarray, first_px: np.ndarray, step_px: np.ndarray, size_px: tuple[int, int]
) -> np.ndarray:
    if mask.shape[::-1] == size_px and np.allclose(step_px, 1):
        return mask
    return cv2.warpAffine(mask, np.c_[np.diag(step_px), first_px], size_px, flags=cv2.INTER_NEAREST)
