"""Features of a multiscale saliency map, for the quality method of Mahapatra et al."""

import cv2
import numpy as np

_SCALES = 3
_GRID = 4
_QUANTILES = (0.1, 0.5, 0.9, 0.99)


def saliency_features(view: np.ndarray) -> np.ndarray:
    """How local and global contrast in intensity, colour and texture is spread over a square RGB view."""
    red, green, blue = cv2.split(view.astype(np.float32) / 255)
    intensity = (red + green + blue) / 3
    # The aperture's edge would otherwise be the most salient thing in every photograph.
    inside = cv2.erode((intensity > 0.015).astype(np.uint8), np.ones((7, 7), np.uint8)).astype(np.float32)
    if not inside.any():
        inside[:] = 1
    edges = cv2.magnitude(cv2.Sobel(green, cv2.CV_32F, 1, 0), cv2.Sobel(green, cv2.CV_32F, 0, 1))
    features: list[float] = []
    combined = np.zeros_like(intensity)
    for channel in (intensity, red - green, blue - (red + green) / 2, edges):
        for scale in range(_SCALES):
            centre = _mean_inside(channel, inside, 0.7 * 2**scale)
            local = np.abs(centre - _mean_inside(channel, inside, 2.8 * 2**scale))
            overall = np.abs(centre - np.average(channel, weights=inside))
            for contrast in (local, overall):
                values = contrast[::2, ::2][inside[::2, ::2] > 0]
                quantiles = np.quantile(values if values.size else 0.0, _QUANTILES)
                features += quantiles.tolist()
                combined += inside * contrast / (quantiles[-1] + 1e-3)
    layout = cv2.resize(combined, (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    return np.r_[features, layout.ravel()].astype(np.float32)


def _mean_inside(values: np.ndarray, inside: np.ndarray, sigma_px: float) -> np.ndarray:
    return np.asarray(
        cv2.GaussianBlur(values * inside, (0, 0), sigma_px)
        / (cv2.GaussianBlur(inside, (0, 0), sigma_px) + 1e-6)
    )
