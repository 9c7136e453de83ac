"""Square views of a picture, cut without aliasing, and the way back to its pixels."""

from dataclasses import dataclass

import cv2
import numpy as np


def halve(pixels: np.ndarray) -> np.ndarray:
    """Average 2 x 2 blocks, dropping an odd last row or column so that the scale is exactly 2."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    return cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Window:
    """A square with its centre at (x_px, y_px). Pixel centres are at whole numbers."""

    x_px: float
    y_px: float
    side_px: float

    @classmethod
    def around(cls, pixels: np.ndarray) -> "Window":
        """The smallest square that holds the whole picture."""
        height, width = pixels.shape[:2]
        return cls((width - 1) / 2, (height - 1) / 2, max(width, height))

    def scaled(self, factor: float) -> "Window":
        return Window(self.x_px, self.y_px, self.side_px * factor)

    def to_picture(self, points_xy: np.ndarray, size_px: int) -> np.ndarray:
        """Map points in a view of `size_px` to the picture."""
        return (points_xy - (size_px - 1) / 2) * (self.side_px / size_px) + (self.x_px, self.y_px)

    def axes(self, size_px: int) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column and the y of each row of that view."""
        xs, ys = self.to_picture(np.arange(size_px)[:, None], size_px).T
        return xs, ys

    def to_view(self, points_xy: np.ndarray, size_px: int) -> np.ndarray:
        return (points_xy - (self.x_px, self.y_px)) * (size_px / self.side_px) + (size_px - 1) / 2

    def cut(self, pixels: np.ndarray, size_px: int) -> np.ndarray:
        """The view at `size_px` square, black where it leaves the picture."""
        step = self.side_px / size_px
        first = self.to_picture(np.zeros(2), size_px)
        start = np.maximum(np.floor(first - 2 * step - 2), 0).astype(int)
        stop = np.maximum(np.ceil(first + self.side_px + 2 * step + 2), 0).astype(int)
        part = pixels[start[1] : stop[1], start[0] : stop[0]]
        if part.size == 0:
            return np.zeros((size_px, size_px, *pixels.shape[2:]), pixels.dtype)
        first = first - start
        while step >= 2 and min(part.shape[:2]) >= 2:
            part, first, step = halve(part), (first - 0.5) / 2, step / 2
        if step > 1.2:
            part = cv2.GaussianBlur(part, (3, 3), 0.4 * np.sqrt(step**2 - 1))
        matrix = np.array([[step, 0, first[0]], [0, step, first[1]]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(part, matrix, (size_px, size_px), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        # A hard edge: blending with black would draw a line whose darkness varies with the framing.
        x, y = (first + step * np.arange(size_px)[:, None]).T
        view[:, (x < -0.5) | (x > part.shape[1] - 0.5)] = 0
        view[(y < -0.5) | (y > len(part) - 0.5)] = 0
        return view
