"""The numbers by which sets of images are compared."""

import cv2
import numpy as np

from uvea.models import Model

FEATURES = (
    "768 pooled activations of the bundled modality network, a MobileNetV4 from ImageNet, each scaled by its "
    "spread in the real set"
)


def features(model: Model, pixels: np.ndarray) -> np.ndarray:
    """Of a square picture, grey or RGB."""
    return model.run("modality", as_input(pixels, model.settings["size_px"]))[1][0]


def as_input(pixels: np.ndarray, size_px: int) -> np.ndarray:
    """A batch of one RGB picture."""
    way = cv2.INTER_AREA if len(pixels) > size_px else cv2.INTER_LINEAR
    view = np.atleast_3d(cv2.resize(pixels, (size_px, size_px), interpolation=way))
    return np.repeat(view, 3 // view.shape[2], axis=2)[None]


def standardised(real: np.ndarray, synthetic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = real.std(axis=0)
    spread += 0.25 * np.median(spread) + 1e-3  # an activation that hardly varies must not outweigh the rest
    return (real - real.mean(axis=0)) / spread, (synthetic - real.mean(axis=0)) / spread
