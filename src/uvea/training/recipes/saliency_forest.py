"""The quality method of Mahapatra et al.: a forest on saliency, a forest on a small CNN, and their mean."""

from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
import onnx
import torch
from numpy.random import Generator
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from torch import nn
from torch.nn import functional

from uvea.errors import UveaError
from uvea.fundus.quality import GRADES
from uvea.fundus.saliency import saliency_features
from uvea.threads import in_threads
from uvea.training.networks import Scale, conv_block
from uvea.training.recipe import Batch, Tensors
from uvea.training.recipes.quality import Quality

_WIDTHS = (3, 16, 32, 64, 96, 128)
_FEATURES = 128


class FiveLayers(nn.Module):
    outputs = ("logits", "features")

    def __init__(self, size_px: int) -> None:
        super().__init__()
        self.size_px = size_px
        stages = [nn.Sequential(conv_block(a, b, 3), nn.MaxPool2d(2)) for a, b in pairwise(_WIDTHS)]
        dense = nn.Linear(_WIDTHS[-1] * (size_px // 32) ** 2, _FEATURES)
        self.body = nn.Sequential(Scale(), *stages, nn.Flatten(), nn.Dropout(0.3), dense, nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(_FEATURES, len(GRADES)))

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.body(pictures)
        return self.head(features), features


class SaliencyForest(Quality):
    description = "Grades a photograph with two random forests, on a saliency map and on a CNN's features."
    limits: ClassVar = ["A published baseline. It grades a photograph but does not name what is wrong."]
    default_size_px = 128

    def build(self, size_px: int) -> nn.ModuleDict:
        if missing := [grade for number, grade in enumerate(GRADES) if number not in self.grades[self.train]]:
            raise UveaError(
                f"{self.job.names}: no training image is '{missing[0]}'. The forests need all three grades."
            )
        return nn.ModuleDict({"cnn": FiveLayers(size_px)})

    def sample(self, rng: Generator) -> Batch:
        chosen = rng.choice(self.train, 48, p=self.chances)
        reach_px = len(self.views[0]) // 16
        views = [
            np.roll(view, rng.integers(-reach_px, reach_px + 1, 2), (0, 1)) for view in self.views[chosen]
        ]
        mirrored = [view[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])] for view in views]
        return {"view": np.stack(mirrored), "grade": self.grades[chosen]}

    def loss(self, batch: Tensors) -> torch.Tensor:
        return functional.cross_entropy(self.networks["cnn"](batch["view"])[0].float(), batch["grade"])

    def add_files(self, folder: Path) -> None:
        with torch.no_grad():
            parts = np.array_split(self.train, len(self.train) // 64 + 1)
            learnt = np.concatenate(
                [self.networks["cnn"](torch.from_numpy(self.views[part]))[1] for part in parts]
            )
        salient = np.array(list(in_threads(lambda index: saliency_features(self.views[index]), self.train)))
        for name, features in (("cnn_forest", learnt), ("saliency_forest", salient)):
            forest = RandomForestClassifier(200, min_samples_leaf=3, n_jobs=-1, random_state=self.job.seed)
            forest.fit(features, self.grades[self.train])
            onnx.save(to_onnx(forest, features[:1], options={"zipmap": False}), folder / f"{name}.onnx")
