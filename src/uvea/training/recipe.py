"""What the one training loop needs to know about a task."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.optim import Optimizer

from uvea import stats
from uvea.models import Model
from uvea.training.job import Job
from uvea.training.optimisers import adamw

Batch = dict[str, np.ndarray]
Tensors = dict[str, torch.Tensor]
_FEW_IMAGES = 1000
_WARM_UP = 0.04


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0  # 0 to 1
    loss: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)  # what `Recipe.watch` has measured


class Recipe(ABC):
    """Built from a job, which is when it reads its images."""

    description: ClassVar[str]
    limits: ClassVar[list[str]]
    learning_rate = 2e-3
    max_gradient = 5.0
    default_size_px = 192

    rows: pd.DataFrame
    networks: nn.ModuleDict  # each that has `outputs` becomes one ONNX file
    settings: dict[str, Any]

    def __init__(self, job: Job) -> None:
        self.job = job
        self.size_px: int = job.size_px or (
            job.start.settings["size_px"] if job.start else self.default_size_px
        )
        self.progress = Progress()
        self.critics = nn.ModuleDict()  # a GAN's: they learn from `critic_loss`, in turn with `networks`
        self.judges = nn.ModuleDict()  # fixed networks that a loss consults

    def only_adjusts(self, seconds: float) -> bool:
        """A few images must adjust a model, not replace what it knows."""
        return self.job.start is not None and len(self.rows) < _FEW_IMAGES

    def optimisers(self, weights: list[nn.Parameter]) -> list[Optimizer]:
        return adamw(weights, self.learning_rate)

    def rate_at(self, done: float) -> float:
        """The share of the peak learning rate: a short warm-up, then half a cosine."""
        return min(0.02 + done / _WARM_UP, 1) * (0.01 + 0.99 * math.cos(done * math.pi / 2) ** 2)

    def batch(self, step: int) -> Batch:
        return self.sample(np.random.default_rng([self.job.seed, step]))

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Batch:
        """One augmented batch, drawn with `rng` alone so that a resumed run sees the same ones."""

    @abstractmethod
    def loss(self, batch: Tensors) -> torch.Tensor: ...

    def critic_loss(self, batch: Tensors) -> torch.Tensor:
        """`batch` holds what `loss` has added to it."""
        raise NotImplementedError

    def watch(self, networks: nn.ModuleDict, folder: Path) -> str:
        """Look at the averaged networks at a checkpoint, and say what shows."""
        return ""

    @abstractmethod
    def finish(self, model: Model) -> dict[str, Any]:
        """Calibrate the exported model's `settings` on the validation patients, and measure it."""

    def add_files(self, folder: Path) -> None:  # noqa: B027
        """Write any ONNX or NumPy files beside those of `networks`."""

    def by_source(self, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        for number, name in enumerate(self.job.source_names):
            if len(group := rows[rows["source"] == number]):
                yield name, group


def auc(truth: pd.Series, score: pd.Series) -> float:
    value = stats.auc(truth, score).value
    return np.nan if value is None else value


def stack(samples: list[dict[str, Any]]) -> Batch:
    batch = {key: np.stack([sample[key] for sample in samples]) for key in samples[0]}
    return {key: x.astype(np.float32) if x.dtype == np.float64 else x for key, x in batch.items()}


def channels_last(pictures: torch.Tensor) -> torch.Tensor:
    """The layout in which convolutions are fastest."""
    return pictures.contiguous(memory_format=torch.channels_last)


def masked_bce(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Binary cross-entropy in which a target of NaN is unknown and costs nothing."""
    known = targets.isfinite().float()
    return nn.functional.binary_cross_entropy_with_logits(logits.float(), targets.nan_to_num(), known)
