"""The networks of the progressively grown GAN (Karras et al., 2018).

At `level` 0 they work at 4 px. Each level doubles that, and at a fraction the new layers are fading in.
"""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from uvea.training.recipe import Tensors


class _Equalised(nn.Module):
    """Weights are kept at unit spread and scaled when used, so that all layers learn at one rate."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 0, gain: float = math.sqrt(2)) -> None:
        """Dense without a `kernel`."""
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs, *(kernel, kernel) * bool(kernel)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.scale, self.kernel = gain / math.sqrt(self.weight[0].numel()), kernel

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.kernel:
            return functional.conv2d(x, self.weight * self.scale, self.bias, padding=self.kernel // 2)
        return functional.linear(x, self.weight * self.scale, self.bias)


class PixelNorm(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


class MinibatchDeviation(nn.Module):
    """Adds a plane that holds how varied the batch is, by which the critic notices a collapse."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        deviation = (x.float().var(0, correction=0) + 1e-8).sqrt().mean().to(x.dtype)
        return torch.cat([x, deviation.expand(len(x), 1, *x.shape[2:])], 1)


def widths(size_px: int, widest: int, narrows_from_px: int) -> list[int]:
    """The paper's are 512 wide up to 32 px."""
    return [max(min(widest, narrows_from_px * widest // 2**n), 16) for n in range(2, size_px.bit_length())]


def _layer(inputs: int, outputs: int, kernel: int, *then: nn.Module) -> nn.Sequential:
    return nn.Sequential(_Equalised(inputs, outputs, kernel), nn.LeakyReLU(0.2), *then)


def faded(pictures: torch.Tensor, level: float) -> torch.Tensor:
    """Real pictures as sharp as the generator's are at that level."""
    pictures = functional.adaptive_avg_pool2d(pictures, 4 << math.ceil(level))
    if level % 1:
        return torch.lerp(
            functional.interpolate(functional.avg_pool2d(pictures, 2), scale_factor=2.0), pictures, level % 1
        )
    return pictures


class Generator(nn.Module):
    outputs = ("picture",)

    def __init__(self, widths: list[int], channels: int) -> None:
        super().__init__()
        self.latents = first = widths[0]
        start = (
            PixelNorm(),
            _Equalised(first, 16 * first, gain=math.sqrt(2) / 4),
            nn.Unflatten(1, (first, 4, 4)),
        )
        self.blocks = nn.ModuleList(
            [nn.Sequential(*start, nn.LeakyReLU(0.2), PixelNorm(), _layer(first, first, 3, PixelNorm()))]
        )
        for before, width in pairwise(widths):
            layers = (_layer(before, width, 3, PixelNorm()), _layer(width, width, 3, PixelNorm()))
            self.blocks.append(nn.Sequential(nn.Upsample(scale_factor=2), *layers))
        self.to_pictures = nn.ModuleList(_Equalised(width, channels, 1, gain=1) for width in widths)

    def examples(self) -> Tensors:
        return {"latent": torch.ones(2, self.latents)}

    def forward(self, latent: torch.Tensor, level: float | None = None) -> torch.Tensor:
        level = len(self.blocks) - 1 if level is None else level
        top, x = math.ceil(level), latent
        for block in self.blocks[: top + 1]:
            before, x = x, block(x)
        pictures = self.to_pictures[top](x).float()
        if level % 1:
            coarse = functional.interpolate(self.to_pictures[top - 1](before).float(), scale_factor=2.0)
            return torch.lerp(coarse, pictures, level % 1)
        return pictures


class Critic(nn.Module):
    def __init__(self, widths: list[int], channels: int) -> None:
        super().__init__()
        first = widths[0]
        self.from_pictures = nn.ModuleList(_layer(channels, width, 1) for width in widths)
        verdict = (nn.Flatten(), _layer(16 * first, first, 0), _Equalised(first, 1, gain=1))
        self.blocks = nn.ModuleList(
            [nn.Sequential(MinibatchDeviation(), _layer(first + 1, first, 3), *verdict)]
        )
        for after, width in pairwise(widths):
            self.blocks.append(
                nn.Sequential(_layer(width, width, 3), _layer(width, after, 3, nn.AvgPool2d(2)))
            )

    def forward(self, pictures: torch.Tensor, level: float) -> torch.Tensor:
        top = math.ceil(level)
        x = self.blocks[top](self.from_pictures[top](pictures))
        if level % 1:
            x = torch.lerp(self.from_pictures[top - 1](functional.avg_pool2d(pictures, 2)), x, level % 1)
        for block in self.blocks[:top][::-1]:
            x = block(x)
        return x.float()[:, 0]
