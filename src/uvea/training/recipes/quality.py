"""Quality: the grade from readers' labels, and its cause from good photographs spoiled on purpose."""

from typing import Any, ClassVar

import numpy as np
import torch
from numpy.random import Generator
from scipy.optimize import minimize_scalar
from sklearn.metrics import log_loss
from torch import nn
from torch.nn import functional

from uvea.fundus.quality import FAULTS, GRADES, quality_scores
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.logits import softmax
from uvea.simulation import photograph
from uvea.simulation.photograph import log_uniform
from uvea.threads import in_threads
from uvea.training.job import Job, chances, load_views
from uvea.training.networks import Classifier, Scale, backbone
from uvea.training.recipe import Batch, Recipe, Tensors, auc, masked_bce, stack
from uvea.training.views import Pose, jitter

_GRADED, _SPOILED = 40, 8  # in a batch
_ENOUGH_TO_CALIBRATE = 100


class Quality(Recipe):
    description = "Grades a whole-field photograph good, usable or reject, and names what is wrong."
    limits: ClassVar = [
        "Sees the field at low resolution: exposure, haze and shadows show, slight blur does not.",
        "The causes (focus, illumination, artefacts) are learnt from simulated faults, not from readers.",
        "The grade is of the whole photograph. Whether the disc can be read is decided separately.",
    ]
    learning_rate = 1.2e-3

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        size_px = self.size_px
        self.rows = job.rows("quality")
        self.views = load_views(self.rows, size_px)
        self.grades = self.rows["quality"].map(GRADES.index).to_numpy(int)
        train = self.rows[~self.rows["validation"]]
        self.train, self.chances = train.index.to_numpy(), chances(train["source"], power=0.8)
        self.settings = {
            "size_px": size_px,
            "temperature": job.start.settings["temperature"] if job.start else 1.0,
        }
        self.networks = self.build(size_px)

    def build(self, size_px: int) -> nn.ModuleDict:
        encoder = backbone(self.job.method, self.job.start is None)
        return nn.ModuleDict({"quality": Classifier(encoder, size_px, len(GRADES) + len(FAULTS), Scale())})

    def sample(self, rng: Generator) -> Batch:
        samples = []
        for number, index in enumerate(rng.choice(self.train, _GRADED + _SPOILED, p=self.chances)):
            view, grade = self._vary(self.views[index], rng), self.grades[index]
            faults = np.full(len(FAULTS), 0.0 if grade == 0 else np.nan)
            if number >= _GRADED and grade == 0:
                fault = rng.integers(len(FAULTS))
                view, grade, faults[fault] = _spoil(view, rng, FAULTS[fault]), -1, 1
            samples.append({"view": view, "grade": grade, "faults": faults})
        return stack(samples)

    def _vary(self, view: np.ndarray, rng: Generator) -> np.ndarray:
        """Only in ways that would not change a reader's grade."""
        window = jitter(rng, Window.around(view), 0.015, 0.04)
        view = Pose.random(rng, window, len(view), turn_deg=20).cut(view)
        if rng.random() < 0.5:  # full-size photographs reduce to crisper views than thumbnails do
            view = photograph.sharpen(view, rng.uniform(0, 1.2), rng.uniform(0.7, 1.2))
        if rng.random() < 0.15:  # disease is not poor quality
            view = photograph.retinopathy(view, rng, len(view) * rng.uniform(0.006, 0.02))
        view = photograph.recolour(view, rng, 0.25)
        return photograph.red_free(view, rng) if rng.random() < 0.02 else view

    def loss(self, batch: Tensors) -> torch.Tensor:
        grades, faults = (
            self.networks["quality"](batch["view"]).float().split([len(GRADES), len(FAULTS)], dim=1)
        )
        graded = functional.cross_entropy(grades, batch["grade"], ignore_index=-1, label_smoothing=0.02)
        # A real poor photograph has some fault, though nobody says which.
        poor = torch.where(batch["grade"] > 0, 1.0, torch.nan)
        return graded + masked_bce(faults, batch["faults"]) + 0.2 * masked_bce(faults.amax(1), poor)

    def finish(self, model: Model) -> dict[str, Any]:
        rows = self.rows[self.rows["validation"]]
        logits = np.array(list(in_threads(lambda i: quality_scores(model, self.views[i])[0], rows.index)))
        grades = self.grades[rows.index]
        if len(rows) >= _ENOUGH_TO_CALIBRATE:
            best = minimize_scalar(
                lambda t: log_loss(grades, softmax(logits / t), labels=range(3)), bounds=(0.3, 4)
            )
            model.settings["temperature"] = round(float(best.x), 3)
        p = softmax(logits / model.settings["temperature"])
        rows = rows.assign(reject=grades == 2, p_reject=p[:, 2], right=p.argmax(axis=1) == grades)
        return {
            name: {
                "images": len(group),
                "auc_reject": auc(group["reject"], group["p_reject"]),
                "accuracy": group["right"].mean(),
            }
            for name, group in self.by_source(rows)
        }


def _spoil(view: np.ndarray, rng: Generator, fault: str) -> np.ndarray:
    chance, size_px = rng.random(), len(view)
    if fault == "focus":
        sigma_px = size_px * log_uniform(rng, 0.005, 0.02)
        return photograph.haze(photograph.blur(view, rng, sigma_px), rng, rng.uniform(0, 0.75))
    if fault == "artefacts":
        if chance < 0.75:
            return photograph.flare(view, rng, rng.uniform(0.3, 1))
        return photograph.dust(view, rng, size_px * rng.uniform(0.04, 0.1))
    if chance < 0.5:
        return photograph.shadow(view, rng, rng.uniform(0.25, 0.6))
    level = rng.uniform(5, 22) if chance < 0.85 else rng.uniform(210, 330)
    return photograph.expose(view, level / (np.percentile(view[::4, ::4, 1], 65) + 1))
