"""All that registration needs of one picture, found once however many pairs it is in.

Each plane is a square view of the whole field. Points are in field units: that square runs from -1 to 1.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvea.fundus.vessels import find_vessels, relief
from uvea.images import EyeImage
from uvea.images.margins import Content, find_content
from uvea.images.window import Window
from uvea.models import Model

MAP_PX = 416
_DETAIL_PX = 1024
_CELL_PX = 13
_DETAIL_LEVELS = 500  # for a relief of 1, around 128


@dataclass(frozen=True, eq=False)
class Retina:
    vessels: np.ndarray = field(repr=False)  # their probability, 0 to 255
    depth: np.ndarray = field(repr=False)  # how far inside the field each pixel of `vessels` is
    detail: np.ndarray = field(repr=False)  # finer, and straight from the pixels; vessels are light
    anchors: np.ndarray = field(repr=False)  # points spread along the vessels
    angiogram: bool
    size_px: tuple[int, int]  # of the input
    square: tuple[np.ndarray, float]  # its centre and half its side, in the input's pixels

    def depth_at(self, points: np.ndarray) -> np.ndarray:
        size_px = len(self.depth)
        x, y = np.clip(np.rint(to_px(points, size_px)), 0, size_px - 1).astype(int).T
        return np.asarray(self.depth[y, x])


def read_retina(image: EyeImage, model: Model, map_px: int = MAP_PX) -> Retina:
    content = find_content(image.pixels)
    window = Window.around(content.pixels)
    found = find_vessels(model, content, map_px)
    inside = content.inside(map_px)
    inside[[0, -1]] = inside[:, [0, -1]] = 0
    detail_px = int(np.clip(window.side_px, MAP_PX, _DETAIL_PX)) // 8 * 8
    green = window.cut(cv2.extractChannel(content.pixels, 1), detail_px).astype(np.float32)
    lit = cv2.resize(inside, green.shape, interpolation=cv2.INTER_NEAREST) / np.float32(255)
    lines = relief(cv2.GaussianBlur(green, (5, 5), detail_px / _DETAIL_PX), lit, 4)
    gain = _DETAIL_LEVELS if found.bright else -_DETAIL_LEVELS
    return Retina(
        vessels=cv2.convertScaleAbs(found.p, alpha=255),
        depth=cv2.distanceTransform(inside, cv2.DIST_L1, 3, dstType=cv2.CV_8U),
        detail=cv2.addWeighted(lines, gain, lines, 0, 128, dtype=cv2.CV_8U),
        anchors=_anchors(found.p),
        angiogram=found.bright,
        size_px=image.size_px,
        square=field_square(image, content),
    )


def field_square(image: EyeImage, content: Content) -> tuple[np.ndarray, float]:
    """The centre of the square round the field, and half its side, in the input's pixels."""
    points = Window.around(content.pixels).to_picture(np.array([[0.5, 0.5], [1.5, 1.5]]), 2)
    centre, corner = image.to_input_px(points + content.origin_px)
    return centre, float((corner - centre).mean())


def to_px(points: np.ndarray, size_px: int) -> np.ndarray:
    return (points + 1) * (size_px / 2) - 0.5


def from_px(points_px: np.ndarray, size_px: int) -> np.ndarray:
    return (points_px + 0.5) * (2 / size_px) - 1


def grid(count: int) -> np.ndarray:
    """The middles of count x count cells, row by row."""
    return from_px(np.indices((count, count))[::-1].reshape(2, -1).T, count)


def _anchors(p: np.ndarray) -> np.ndarray:
    """The surest vessel pixel of each cell that has one."""
    count = len(p) // _CELL_PX
    cells = (
        cv2.blur(p, (2, 2)).reshape(count, _CELL_PX, count, _CELL_PX).swapaxes(1, 2).reshape(count, count, -1)
    )
    row, column = np.nonzero(cells.max(axis=2) > 0.4)
    y, x = np.divmod(cells[row, column].argmax(axis=1), _CELL_PX)
    return from_px(np.c_[column * _CELL_PX + x, row * _CELL_PX + y], len(p))
