"""The classifier of `uvea experiment synthetic`: it sees the very crops that the generator learns from."""

from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from uvea.angle.views import Picture, whole_view
from uvea.errors import UveaError
from uvea.images.window import Window
from uvea.models import Model
from uvea.simulation import photograph
from uvea.synthesis.crops import SCANS
from uvea.synthesis.features import as_input
from uvea.training.crop_set import load_crops
from uvea.training.job import Job, chances
from uvea.training.networks import Classifier, Standardise, backbone
from uvea.training.recipe import Batch, Recipe, Tensors, auc, masked_bce, stack
from uvea.training.scan_samples import jitter_view, other_scanner
from uvea.training.views import Pose, jitter


class Crops(Recipe):
    description = "Tells two classes of square crops apart, to compare what real and synthetic ones teach."
    limits: ClassVar = ["For `uvea experiment synthetic`. `uvea analyze` does not use it."]
    default_size_px = 96
    learning_rate = 1e-3
    batch_size = 32

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.crops = load_crops(job.rows(None), self.size_px, job.names, job.say)
        self.rows = self.crops.rows
        self.train = self.rows[~self.rows["validation"]]
        if len(classes := sorted(set(self.train["kind"]))) != 2:
            raise UveaError(
                f"{job.names}: the training patients must be of two classes, and are of {len(classes)}."
            )
        self.truth = (self.rows["kind"] == classes[1]).astype(float)
        self.chances = chances(self.train["source"], self.train["kind"], power=0)
        encoder = backbone(job.method, job.start is None)
        self.networks = nn.ModuleDict({"crops": Classifier(encoder, self.size_px, 1, Standardise())})
        self.settings = {"size_px": self.size_px, "classes": classes}

    def sample(self, rng: Generator) -> Batch:
        chosen = rng.choice(self.train.index, self.batch_size, p=self.chances)
        return stack(
            [{"view": self._view(self.crops.pixels[i], rng), "truth": self.truth[i]} for i in chosen]
        )

    def _view(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        if self.crops.modality in SCANS:
            picture = Picture(pixels[..., 0])
            view = jitter_view(whole_view(picture.size_px), rng, 0.06, 0.06, 4).cut(picture, self.size_px)
            return cv2.cvtColor(other_scanner(view, rng), cv2.COLOR_GRAY2RGB)
        pixels = np.repeat(pixels, 3 // pixels.shape[2], axis=2)
        pose = Pose.random(rng, jitter(rng, Window.around(pixels).scaled(0.95), 0.03, 0.07), self.size_px)
        return photograph.other_camera(pose.cut(pixels), rng, self.size_px)

    def loss(self, batch: Tensors) -> torch.Tensor:
        return masked_bce(self.networks["crops"](batch["view"])[:, 0], batch["truth"])

    def finish(self, model: Model) -> dict[str, Any]:
        rows = self.rows[self.rows["validation"]]
        rows = rows.assign(score=[crop_score(model, self.crops.pixels[i]) for i in rows.index])
        return {
            name: {"crops": len(own), "auc": auc(self.truth[own.index], own["score"])}
            for name, own in self.by_source(rows)
        }


class PublishedCrops(Crops):
    default_size_px = 299
    learning_rate = 3e-4
    batch_size = 12


def crop_score(model: Model, pixels: np.ndarray) -> float:
    """The log-odds of the second class."""
    return float(model.run("crops", as_input(pixels, model.settings["size_px"]))[0][0, 0])
