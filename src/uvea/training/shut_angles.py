"""Closed angles made from real open ones, because few real scans are closed.

Each column is moved up below the wall until the iris touches. Shadows run down columns, so they stay true.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from uvea.angle.result import Label
from uvea.angle.views import INWARD, Picture
from uvea.simulation.anatomy import bell
from uvea.training.scan_labels import UNLABELLED, LabelledScan

_CONTACT_MM = (0.3, 1.0)  # along the wall
_SLIT_MM = 1.3
_FILLED_MM = 0.05  # further from the wall, what is dark may be iris in shadow
_DARK = 0.72  # of the tissue's grey level
_WIDEST_MM = 0.42  # to close a wider gap would bend the iris as no eye does


def dark_slit(grey: np.ndarray, spur_px: np.ndarray, inward: int, spacing_mm: np.ndarray) -> np.ndarray:
    """The fluid in front of a spur, as far in as it is clearly darker than the tissue beside it."""
    reach_px = _SLIT_MM / spacing_mm
    left, top, right, bottom = np.r_[spur_px - reach_px, spur_px + reach_px].clip(0).astype(int).tolist()
    slit, part = np.zeros(grey.shape, bool), grey[top:bottom, left:right].astype(np.float32)
    if not part.size:
        return slit

    def blurred(plane: np.ndarray, sigma_mm: float) -> np.ndarray:
        return cv2.GaussianBlur(plane, (0, 0), sigma_mm / spacing_mm[0], sigmaY=sigma_mm / spacing_mm[1])

    part = blurred(part, 0.01)
    tissue = (part > 0.6 * np.percentile(part, 90)).astype(np.float32)
    across = inward * (np.arange(part.shape[1]) + left - spur_px[0]) * spacing_mm[0]
    up = (spur_px[1] - np.arange(len(part))[:, None] - top) * spacing_mm[1]
    dark = (across > 0) & (part * blurred(tissue, 0.12) < _DARK * blurred(part * tissue, 0.12) + 1e-3)
    pools = cv2.connectedComponents(dark.view(np.uint8))[1]
    # Of the dark places, the chamber is the one that lies in front of the spur and under the wall.
    counts = np.bincount(pools[dark & (up > 0) & (up < 1.5 * across)], minlength=1)
    slit[top:bottom, left:right] = dark & (pools == counts.argmax())
    return slit


def shut_angles(scan: LabelledScan, outlined: np.ndarray, rng: Generator) -> LabelledScan | None:
    """`outlined` is a whole mask of the scan. None if no angle is narrow enough."""
    if scan.spacing_mm is None:
        return None
    # A slit that the mask fills in would stay in the picture, and teach that slits are contact.
    reach = np.ones(2 * np.ceil(_FILLED_MM / scan.spacing_mm[::-1]).astype(int) + 1, np.uint8)
    by_wall = cv2.morphologyEx((outlined == Label.WALL).view(np.uint8), cv2.MORPH_GRADIENT, reach) > 0
    for side, spur_px in scan.spurs_px.items():
        outlined = outlined * ~(
            by_wall & dark_slit(scan.picture.grey, spur_px, INWARD[side], scan.spacing_mm)
        )
    (x_mm, y_mm), (height, width) = scan.spacing_mm, outlined.shape
    rows, columns = np.indices((height, width), np.float32, sparse=True)
    has_iris, floor = (outlined == Label.IRIS).any(axis=0), (outlined == Label.IRIS).argmax(axis=0)
    roof = np.where((outlined == Label.WALL) & (rows < np.where(has_iris, floor, height)), rows, 0).max(
        axis=0
    )
    gap_px = np.where(has_iris, floor - roof - 1, 0)

    lift_px, shut, pressed = np.zeros(width, np.float32), {}, np.zeros(width, bool)
    for side, spur_px in scan.spurs_px.items():
        ahead_mm = INWARD[side] * (columns[0] - spur_px[0]) * x_mm
        along_mm = np.hypot(ahead_mm, (roof - spur_px[1]) * y_mm)
        contact = (ahead_mm > 0) & (along_mm < rng.uniform(*_CONTACT_MM))
        if contact.sum() < 4 or not has_iris[contact].all() or gap_px[contact].max() * y_mm > _WIDEST_MM:
            continue
        end_mm = ahead_mm[contact].max()
        last_px = gap_px[np.abs(ahead_mm - end_mm).argmin()]
        # Beyond the contact the wedge opens gradually, and the iris sinks back to its place.
        beyond_mm = np.maximum(ahead_mm - end_mm, 0)
        beyond_px = last_px + (gap_px - last_px).clip(0) * rng.uniform(0.3, 0.9) * np.exp(-beyond_mm / 0.5)
        beyond_px *= bell(beyond_mm / rng.uniform(1.2, 2.4)) * (ahead_mm < 5)
        lift = np.where(ahead_mm > end_mm, np.minimum(beyond_px, np.where(has_iris, gap_px, np.inf)), gap_px)
        lift = np.where(ahead_mm > 0, lift, np.minimum(gap_px, gap_px[contact].min()) * bell(ahead_mm / 0.2))
        # A little more, or the blur of both surfaces would leave a dark seam.
        lift += rng.uniform(0.01, 0.05) / y_mm * bell((ahead_mm / end_mm - 0.5) ** 2)
        lift_px += lift.astype(np.float32)
        shut[side] = spur_px
        pressed |= (ahead_mm > 0) & (ahead_mm < end_mm + 0.6)
    if not shut:
        return None

    # The wall stays. Deeper tissue moves smoothly, so that the relief of the iris does not print through.
    smooth_px = cv2.GaussianBlur(lift_px[None], (0, 0), 0.1 / x_mm)[0]
    depth = np.clip((rows - roof) * y_mm / 0.3, 0, 1)
    source = rows + np.clip(rows - roof, 0, 1) * (lift_px + depth * (smooth_px - lift_px))
    maps = np.broadcast_to(columns, outlined.shape).copy(), source.astype(np.float32)
    near = pressed & (np.abs(rows - np.clip(rows, roof, floor)) * y_mm < 0.15)
    mask = np.where(near & (scan.mask == UNLABELLED) & (outlined <= Label.IRIS), outlined, scan.mask)
    return replace(
        scan,
        picture=Picture(cv2.remap(scan.picture.grey, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)),
        mask=cv2.remap(mask, *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT),
        spurs_px=shut,
    )
