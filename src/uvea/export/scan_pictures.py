"""The report's pictures of an AS-OCT or UBM scan: all of it, and each angle enlarged."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from uvea.angle.result import AnteriorResult, Label
from uvea.export.pictures import SIZE_PX, encode, svg_points
from uvea.fundus.disc import window_round
from uvea.images.image import EyeImage
from uvea.images.window import Window

_DRAWN = ("tisa750", "tisa500", "aod500", "aod750", "acw", "acd")
_MARGIN_PX = 16  # kept round the tissue; beyond it a device may have burnt in a name


def scan_pictures(image: EyeImage, result: AnteriorResult) -> dict[str, Any]:
    """`whole`, and `left` and `right` where a spur was found: each a JPEG with `paths` to draw over it."""
    mask = result.tissue_mask
    if mask is None or not (box := cv2.boundingRect(mask))[2]:
        return {}
    grey = cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY)

    def picture(
        corners_px: np.ndarray, drawings_px: Mapping[str, np.ndarray], spurs_px: list
    ) -> dict[str, Any]:
        window = window_round(corners_px)
        labels = _cut_labels(mask, window)
        pixels = window_round(image.from_input_px(corners_px)).cut(grey, SIZE_PX)
        paths = [[name, svg_points(window, drawings_px[name])] for name in _DRAWN if name in drawings_px]
        dot_px = np.array([(0, 0), (window.side_px / 500, 0)])  # a line with no length is not drawn
        paths += [["spur", svg_points(window, spur_px + dot_px)] for spur_px in spurs_px]
        jpeg = encode(cv2.cvtColor(_eye_only(pixels, labels), cv2.COLOR_GRAY2RGB))
        return {"jpeg": jpeg, "paths": [*_outlines(labels), *paths]}

    found = {
        angle: (angle.spur_x_px, angle.spur_y_px) for angle in result.angles if "view" in angle.drawings_px
    }
    corners_px = np.array([box[:2], np.add(box[:2], box[2:])]) - 0.5
    pictures = {"whole": picture(corners_px, result.drawings_px, list(found.values()))}
    for angle, spur_px in found.items():
        pictures[angle.side] = picture(angle.drawings_px["view"], angle.drawings_px, [spur_px])
    return pictures


def _cut_labels(mask: np.ndarray, window: Window) -> np.ndarray:
    matrix = np.c_[np.eye(2) * window.side_px / SIZE_PX, window.to_picture(np.zeros(2), SIZE_PX)]
    return cv2.warpAffine(mask, matrix, (SIZE_PX, SIZE_PX), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def _outlines(labels: np.ndarray) -> list[list[str]]:
    whole = Window.around(labels)
    return [
        [label.name.lower(), svg_points(whole, cv2.approxPolyDP(contour, 0.8, closed=True)[:, 0])]
        for label in list(Label)[1:]
        for contour in cv2.findContours(
            (labels == int(label)).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        if cv2.contourArea(contour) > 30
    ]


def _eye_only(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    keep = np.zeros_like(labels)
    if contours := cv2.findContours(labels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        hull = cv2.convexHull(np.concatenate(contours))
        cv2.fillConvexPoly(keep, hull, 255)
        cv2.polylines(keep, [hull], True, 255, 2 * _MARGIN_PX)
    return cv2.copyTo(pixels, keep)
