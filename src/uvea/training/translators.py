"""The one family of generators that every translation method trains, and their critics."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from uvea.training.recipe import Tensors
from uvea.translation.views import TONES

_WIDTHS = (16, 32, 48, 64)  # at a half, a quarter, an eighth and a sixteenth of the size
_CONTEXT = 64


def _halving(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, 2, 1)


def _zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


class _Residual(nn.Module):
    """The whole picture's tones steer it. They stand in for instance norm, which a patch would mislead."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.steer = nn.Linear(_CONTEXT, width)
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, x: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        return x + self.second((self.first(x) + self.steer(context)[..., None, None]).relu())


class Generator(nn.Module):
    """pix2pixHD's coarse-to-fine design, slim enough for a processor.

    A global network reads the picture at half size. A local one adds those features to its own, and draws.
    """

    stride_px = 16

    def __init__(self, channels: int, *, adjusts: bool, exported: bool = True) -> None:
        """One that `adjusts` draws a change to its input, and so begins as the identity."""
        super().__init__()
        self.outputs = ("picture",) if exported else ()
        self.channels, self.adjusts = channels, adjusts
        fine, *coarse = _WIDTHS
        self.context = nn.Sequential(
            nn.Linear(TONES, _CONTEXT), nn.SiLU(), nn.Linear(_CONTEXT, _CONTEXT), nn.SiLU()
        )
        self.colours = _zeroed(nn.Linear(_CONTEXT, 2 * channels))
        self.down = nn.ModuleList(_halving(a, b) for a, b in pairwise((4, *coarse)))
        self.middle = nn.ModuleList(_Residual(coarse[-1]) for _ in range(2))
        self.reduce = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(_WIDTHS[::-1]))
        self.up = nn.ModuleList(_Residual(width) for width in coarse[-2::-1])
        self.local, self.enhance = _halving(4, fine), _Residual(fine)
        self.draw = _zeroed(nn.Conv2d(fine, 4 * channels, 3, padding=1))

    def examples(self) -> Tensors:
        return {"planes": torch.zeros(2, 4, 64, 96), "tones": torch.zeros(2, TONES)}

    def forward(self, planes: torch.Tensor, tones: torch.Tensor) -> torch.Tensor:
        context = self.context(3 * tones)
        x, skips = functional.avg_pool2d(2 * planes, 2), []
        for stage in self.down:
            skips.append(x := functional.leaky_relu(stage(x), 0.2))
        for block in self.middle:
            x = block(x, context)
        for reduce, block, skip in zip(
            self.reduce, (*self.up, self.enhance), (*skips[-2::-1], self.local(2 * planes)), strict=True
        ):
            x = block(functional.interpolate(reduce(x), scale_factor=2.0, mode="bilinear") + skip, context)
        drawn = functional.pixel_shuffle(self.draw(x), 2).float()
        gain, level = 0.3 * self.colours(context).float()[..., None, None].unflatten(1, (2, -1)).transpose(
            0, 1
        )
        return 0.3 * drawn + level + (planes[:, : self.channels] * (1 + gain) if self.adjusts else 0)


class Critics(nn.Module):
    """PatchGAN discriminators, each at half the size of the one before. They give every layer's features."""

    def __init__(self, channels: int, scales: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.ModuleList(
                [
                    *(_halving(a, b) for a, b in pairwise((channels, 16, 32, 64))),
                    nn.Conv2d(64, 1, 3, padding=1),
                ]
            )
            for _ in range(scales)
        )

    def forward(self, pictures: torch.Tensor) -> list[list[torch.Tensor]]:
        found = []
        for halvings, layers in enumerate(self.scales):
            x = functional.avg_pool2d(pictures, 2**halvings) if halvings else pictures
            features: list[torch.Tensor] = []
            for layer in layers:  # type: ignore[attr-defined]
                features.append(x := layer(functional.leaky_relu(x, 0.2) if features else 2 * x))
            found.append(features)
        return found


def fooled(verdicts: list[list[torch.Tensor]], target: float) -> torch.Tensor:
    """The least-squares GAN loss, over the scales."""
    return torch.stack([(features[-1].float() - target).square().mean() for features in verdicts]).sum()
