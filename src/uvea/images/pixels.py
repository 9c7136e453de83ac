"""Arrays of any depth and number of channels, as 8-bit RGB."""

import cv2
import numpy as np

from uvea.images.errors import ImageError, check_size
from uvea.images.image import EyeImage

_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]


def as_image(array: np.ndarray) -> EyeImage:
    """Wrap an array of (row, column) or (row, column, channel): grey or RGB, with or without alpha.

    Floats run from 0 to 1, or like integers over 8 to 16 bits: the fewest that hold the brightest value.
    """
    array = np.asarray(array)
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or not array.size or array.dtype.kind not in "buif":
        raise ImageError(
            "array",
            f"an array of {array.dtype} with shape {array.shape} is no image: "
            "pass numbers as (row, column) or (row, column, RGB)",
        )
    height, width = array.shape[:2]
    check_size("array", width, height)
    return EyeImage(pixels=to_rgb8(array), size_px=(width, height))


def to_rgb8(array: np.ndarray, white: float | None = None) -> np.ndarray:
    """Contiguous 8-bit RGB, laid over black. An array that is so already is not copied."""
    array = np.atleast_3d(array)
    if array.shape[2] in (2, 4):
        colour, alpha = to_rgb8(array[..., :-1], white), to_rgb8(array[..., -1])
        return cv2.multiply(colour, alpha, scale=1 / 255)
    array = np.ascontiguousarray(_to_uint8(array, white))
    return array if array.shape[2] == 3 else cv2.cvtColor(array, cv2.COLOR_GRAY2RGB)


def _to_uint8(array: np.ndarray, white: float | None) -> np.ndarray:
    if array.dtype == np.uint8 and white in (None, 255):
        return array
    if array.dtype != np.uint16:
        unit_range = array.dtype.kind in "bf"
        array = np.nan_to_num(array.astype(np.float32), copy=False, posinf=0).clip(min=0)
        if unit_range and array.max() < 2:  # resampling overshoots 1 a little
            white = white or 1
    if white is None:
        # Hot pixels and burnt-in text are at the file's white, whatever the camera's is.
        peak = float(array.max(where=array != _WHITES[-1], initial=0))
        white = next((level for level in _WHITES if peak <= level), peak)
    return np.atleast_3d(cv2.convertScaleAbs(array, alpha=255 / white))
