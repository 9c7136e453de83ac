"""Good, usable or reject, and what the photographer should mend."""

from dataclasses import dataclass

import numpy as np

from uvea.fundus.result import Quality
from uvea.fundus.saliency import saliency_features
from uvea.images.margins import Content
from uvea.models import Model
from uvea.models.logits import sigmoid, softmax, with_mirror

GRADES: tuple[Quality, ...] = ("good", "usable", "reject")
FAULTS = ("focus", "illumination", "artefacts")


@dataclass(frozen=True)
class Grade:
    p_gradable: float
    quality: Quality
    faults: tuple[str, ...]


def grade(model: Model, content: Content) -> Grade:
    logits, p_faults = quality_scores(model, content.view(model.settings["size_px"]))
    good, usable, reject = softmax(logits / model.settings["temperature"])
    quality: Quality = "reject" if reject > 0.5 else "good" if good >= usable + reject else "usable"
    faults: tuple[str, ...] = ()
    if quality != "good" and p_faults is not None:
        faults = tuple(
            fault for fault, p in zip(FAULTS, p_faults, strict=True) if p >= min(0.5, p_faults.max())
        )
    return Grade(float(1 - reject), quality, faults)


def quality_scores(model: Model, view: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Uncalibrated logits of the grades, and the probability of each fault if the method knows them."""
    if model.card.method == "saliency-forest":
        features = {
            "cnn_forest": model.run("cnn", view[None])[1],
            "saliency_forest": saliency_features(view)[None],
        }
        votes = np.mean([model.run(forest, x)[1][0] for forest, x in features.items()], axis=0)
        return np.log(votes + 1e-3), None
    logits = model.run("quality", with_mirror(view))[0].mean(axis=0)
    return logits[: len(GRADES)], sigmoid(logits[len(GRADES) :])
