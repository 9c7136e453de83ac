"""How alike two aligned images are. Intensities count from 0 to 1; NaN marks what is undefined."""

import numpy as np
from scipy import ndimage

from uvea.errors import UveaError

_BLACK = 8 / 255  # JPEG leaves a few grey levels in a black border
_LEAST_BORDER_PX = 32  # smaller dark specks at the edge are part of the picture
_SSIM_WINDOW_PX = 11


def _as_unit_range(image: np.ndarray) -> np.ndarray:
    full_scale = np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1
    return np.atleast_3d(image).astype(np.float32) / full_scale


def covered(image: np.ndarray) -> np.ndarray:
    """Where an image has content: all but the black border that a camera or a warp leaves."""
    labels, count = ndimage.label(_as_unit_range(image).max(axis=2) <= _BLACK)
    is_border = np.zeros(count + 1, bool)
    is_border[np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]] = True
    is_border &= np.bincount(labels.ravel()) >= _LEAST_BORDER_PX
    is_border[0] = False
    return ~is_border[labels]


def image_similarity(
    reference: np.ndarray, measured: np.ndarray, *, region: np.ndarray | None = None
) -> dict[str, float]:
    """`mae`, `mse`, `rmse`, `psnr_db` and `ssim` inside `region`, by default what both images cover.

    Images are unsigned integers, or floats from 0 to 1. SSIM uses Wang's Gaussian window, on each
    channel, wherever that window lies wholly in the region. `overlap` is the region's share of the image.
    """
    from skimage.metrics import structural_similarity

    if reference.shape != measured.shape:
        raise UveaError(f"got images of shape {reference.shape} and {measured.shape}. Register them first.")
    region = covered(reference) & covered(measured) if region is None else np.asarray(region, bool)
    first, second = _as_unit_range(reference), _as_unit_range(measured)
    figures = dict.fromkeys(("mae", "mse", "rmse", "psnr_db", "ssim"), np.nan) | {
        "overlap": float(region.mean())
    }
    if not region.any():
        return figures

    error = (second - first)[region]
    mse = float(np.mean(error**2, dtype=float))
    figures |= {"mae": float(np.mean(np.abs(error), dtype=float)), "mse": mse, "rmse": mse**0.5}
    if mse > 0:
        figures["psnr_db"] = float(-10 * np.log10(mse))
    windows = ndimage.minimum_filter(region, _SSIM_WINDOW_PX, mode="constant")
    if windows.any():
        _, local = structural_similarity(
            first,
            second,
            data_range=1,
            channel_axis=2,
            gaussian_weights=True,
            use_sample_covariance=False,
            full=True,
        )
        figures["ssim"] = float(np.mean(local[windows], dtype=float))
    return figures
