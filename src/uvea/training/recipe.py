"""What the one training loop needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import nn

from uvea import stats
from uvea.models import Model
from uvea.training.job import Job

Batch = dict[str, np.ndarray]
Tensors = dict[str, torch.Tensor]
_FEW_IMAGES = 1000


class Recipe(ABC):
    """Built from a job, which is when it reads its images."""

    description: ClassVar[str]
    limits: ClassVar[list[str]]
    learning_rate = 2e-3
    default_size_px = 192

    rows: pd.DataFrame
    networks: nn.ModuleDict  # each has `size_px` and `outputs`, and becomes one ONNX file
    settings: dict[str, Any]

    def __init__(self, job: Job) -> None:
        self.job = job
        self.size_px: int = job.size_px or (
            job.start.settings["size_px"] if job.start else self.default_size_px
        )

    def only_adjusts(self, seconds: float) -> bool:
        """A few images must adjust a model, not replace what it knows."""
        return self.job.start is not None and len(self.rows) < _FEW_IMAGES

    def batch(self, step: int) -> Batch:
        return self.sample(np.random.default_rng([self.job.seed, step]))

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Batch:
        """One augmented batch, drawn with `rng` alone so that a resumed run sees the same ones."""

    @abstractmethod
    def loss(self, batch: Tensors) -> torch.Tensor: ...

    @abstractmethod
    def finish(self, model: Model) -> dict[str, Any]:
        """Calibrate the exported model's `settings` on the validation patients, and measure it."""

    def add_files(self, folder: Path) -> None:  # noqa: B027
        """Write any ONNX files that are not `networks`."""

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


def masked_bce(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Binary cross-entropy in which a target of NaN is unknown and costs nothing."""
    known = targets.isfinite().float()
    return nn.functional.binary_cross_entropy_with_logits(logits.float(), targets.nan_to_num(), known)
