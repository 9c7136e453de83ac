"""The anatomy that a generator paints an angle over. New angles are the simulator's, and so nobody's."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from uvea.angle.result import AngleResult, Label, ScanModality
from uvea.angle.views import ANGLE_MM, HIDDEN, SPUR_OFFSET_MM
from uvea.simulation.anatomy import Traits, sample_eye
from uvea.simulation.framing import Frame
from uvea.simulation.styles import find_style, style_names
from uvea.simulation.tissue import Tissue
from uvea.simulation.truth import true_biometry

PLANES = HIDDEN + 2  # each tissue's share, that of what is hidden, and the way from the spur
_TILTS_DEG = {"asoct": (-5, 10), "ubm": (5, 36)}


@dataclass(frozen=True, eq=False)
class Layout:
    planes: np.ndarray = field(repr=False)
    mask: np.ndarray = field(repr=False)
    angle: AngleResult  # exact, with the spur in pixels


def shares(mask: np.ndarray, size_px: int) -> np.ndarray:
    """(rows, columns, tissue), from 0 to 255: how much of each pixel it covers."""
    covered = (cv2.compare(mask, label, cv2.CMP_EQ) for label in range(1, HIDDEN + 1))  # type: ignore[call-overload]
    return np.dstack([cv2.resize(each, (size_px, size_px), interpolation=cv2.INTER_AREA) for each in covered])


def anatomy_planes(tissues: np.ndarray, spur: np.ndarray) -> np.ndarray:
    axis = ((np.arange(len(tissues)) + 0.5) * 2 / len(tissues) - 1).astype(np.float32)
    planes = np.empty((PLANES, *tissues.shape[:2]), np.float32)
    planes[:HIDDEN] = tissues.transpose(2, 0, 1) / np.float32(255)
    planes[-2], planes[-1] = np.tanh(3 * (axis - spur[0])), np.tanh(3 * (axis - spur[1]))[:, None]
    return planes


def draw_layout(rng: Generator, modality: ScanModality, size_px: int, closed: bool | None) -> Layout:
    """A left angle, open or closed by the geometric criterion; either if `closed` is None."""
    spacing_mm = ANGLE_MM / size_px
    at_mm = ANGLE_MM / 2 - np.array(SPUR_OFFSET_MM) + rng.normal(0, 0.05, 2)  # from the picture's corner
    spur_px = at_mm / spacing_mm - 0.5
    while True:
        if (traits := Traits.random(rng)).closed == (traits.closed if closed is None else closed):
            eye = sample_eye(rng, traits)
            (angle,) = true_biometry(eye, {"left": tuple(spur_px)}, ubm=modality == "ubm").angles
            if angle.closed is not None and closed in (None, angle.closed):
                break
    fine = 2 if size_px < 256 else 1
    tilt = -np.radians(rng.uniform(*_TILTS_DEG[modality]))
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    x_mm, z_mm = eye.left.spur_mm * (-1, 1) - turn @ (at_mm - spacing_mm / fine / 2)
    frame = Frame(
        size_px=(fine * size_px,) * 2,
        spacing_mm=(spacing_mm / fine,) * 2,
        tilt=float(tilt),
        origin_mm=(float(x_mm), float(z_mm)),
    )
    style = find_style(modality, style_names(modality)[0])
    mask = Tissue(eye, frame, style, rng, *frame.to_eye(frame.columns_mm, frame.rows_mm)).mask
    if modality == "asoct":
        mask *= mask != int(Label.CILIARY_BODY)
    tissues = shares(mask, size_px)
    labels = np.where(tissues.sum(axis=2) > 127, tissues.argmax(axis=2) + 1, 0).astype(np.uint8)
    return Layout(anatomy_planes(tissues, at_mm * 2 / ANGLE_MM - 1), labels, angle)
