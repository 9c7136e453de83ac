"""One AS-OCT or UBM image in, its biometry and calls out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from uvea.angle.classifiers import reclassify
from uvea.angle.measure import measure_anterior
from uvea.angle.result import AnteriorResult, Label, ScanModality, Tracing
from uvea.angle.segment import segment_scan
from uvea.angle.views import Picture, angle_view
from uvea.images import EyeImage
from uvea.models import Model

# Geometry works on pixels of about this size: coarser ones would close a slit, and finer ones add only time.
_PIXEL_MM = (0.006, 0.014)
_LONGEST_PX = 2400


def measure_scan(
    image: EyeImage, modality: ScanModality | None, models: Mapping[str, Model]
) -> AnteriorResult:
    """Without a `modality`, the anatomy in view decides it.

    `models` has "anterior", and may have "closure" and "mechanisms" to replace the geometric criteria.
    """
    scan = _Scan.of(image)
    found = segment_scan(models["anterior"], scan.picture)
    modality = modality or found.modality
    size_px = scan.picture.size_px
    zoom = np.minimum(found.spacing_mm / np.clip(found.spacing_mm, *_PIXEL_MM), _LONGEST_PX / size_px)
    mask, visible = found.draw(np.ceil(size_px * zoom))
    if modality == "asoct":
        mask *= mask != int(Label.CILIARY_BODY)
    guesses_px = {side: scan.to_input_px(spur.xy_px) for side, spur in found.spurs.items()}
    tracing = Tracing(
        mask=mask,
        visible=visible,
        box_px=scan.first_px + 0.5 + scan.step_px * (np.array([(0, 0), size_px]) - 0.5),
        apparent_mm=found.spacing_mm / scan.step_px,
        spurs_px={side: guesses_px[side] if spur.trusted else None for side, spur in found.spurs.items()},
        guesses_px=guesses_px,
        confidence={side: spur.confidence for side, spur in found.spurs.items()},
    )
    return _measure(image, scan, tracing, modality, models)


def measure_tracing(
    image: EyeImage, tracing: Tracing, modality: ScanModality, models: Mapping[str, Model]
) -> AnteriorResult:
    """Measure a scan from given outlines and spurs, such as those that a person has corrected."""
    return _measure(image, _Scan.of(image), tracing, modality, models)


@dataclass(frozen=True, eq=False)
class _Scan:
    """The part of an image that the networks see, and where its pixels lie in the input."""

    picture: Picture
    first_px: np.ndarray
    step_px: np.ndarray

    @classmethod
    def of(cls, image: EyeImage) -> Self:
        origin_px, end_px = _scan_box(image)
        first_px, second_px = image.to_input_px(np.array([origin_px, origin_px + 1]))
        picture = Picture.of(image.pixels[origin_px[1] : end_px[1], origin_px[0] : end_px[0]])
        return cls(picture, first_px, second_px - first_px)

    def to_input_px(self, points_px: np.ndarray) -> np.ndarray:
        return np.asarray(self.first_px + points_px * self.step_px)


def _measure(
    image: EyeImage, scan: _Scan, tracing: Tracing, modality: ScanModality, models: Mapping[str, Model]
) -> AnteriorResult:
    spurs_px, step_px = tracing.spurs_px, tracing.step_px
    first_px = tracing.to_input_px(np.zeros(2))

    def moved(drawings_px: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: tracing.to_input_px(path) for name, path in drawings_px.items()}

    result = measure_anterior(
        tracing.mask,
        {side: None if spur is None else (spur - first_px) / step_px for side, spur in spurs_px.items()},
        modality=modality,
        spacing_mm=image.spacing_mm and tuple(step_px * image.spacing_mm),
        refraction=image.refraction,
        visible=tracing.visible,
        apparent_mm=tuple(step_px * tracing.apparent_mm),
        span_px=None if tracing.span_px is None else tracing.span_px / step_px,
    )

    angles = []
    for angle in result.angles:
        hour = image.clock_hour
        if hour is not None and len(spurs_px) == 2 and angle.side == "left":
            hour += 6
        hour = None if hour is None else hour % 12 or 12
        confidence = tracing.confidence.get(angle.side)
        angle = replace(
            angle, spur_confidence=confidence, clock_hour=hour, drawings_px=moved(angle.drawings_px)
        )
        if (spur_px := spurs_px[angle.side]) is not None:
            x_px, y_px = spur_px.tolist()
            in_scan_px = (spur_px - scan.first_px) / scan.step_px
            view = angle_view(angle.side, in_scan_px, tracing.apparent_mm * scan.step_px)
            corners_px = scan.to_input_px(view.to_picture(np.array([(-1, -1), (1, 1)])))
            drawings_px = {**angle.drawings_px, "view": corners_px}
            angle = replace(angle, spur_x_px=x_px, spur_y_px=y_px, drawings_px=drawings_px)
            angle = reclassify(angle, models, scan.picture, view, modality == "ubm", result.lens_vault_mm)
        angles.append(angle)
    reason = result.reason
    if all(angle.status != "ok" for angle in angles):
        reason = "; ".join(dict.fromkeys(angle.reason for angle in angles))
    return replace(
        result,
        reason=reason,
        angles=tuple(angles),
        drawings_px=moved(result.drawings_px),
        tissue_mask=_at_input_size(tracing.mask, first_px, step_px, image.size_px),
        tracing=tracing,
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
