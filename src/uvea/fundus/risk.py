"""The probability of glaucoma, from a close view of the nerve head and nothing else."""

import numpy as np

from uvea.fundus.result import Risk
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.logits import sigmoid


def glaucoma_score(model: Model, pixels: np.ndarray, disc: Window, *, mirror: bool = False) -> float:
    """The uncalibrated log-odds. `disc` is the smallest square round the disc."""
    view = disc.scaled(model.settings["view_dd"]).cut(pixels, model.settings["size_px"])
    return float(model.run("glaucoma", view[None, :, :: -1 if mirror else 1])[0][0, 0])


def calibrate(model: Model, score: float | np.ndarray) -> np.ndarray:
    return sigmoid(model.settings["slope"] * score + model.settings["intercept"])


def risk_band(model: Model, p_glaucoma: float) -> Risk:
    if p_glaucoma >= model.settings["high_from"]:
        return "high"
    return "low" if p_glaucoma < model.settings["low_below"] else "medium"
