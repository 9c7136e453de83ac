"""Draw pictures from a generator's folder, without torch."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.random import Generator

from uvea.errors import UveaError
from uvea.models import Model
from uvea.synthesis.fingerprints import likeness
from uvea.synthesis.layout import Layout, draw_layout

_TRIES = 40


@dataclass(frozen=True, eq=False)
class Synthetic:
    pixels: np.ndarray = field(repr=False)  # (rows, columns, 1 or 3)
    label: str  # its class; empty if the model has only the one
    layout: Layout | None  # its mask, spur and biometry, if it was painted over anatomy
    withheld: int  # near-copies that were drawn before it


def draw_latent(rng: Generator, mixture: np.ndarray) -> np.ndarray:
    """Each of the mixture's Gaussians is a row of its weight, a row of its mean, and then its factor."""
    weights = mixture[:, 0, 0].astype(float)
    _, mean, *factor = mixture[rng.choice(len(mixture), p=weights / weights.sum())].astype(np.float32)
    return np.asarray(mean + np.array(factor) @ rng.standard_normal(len(mean), np.float32))


def as_pixels(drawn: np.ndarray) -> np.ndarray:
    """From a network's (..., channel, rows, columns) between -1 and 1."""
    return np.moveaxis(np.clip(drawn * 127.5 + 128, 0, 255).astype(np.uint8), -3, -1)


class Sampler:
    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.model = Model(Path(model))
        if self.model.card.task != "synthesis":
            raise UveaError(
                f"{model}: a '{self.model.card.task}' model makes no images. Give a synthesis one."
            )
        self.settings = self.model.settings
        self.classes: list[str] = self.settings["classes"]
        self.arrays = {name: self.model.array(name) for name in self.model.card.arrays}

    def __call__(self, seed: int, number: int, label: str, *, keep_copies: bool = False) -> Synthetic:
        """The picture depends on nothing but the arguments."""
        for tried in range(_TRIES):
            pixels, layout = self.draw(
                np.random.default_rng([seed, number, tried]), self.classes.index(label)
            )
            if keep_copies or not self.is_copy(pixels):
                return Synthetic(pixels, label, layout, tried)
        raise UveaError(
            f"{self.model.folder}: {_TRIES} pictures in a row were near-copies of its training "
            "images, which it has learnt by heart. Train on more patients, or for less time."
        )

    def is_copy(self, pixels: np.ndarray) -> bool:
        return (
            likeness(pixels, self.arrays["typical"], self.arrays["fingerprints"])
            >= self.settings["copy_from"]
        )

    def draw(self, rng: Generator, kind: int) -> tuple[np.ndarray, Layout | None]:
        """`kind` is the number of a class."""
        size_px, layout = self.settings["size_px"], None
        if (network := f"generator_{kind}") in self.model.card.networks:
            inputs = [rng.standard_normal(self.settings["latents"], np.float32)]
        else:
            network, guide = "generator", np.eye(len(self.classes), dtype=np.float32)[kind]
            if self.settings["anatomy"]:
                layout, kind = draw_layout(rng, self.settings["modality"], size_px, closed=bool(kind)), 0
                guide = layout.planes
            grain = rng.standard_normal((1, size_px, size_px), np.float32)
            inputs = [draw_latent(rng, self.arrays[f"mixture_{kind}"]), guide, grain]
        return as_pixels(self.model.run(network, *(x[None] for x in inputs))[0][0]), layout
