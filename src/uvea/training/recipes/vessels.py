"""Vessel maps: a small U-Net learns from patches, at the sizes of both `--vessels` and registration."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import nn
from torch.nn import functional
from torch.optim import Optimizer

from uvea.errors import UveaError
from uvea.fundus.vessels import STRIDE_PX, contrast, vessel_mask
from uvea.images import EyeImage, read_mask
from uvea.images.margins import find_content
from uvea.images.window import Window, halve
from uvea.models import Model
from uvea.simulation import photograph
from uvea.stats import dice
from uvea.training.job import Job, chances, read_each
from uvea.training.networks import conv_block
from uvea.training.optimisers import muon
from uvea.training.recipe import Batch, Recipe, Tensors, channels_last, stack
from uvea.training.views import Pose

_PATCH_PX, _PATCHES = 128, 10
_STORED = 1.25  # times `size_px`
_WIDTHS = (32, 48, 64, 96)


class VesselNet(nn.Module):
    """Works at half size and below, and draws four pixels at once."""

    outputs = ("logits",)
    stride_px = STRIDE_PX

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(a, b, 3 if n else 4, stride=2), conv_block(b, b, 3))
            for n, (a, b) in enumerate(pairwise((4, *_WIDTHS)))
        )
        self.reduce = nn.ModuleList(conv_block(a, b, 1) for a, b in pairwise(_WIDTHS[::-1]))
        self.merge = nn.ModuleList(conv_block(width, width, 3) for width in _WIDTHS[-2::-1])
        self.draw = nn.Sequential(nn.Conv2d(_WIDTHS[0], 4, 1), nn.PixelShuffle(2))

    def examples(self) -> Tensors:
        return {"planes": torch.zeros(2, 4, 64, 96)}

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        x, skips = planes, []
        for stage in self.down:
            skips.append(x := stage(x))
        for reduce, merge, skip in zip(self.reduce, self.merge, skips[-2::-1], strict=True):
            x = merge(functional.interpolate(reduce(x), scale_factor=2.0) + skip)
        return self.draw(x)


@dataclass(frozen=True, eq=False)
class _Traced:
    pictures: tuple[np.ndarray, np.ndarray]  # at the stored size, and at half of it
    labels: tuple[np.ndarray, np.ndarray]  # likewise: the share of vessel, and the field
    bright: bool


class Vessels(Recipe):
    description = "Maps the retinal vessels in colour and red-free photographs, and in angiograms."
    limits: ClassVar = [
        "Graders differ in how many of the finest vessels they trace, and the map lies between them.",
        "Does not tell arteries from veins. Not validated on ultra-widefield images.",
        "Angiograms are read as negatives of photographs, and their capillaries are not mapped.",
    ]
    default_size_px = 768
    learning_rate = 6e-3

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.rows = job.rows("vessels")
        train = self.rows[~self.rows["validation"]]
        self.traced = list(read_each(train, lambda row, image: _trace(row, image, self.size_px)))
        self.chances = chances(train["source"], power=0.2)
        self.networks = nn.ModuleDict({"vessels": VesselNet()})
        self.settings = {"size_px": self.size_px}

    def optimisers(self, weights: list[nn.Parameter]) -> list[Optimizer]:
        return muon(weights, self.learning_rate)

    def sample(self, rng: Generator) -> Batch:
        return stack(
            [_patch(self.traced[i], rng) for i in rng.choice(len(self.traced), _PATCHES, p=self.chances)]
        )

    def loss(self, batch: Tensors) -> torch.Tensor:
        planes, true = batch["planes"], batch["vessels"]
        logits, lit = (
            self.networks["vessels"](channels_last(planes)),
            planes[:, 3],
        )
        logits = logits[:, 0].float()
        p = logits.sigmoid() * lit
        overlap = 2 * (p * true).sum() / (p.square().sum() + true.square().sum() + 1)
        return functional.binary_cross_entropy_with_logits(logits, true, lit) + 0.5 * (1 - overlap)

    def finish(self, model: Model) -> dict[str, Any]:
        def score(row: Any, image: EyeImage) -> float:
            return dice(
                _read_vessels(row, image) > 0, vessel_mask(model, image, find_content(image.pixels)) > 0
            )

        rows = self.rows[self.rows["validation"]]
        scores = pd.DataFrame({"source": rows["source"], "dice": list(read_each(rows, score))})
        return {
            name: {"images": len(own), "dice": own["dice"].mean()} for name, own in self.by_source(scores)
        }


def _read_vessels(row: Any, image: EyeImage) -> np.ndarray:
    mask = read_mask(row.vessels)
    if mask.shape[::-1] != image.size_px:
        raise UveaError(
            f"{row.vessels}: this mask is {mask.shape[1]} x {mask.shape[0]} px, but its image is "
            f"{image.size_px[0]} x {image.size_px[1]}. Save it at the image's size."
        )
    traced = mask > mask.max() // 2
    if not 0 < traced.mean() < 0.5:
        raise UveaError(f"{row.vessels}: no vessel mask. Draw the vessels in white on black.")
    return traced.astype(np.uint8) * 255


def _trace(row: Any, image: EyeImage, size_px: int) -> _Traced:
    content = find_content(image.pixels)
    stored_px = round(_STORED * size_px)
    window = Window.around(content.pixels)
    picture, inside = window.cut(content.pixels, stored_px), content.inside(stored_px)
    mask = cv2.resize(_read_vessels(row, image), image.pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    left, top = content.origin_px
    mask = window.cut(mask[top:, left:], stored_px) & inside
    labels = np.dstack([mask, inside, inside])  # three planes warp faster than two
    bright = bool((contrast(picture, inside, False)[2] * mask).sum() > 0)
    return _Traced((picture, halve(picture)), (labels, halve(labels)), bright)


def _patch(traced: _Traced, rng: Generator) -> dict[str, np.ndarray]:
    small = rng.random() < 0.3
    step = _STORED * (photograph.log_uniform(rng, 0.65, 1.4) if small else np.exp(rng.normal(0, 0.12)))
    picture, labels = traced.pictures[small], traced.labels[small]
    for _ in range(20):
        x, y = rng.integers(len(picture), size=2)
        if labels[y, x, 1] and (labels[y, x, 0] or rng.random() < 0.3):
            break
    turn_deg = 180 if rng.random() < 0.5 else 8
    pose = Pose.random(rng, Window(x, y, step * _PATCH_PX), _PATCH_PX, turn_deg=turn_deg)
    view, (vessels, inside, _) = pose.cut(picture), cv2.split(pose.cut(labels))
    bright, chance = traced.bright, rng.random(4)
    if chance[0] < 0.12:
        view = photograph.retinopathy(view, rng, rng.uniform(1.5, 9))
    if chance[1] < 0.1 and not bright:
        view, bright = _as_angiogram(view, vessels, rng), True
    elif chance[1] < 0.2:
        view = photograph.red_free(view, rng)
    if chance[2] < 0.55:
        view = photograph.other_camera(view, rng, 50 if small else 90)
    if small and chance[3] < 0.1:  # the wrong way round, nothing must show: that tells an angiogram
        view, bright, vessels = photograph.red_free(view, rng), not bright, 0 * vessels
    return {"planes": contrast(view, inside > 127, bright), "vessels": vessels / np.float32(255)}


def _as_angiogram(view: np.ndarray, vessels: np.ndarray, rng: Generator) -> np.ndarray:
    """Bright vessels on the mottled flush of capillaries and choroid, with leaks."""
    green = view[..., 1].astype(np.float32) + 10
    negative = (cv2.GaussianBlur(green, (0, 0), 12) / green) ** rng.uniform(0.5, 2.5)
    dye = 1 + rng.uniform(0.1, 1.2) * cv2.GaussianBlur(
        vessels / np.float32(255), (0, 0), rng.uniform(0.5, 1.2)
    )
    flush = np.exp(
        sum(photograph.smooth_field(rng, view.shape, n) * rng.uniform(0, 0.08) for n in (6, 20, 60))
    )
    grey = cv2.merge([cv2.convertScaleAbs(negative * dye * flush, alpha=rng.uniform(40, 130))] * 3)
    if rng.random() < 0.5:
        gain = np.full(3, rng.uniform(1.3, 2.2))
        grey = photograph.spots(grey, rng, int(rng.integers(2, 30)), photograph.log_uniform(rng, 1, 8), gain)
    return grey
