"""Glaucoma from a close view of the nerve head, and the calibration of its risk."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from torch import nn

from uvea.errors import UveaError
from uvea.fundus.risk import calibrate, glaucoma_score, risk_band
from uvea.images.window import halve
from uvea.models import Model
from uvea.models.folder import BUNDLED
from uvea.models.logits import sigmoid
from uvea.simulation import photograph
from uvea.threads import in_threads
from uvea.training.disc_samples import VIEW_DD, softened
from uvea.training.disc_set import load_discs
from uvea.training.job import Job, chances
from uvea.training.networks import Classifier, Scale, backbone
from uvea.training.onnx_files import load_weights
from uvea.training.recipe import Batch, Recipe, Tensors, auc, masked_bce, stack
from uvea.training.recipes.disc import Outliner, outline_errors
from uvea.training.views import Pose, jitter, reframe_disc

_UNCALIBRATED = {
    "vcdr_weight": 8.0,  # chosen on sources left out: validation patients would ask for none
    "slope": 1.0,
    "intercept": 0.0,
    "prevalence": 0.5,
    "low_below": 0.3,
    "high_from": 0.7,
}
_MIN_TO_CALIBRATE = 10  # eyes with glaucoma, and as many without
_SENSITIVITY, _SPECIFICITY = 0.95, 0.95


class Glaucoma(Recipe):
    description = "The probability of glaucoma from the nerve head, and low, medium or high risk."
    limits: ClassVar = [
        "A screening aid for research, not a diagnosis: it sees no pressure, visual field or OCT.",
        "The probability holds where glaucoma is as common as `prevalence`. Recalibrate on your own labels.",
        "High myopia, tilted discs and other optic neuropathies can look like glaucoma.",
    ]
    learning_rate = 6e-4
    default_size_px = 160
    batch_size = 24

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        from_disc = job.start is not None and job.start.card.task == "disc"
        self.disc_model = job.start if job.start and from_disc else Model(BUNDLED / "disc")
        rows = job.rows("glaucoma")
        # Discs are found as `analyze` finds them, so that training and use see the same views.
        self.discs = load_discs(rows, self.size_px / VIEW_DD, self.disc_model, use_masks=False)
        self.rows = self.discs.rows.drop(columns="found")
        if len(self.rows) < len(rows):
            job.say(f"{len(rows) - len(self.rows)} of {len(rows)} show no readable disc and are left out.")
        train = self.discs.rows[~self.rows["validation"]]
        if train["glaucoma"].nunique() < 2:
            raise UveaError(
                f"{job.names}: training needs readable photographs both with and without glaucoma."
            )
        self.train = list(train.itertuples())
        self.chances = balanced_chances(train)
        calibration = job.start.settings if job.start and not from_disc else _UNCALIBRATED
        self.settings = calibration | {"view_dd": VIEW_DD, "size_px": self.size_px}
        self.networks = self.build()

    def build(self) -> nn.ModuleDict:
        """It goes on outlining while it learns, which keeps its eye on the rim."""
        like_disc = self.job.method == self.disc_model.card.method
        encoder = backbone(self.job.method, self.job.start is None and not like_disc)
        network = Outliner(encoder, self.size_px, sources=0)
        if like_disc:
            load_weights(network, self.disc_model.path("outline"))
        return nn.ModuleDict({"glaucoma": network})

    def sample(self, rng: Generator) -> Batch:
        samples = []
        for index in rng.choice(len(self.train), self.batch_size, p=self.chances):
            row = self.train[index]
            window = jitter(rng, self.discs.close_window(VIEW_DD), 0.015, 0.05)
            pose = Pose.random(rng, window, self.size_px, turn_deg=8)
            view = photograph.other_camera(
                pose.cut(self.discs.closes[row.place]), rng, self.size_px / VIEW_DD
            )
            samples.append(
                {
                    "view": reframe_disc(view, rng, VIEW_DD),
                    "glaucoma": softened(row.glaucoma),
                    "mask": halve(pose.cut(self.discs.masks[row.place])).transpose(2, 0, 1),
                }
            )
        return stack(samples)

    def loss(self, batch: Tensors) -> torch.Tensor:
        maps, seen = self.networks["glaucoma"](batch["view"])
        return masked_bce(seen[:, 1], batch["glaucoma"]) + 5 * outline_errors(maps, batch["mask"]).mean()

    def finish(self, model: Model) -> dict[str, Any]:
        rows, disc = self.rows[self.rows["validation"]], self.discs.close_window(1)
        scores = np.array(
            list(in_threads(lambda i: glaucoma_score(model, self.discs.closes[i], disc), rows["place"]))
        )
        if _rarer_class(rows) >= _MIN_TO_CALIBRATE:
            model.settings.update(fit_calibration(scores, rows, float(self.rows["glaucoma"].mean())))
        else:
            self.job.say(f"Not calibrated: that needs {_MIN_TO_CALIBRATE} validation eyes of each kind.")
        rows = rows.assign(p=calibrate(model, scores))
        rows = rows.assign(risk=[risk_band(model, p) for p in rows["p"]])
        return {
            name: {
                "images": len(group),
                "auc": auc(group["glaucoma"], group["p"]),
                "glaucoma_called_low": (group.loc[group["glaucoma"] == 1, "risk"] == "low").mean(),
                "healthy_called_high": (group.loc[group["glaucoma"] == 0, "risk"] == "high").mean(),
            }
            for name, group in self.by_source(rows)
        }


class PublishedGlaucoma(Glaucoma):
    description = (
        "Inception V3 on the nerve head, as published: a probability of glaucoma and three levels of risk."
    )
    learning_rate = 3e-4
    default_size_px = 299
    batch_size = 12

    def build(self) -> nn.ModuleDict:
        encoder = backbone(self.job.method, self.job.start is None)
        return nn.ModuleDict({"glaucoma": Classifier(encoder, self.size_px, 1, Scale())})

    def loss(self, batch: Tensors) -> torch.Tensor:
        return masked_bce(self.networks["glaucoma"](batch["view"])[:, 0], batch["glaucoma"])


class Recalibration(Glaucoma):
    """Leaves a `glaucoma` or `disc` model's network as it is, and fits its probability and thresholds."""

    def __init__(self, job: Job) -> None:
        self.start = job.start or Model(BUNDLED / "glaucoma")
        super().__init__(replace(job, start=self.start, method=self.start.card.method, size_px=None))
        self.rows = self.rows.assign(validation=True)  # no weight is learnt, so every eye can calibrate
        if _rarer_class(self.rows) < _MIN_TO_CALIBRATE:
            raise UveaError(
                f"{job.names}: recalibrating needs {_MIN_TO_CALIBRATE} readable eyes with glaucoma "
                f"and as many without, but one kind has {_rarer_class(self.rows)}. Label more."
            )

    def build(self) -> nn.ModuleDict:
        return nn.ModuleDict()

    def add_files(self, folder: Path) -> None:
        network = "outline" if self.start.card.task == "disc" else "glaucoma"
        shutil.copyfile(self.start.path(network), folder / "glaucoma.onnx")


