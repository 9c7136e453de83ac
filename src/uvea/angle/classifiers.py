"""Closure and mechanisms from models trained on a user's labels, in place of the geometric criteria."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from uvea.angle.criteria import GEOMETRIC, call_mechanisms
from uvea.angle.result import AngleResult
from uvea.angle.views import Picture, View
from uvea.models import Model
from uvea.models.logits import sigmoid

# ACM-Assessor's features, then uvea's. Without the first of them, a mechanism is not called.
FEATURES = {
    "pb": ("iris_curvature_mm", "iris_insertion_mm", "iris_lens_contact_mm"),
    "tpi": ("it750_mm", "iris_chord500_mm", "iris_chord750_mm", "iris_root_chord500_mm", "it500_mm"),
    "alcb": ("iris_ciliary_contact_mm", "iris_ciliary_contact_ratio", "tcpd_mm", "icpd_mm", "tca_deg"),
}


def p_closed(model: Model, picture: Picture, view: View) -> float:
    pixels = view.cut(picture, model.settings["size_px"])
    return float(sigmoid(model.run("closure", pixels[None, ..., None])[0][0, 0]))


def features(angle: AngleResult, mechanism: str) -> np.ndarray:
    """NaN is a blank."""
    return np.array([getattr(angle, name) for name in FEATURES[mechanism]], np.float32)


def p_mechanism(model: Model, mechanism: str, values: np.ndarray) -> float | None:
    if np.isnan(values[0]):
        return None
    values = np.where(np.isnan(values), np.float32(model.settings["medians"][mechanism]), values)
    return float(model.run(mechanism, values[None])[1][0, 1])


def reclassify(
    angle: AngleResult,
    models: Mapping[str, Model],
    picture: Picture,
    view: View,
    ubm: bool,
    lens_vault_mm: float | None,
) -> AngleResult:
    """Apply whichever of the "closure" and "mechanisms" models are given."""
    if angle.status != "ok":
        return angle
    trained, scores = [], {}
    if "closure" in models:
        p = p_closed(models["closure"], picture, view)
        angle, trained = replace(angle, p_closed=p, closed=p >= 0.5, borderline=None), ["closed"]
    if ubm and angle.closed and (model := models.get("mechanisms")):
        scores = {name: p_mechanism(model, name, features(angle, name)) for name in model.card.networks}
    if trained := [*trained, *scores]:
        angle = replace(angle, basis=f"trained models for {', '.join(trained)}; otherwise {GEOMETRIC}")
    return call_mechanisms(angle, ubm=ubm, lens_vault_mm=lens_vault_mm, scores=scores)
