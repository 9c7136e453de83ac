"""What a generator's folder keeps of its training images, to withhold near-copies: 64 bytes of each.

They are the signs of random sums over a 32 px map of detail. Two images share as many signs as their maps
are alike. No picture is kept, though a coarse map of edges could be estimated from the signs.
"""

from functools import cache

import cv2
import numpy as np

_MAP_PX, _BITS = 32, 512


def detail_map(pixels: np.ndarray) -> np.ndarray:
    """Flat, of unit length, and blind to exposure, colour and noise."""
    green = pixels[..., pixels.shape[2] // 2].astype(np.float32)
    small = cv2.GaussianBlur(cv2.resize(green, (_MAP_PX, _MAP_PX), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    detail = small - cv2.GaussianBlur(small, (0, 0), 1.5)
    # Or the strongest edge, such as the rim of the field, would be all that counts.
    detail /= np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 2.5)) + 0.3 * np.median(np.abs(detail)) + 0.2
    return np.asarray(detail.ravel() / (np.linalg.norm(detail) + 1e-6))


def fingerprints(maps: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Of what sets each map apart from the set's `typical` one."""
    return np.packbits((maps - typical) @ _sums() > 0, axis=-1)


def likeness(pixels: np.ndarray, typical: np.ndarray, known: np.ndarray) -> float:
    """To the nearest of the `known` fingerprints, any way up: 1 for a copy, and 0 if unrelated."""
    square = detail_map(pixels).reshape(_MAP_PX, _MAP_PX)
    ways = np.reshape([square, square[:, ::-1], square[::-1], square[::-1, ::-1]], (4, -1))
    ours = fingerprints(ways, typical).view(np.uint64)
    differing = np.bitwise_count(ours[:, None] ^ known.view(np.uint64)).sum(axis=2)
    return float(np.cos(np.pi * differing.min() / _BITS))


@cache
def _sums() -> np.ndarray:
    """Stored fingerprints rest on these numbers, and NumPy promises never to change RandomState's."""
    return np.random.RandomState(0).standard_normal((_MAP_PX**2, _BITS)).astype(np.float32)