def _rarer_class(rows: pd.DataFrame) -> int:
    return int(min((rows["glaucoma"] == label).sum() for label in (0, 1)))


def balanced_chances(rows: pd.DataFrame) -> np.ndarray:
    """Glaucoma is drawn half the time within every source, so that a camera says nothing about it."""
    within_source = chances(rows["source"], rows["glaucoma"], power=0)
    # A source teaches about as much as it has of its rarer class.
    rarer = rows["source"].map({source: _rarer_class(group) for source, group in rows.groupby("source")})
    weights = (
        within_source * np.sqrt(np.maximum(rarer, 1)) if rarer.all() else chances(rows["glaucoma"], power=0)
    )
    return np.asarray(weights / weights.sum())


def fit_calibration(scores: np.ndarray, rows: pd.DataFrame, prevalence: float) -> dict[str, float]:
    """Platt scaling, and the thresholds of low and high risk."""
    ill, weights = rows["glaucoma"].to_numpy() == 1, balanced_chances(rows) * len(rows)
    line = LogisticRegression().fit(scores[:, None], ill, sample_weight=weights)
    slope, intercept = (
        float(line.coef_[0, 0]),
        float(line.intercept_[0] + np.log(prevalence / (1 - prevalence))),
    )
    if slope <= 0:
        raise UveaError(
            "The model scores healthy eyes above glaucomatous ones. "
            "Check that 1 means glaucoma, or train for longer."
        )
    p = sigmoid(slope * scores + intercept)
    low, high = sorted(
        float(np.quantile(p[group], share, weights=weights[group], method="inverted_cdf"))
        for group, share in ((ill, 1 - _SENSITIVITY), (~ill, _SPECIFICITY))
    )
    settings = {
        "slope": slope,
        "intercept": intercept,
        "prevalence": prevalence,
        "low_below": low,
        "high_from": high,
    }
    return {name: round(value, 4) for name, value in settings.items()}
