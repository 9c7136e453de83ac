"""The probability of glaucoma, from a close view of the nerve head and nothing else."""

from collections.abc import Mapping

import numpy as np

from uvea.fundus.disc import Disc, signs_of_glaucoma
from uvea.fundus.result import Risk
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.logits import sigmoid, with_mirror


def glaucoma_score(model: Model, pixels: np.ndarray, disc: Window) -> float:
    """The uncalibrated log-odds, of a view and its mirror. `disc` is the smallest square round the disc."""
    view = disc.scaled(model.settings["view_dd"]).cut(pixels, model.settings["size_px"])
    *maps, verdicts = model.run("glaucoma", with_mirror(view))
    if not maps:  # a plain classifier
        return float(verdicts.mean())
    plain, mirrored = maps[0]
    return _weighed(model, signs_of_glaucoma((plain + mirrored[..., ::-1]) / 2, verdicts.mean(axis=0)))


def _weighed(model: Model, signs: tuple[float, float]) -> float:
    """The network does better on cameras that it knows, and VCDR holds up better on others."""
    log_odds, vcdr = signs
    return float(log_odds + model.settings["vcdr_weight"] * (vcdr - 0.5))


def p_glaucoma(models: Mapping[str, Model], pixels: np.ndarray, disc: Disc) -> float:
    model = models["glaucoma"]
    if model.card.networks["glaucoma"] == models["disc"].card.networks["outline"]:
        score = _weighed(model, disc.signs)  # one network, which has looked already
    else:
        score = glaucoma_score(model, pixels, disc.window)
    return float(calibrate(model, score))


def calibrate(model: Model, score: float | np.ndarray) -> np.ndarray:
    return sigmoid(model.settings["slope"] * score + model.settings["intercept"])


def risk_band(model: Model, p: float) -> Risk:
    if p >= model.settings["high_from"]:
        return "high"
    return "low" if p < model.settings["low_below"] else "medium"
