"""Vessel maps of colour and red-free photographs, and of angiograms."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvea.images import EyeImage
from uvea.images.encode import is_grey
from uvea.images.margins import Content
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.logits import sigmoid

STRIDE_PX = 16  # the network takes any multiple of this
_GLANCE_PX = 256
_WIDEST_DISC = 0.23  # of `size_px`: a crop is not enlarged until its vessels are wider than any learnt


@dataclass(frozen=True, eq=False)
class Vessels:
    """A square view of a whole picture."""

    p: np.ndarray = field(repr=False)  # the probability of a vessel; 0 outside the field
    bright: bool  # as in an angiogram


def contrast(view: np.ndarray, inside: np.ndarray, bright: bool) -> np.ndarray:
    """The network's four planes, which neither exposure nor shading changes. Vessels are dark in them."""
    lit = (inside > 0).astype(np.float32)
    red, green = (view[..., channel].astype(np.float32) for channel in range(2))
    red, green = (relief(plane, lit, 4) * (-8 if bright else 8) for plane in (red, green))
    spread = np.sqrt(local_mean(green * green, lit, 8)) + 0.05
    return np.stack([np.tanh(red / 2) * 2, np.tanh(green / 2) * 2, green / spread, lit])


def relief(plane: np.ndarray, lit: np.ndarray, cell_px: int) -> np.ndarray:
    """How much lighter each pixel is than its surroundings, as a share of their light."""
    ground = local_mean(plane, lit, cell_px)
    return np.asarray((plane - ground) * lit / (ground + 10))


def local_mean(plane: np.ndarray, lit: np.ndarray, cell_px: int) -> np.ndarray:
    """Over the lit pixels within a few cells."""
    size = plane.shape[::-1]
    cells = (max(size[0] // cell_px, 1), max(size[1] // cell_px, 1))
    total, weight = (
        cv2.GaussianBlur(cv2.resize(x, cells, interpolation=cv2.INTER_AREA), (0, 0), 2.5)
        for x in (plane * lit, lit)
    )
    return cv2.resize(total / (weight + 1e-4), size)


def find_vessels(model: Model, content: Content, size_px: int) -> Vessels:
    """`Window.around(content.pixels)` maps the view back."""
    bright = has_bright_vessels(model, content)
    return Vessels(_probability(model, _planes(content, size_px, bright)), bright)


def vessel_mask(model: Model, image: EyeImage, content: Content, disc_px: float | None = None) -> np.ndarray:
    """0 and 255, at the input's size. `disc_px` is the disc's size in the input, if known."""
    window, bright = Window.around(content.pixels), has_bright_vessels(model, content)
    side_px = window.side_px * image.size_px[0] / image.pixels.shape[1]
    wanted_px = model.settings["size_px"] * (min(_WIDEST_DISC * side_px / disc_px, 1) if disc_px else 1)
    small_px, size_px = (STRIDE_PX * max(round(zoom * wanted_px / STRIDE_PX), 4) for zoom in (1, 1.25))
    # A second look, larger and upside down, has other errors than the first.
    first = cv2.resize(_probability(model, _planes(content, small_px, bright)), (size_px, size_px))
    p = (first + _probability(model, _planes(content, size_px, bright)[:, ::-1, ::-1])[::-1, ::-1]) / 2
    origin, corner = image.to_input_px(
        window.to_picture(np.array([[0, 0], [1, 1]]), size_px) + content.origin_px
    )
    step = corner - origin
    if step[0] < 0.8:
        p = cv2.GaussianBlur(p, (0, 0), 0.3 / step[0])  # a pixel of the input covers several of the view
    levels = cv2.warpAffine(cv2.convertScaleAbs(p, alpha=255), np.c_[np.diag(step), origin], image.size_px)
    return cv2.threshold(levels, 127, 255, cv2.THRESH_BINARY, dst=levels)[1]


def _planes(content: Content, size_px: int, bright: bool) -> np.ndarray:
    return contrast(
        Window.around(content.pixels).cut(content.pixels, size_px), content.inside(size_px), bright
    )


def _probability(model: Model, planes: np.ndarray) -> np.ndarray:
    return np.asarray(sigmoid(model.run("vessels", planes[None])[0][0, 0]) * planes[-1])


def has_bright_vessels(model: Model, content: Content) -> bool:
    """Only a grey picture can be an angiogram. It is one if more vessels show that way round."""
    if not is_grey(content.overview):
        return False
    view, inside = content.view(_GLANCE_PX), content.inside(_GLANCE_PX)
    dark, bright = (
        np.square(_probability(model, contrast(view, inside, way))).sum() for way in (False, True)
    )
    return bool(bright > dark)
