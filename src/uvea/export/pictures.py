"""The report's two small pictures of a photograph, and masks, made from pixels already decoded."""

from base64 import b64encode
from typing import Any

import cv2
import numpy as np

from uvea.fundus.disc import window_round
from uvea.fundus.geometry import draw_mask, extent, middle
from uvea.fundus.result import FundusResult
from uvea.images.encode import jpeg
from uvea.images.image import EyeImage
from uvea.images.window import Window

SIZE_PX = 288
_DISC_DIAMETERS = 1.7  # across the enlarged picture
_OUTLINE_UNITS = 1000  # across a picture, so that whole numbers are fine enough


def fundus_pictures(image: EyeImage, result: FundusResult) -> dict[str, Any]:
    """`whole` and, if the disc was found, `disc`: each a JPEG with the outlines to draw over it."""
    if result.field_box_px is None:
        return {}
    corners = image.from_input_px(np.reshape(result.field_box_px, (2, 2)))
    named = {"disc": result.disc_outline_px, "cup": result.cup_outline_px}
    outlines = {name: image.from_input_px(points) for name, points in named.items() if points is not None}
    pictures = {"whole": _picture(image, window_round(corners), corners, outlines, every=4)}
    if "disc" in outlines:
        pictures["disc"] = _picture(
            image, window_round(outlines["disc"]).scaled(_DISC_DIAMETERS), corners, outlines, every=1
        )
    return pictures


def mask_of(image: EyeImage, result: FundusResult) -> np.ndarray | None:
    """What was outlined, at the input's size."""
    if result.disc_outline_px is None:
        return getattr(result, "tissue_mask", None)
    return draw_mask(result.disc_outline_px, result.cup_outline_px, image.size_px)


def _picture(
    image: EyeImage, window: Window, field_corners: np.ndarray, outlines: dict[str, np.ndarray], every: int
) -> dict[str, str]:
    pixels = _retina_only(window.cut(image.pixels, SIZE_PX), window.to_view(field_corners, SIZE_PX))
    drawn = {name: svg_points(window, points[::every]) for name, points in outlines.items()}
    return {"jpeg": encode(pixels), **drawn}


def encode(pixels: np.ndarray) -> str:
    return b64encode(jpeg(pixels)).decode()


def svg_points(window: Window, points_xy: np.ndarray) -> str:
    units = np.rint(window.to_view(points_xy, _OUTLINE_UNITS) + 0.5).astype(int)
    return " ".join(map(str, units.ravel().tolist()))


def _retina_only(pixels: np.ndarray, field_corners: np.ndarray) -> np.ndarray:
    """Blacken all but the camera's round field: devices burn names into the margins and corners."""
    keep = np.zeros(pixels.shape[:2], np.uint8)
    x, y = np.rint(middle(field_corners)).astype(int).tolist()
    cv2.circle(keep, (x, y), int(extent(field_corners).max() / 2), 255, cv2.FILLED)
    (left, top), (right, bottom) = np.rint(field_corners).astype(int).clip(min=0).tolist()
    keep[:top] = keep[bottom + 1 :] = keep[:, :left] = keep[:, right + 1 :] = 0
    return cv2.copyTo(pixels, keep)
