"""Run a generator on a picture of any size.

The whole field passes through it once, at the size that it learnt at. There are no tiles, and so no seams.
"""

import cv2
import numpy as np

from uvea.images.margins import Content
from uvea.models import Model
from uvea.translation.views import field_view, planes, square, thumbnail, tones

_DIMMEST_ANGIOGRAM = 75  # its median level
_FRACTION = 16  # steps to a grey level, in the enlarged difference


def generate_view(model: Model, view: np.ndarray, place: np.ndarray) -> np.ndarray:
    """RGB levels as floats, of a `field_view`."""
    made = model.run("generator", planes(view, place)[None], tones(*thumbnail(view, place))[None])[0][0]
    return cv2.merge([plane * 127.5 + 127.5 for plane in made] * (3 // len(made)))


def generate(model: Model, pixels: np.ndarray, content: Content) -> np.ndarray:
    """At the size of `pixels`, whose `content` it is. All outside the field is black.

    What is finer than the generator sees is carried over from the input, as far as the generator kept
    the finest that it did see: much of a sharp photograph, and little of a noisy one.
    """
    view, place = field_view(content, model.settings["size_px"])
    small = generate_view(model, view, place)
    if model.settings["gives"] == "angiogram" and place.any():
        # How bright an angiogram is says nothing of the eye, and a new camera can make the guess a dark one.
        small *= np.clip(_DIMMEST_ANGIOGRAM / max(np.median(small[::8, ::8][place[::8, ::8] > 0]), 1), 1, 3)
    detail = _detail_kept(view, small, place) if model.settings["takes"] == [model.settings["gives"]] else 0
    difference = cv2.addWeighted(small, _FRACTION, view, -_FRACTION * detail, 0, dtype=cv2.CV_16S)
    (height, width), side = content.pixels.shape[:2], int(square(content).side_px)
    way = cv2.INTER_CUBIC if side > len(view) else cv2.INTER_AREA
    top, left = (side - height) // 2, (side - width) // 2
    difference = cv2.resize(difference, (side, side), interpolation=way)[
        top : top + height, left : left + width
    ]
    made = cv2.addWeighted(content.pixels, detail, difference, 1 / _FRACTION, 0, dtype=cv2.CV_8U)
    del difference
    lit = cv2.threshold(cv2.resize(content.lit, (width, height)), 127, 255, cv2.THRESH_BINARY)[1]
    whole, (x, y) = np.zeros_like(pixels), content.origin_px
    cv2.copyTo(made, lit, whole[y : y + height, x : x + width])
    return whole


def _detail_kept(view: np.ndarray, made: np.ndarray, place: np.ndarray) -> float:
    given, kept = (cv2.Laplacian(cv2.extractChannel(x, 1), cv2.CV_32F) for x in (view, made))
    inside = cv2.erode(place, np.ones((9, 9), np.uint8))
    return float(
        np.clip(cv2.mean(given * kept, inside)[0] / (cv2.mean(given * given, inside)[0] + 1e-6), 0, 1)
    )
