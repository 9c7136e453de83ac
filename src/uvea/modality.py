"""What a picture shows, judged from its pixels."""

import numpy as np

from uvea.images import EyeImage
from uvea.images.margins import Content
from uvea.models import Model
from uvea.models.logits import softmax

KINDS = ("fundus", "angiogram", "asoct", "ubm", "retinal_oct", "other")
MIN_SIDE_PX = 48
_MASK_LEVELS = 6


def is_flat_artwork(pixels: np.ndarray) -> bool:
    """No camera gives only a handful of levels, but the masks that lie beside its pictures do."""
    step = max(min(pixels.shape[:2]) // 64, 1)
    return len(np.unique(pixels[::step, ::step])) <= _MASK_LEVELS


def classify(model: Model, content: Content) -> dict[str, float]:
    """The probability of each of KINDS."""
    logits = model.run("modality", content.view(model.settings["size_px"])[None])[0][0]
    return dict(zip(KINDS, softmax(logits).tolist(), strict=True))


def why_no_retina(model: Model, image: EyeImage, content: Content) -> str:
    """Empty for a fundus photograph or an angiogram."""
    if min(image.size_px) >= MIN_SIDE_PX and not is_flat_artwork(image.pixels):
        p = classify(model, content)
        likeliest = max(p, key=p.__getitem__)
        if (image.modality or likeliest) in ("fundus", "angiogram"):
            return ""
    return "not a photograph or an angiogram of the retina"
