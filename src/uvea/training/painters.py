"""An autoencoder whose decoder makes new pictures: of a class, or over a given anatomy."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from uvea.synthesis.layout import PLANES
from uvea.training.networks import conv_block
from uvea.training.recipe import Tensors, channels_last


def _width(side_px: int) -> int:
    return {4: 96, 8: 96, 16: 64, 32: 48, 64: 32}.get(side_px, 16)


def _sides(size_px: int) -> list[int]:
    """From 4 px to half the size: the last layer draws four pixels at once."""
    return [2**n for n in range(2, size_px.bit_length() - 1)]


class Encoder(nn.Module):
    """Gives the mean and log variance of a picture's code. One for `style` is blind to where things are."""

    outputs = ()

    def __init__(self, size_px: int, channels: int, latents: int, style: bool) -> None:
        super().__init__()
        sides = _sides(min(size_px, 128))[::-1]
        widths = [channels, *(max(_width(side) // (2 if side > 8 else 1), 16) for side in sides)]
        self.layers = nn.Sequential(
            nn.AdaptiveAvgPool2d(2 * sides[0]) if size_px > 128 else nn.Identity(),
            *(conv_block(a, b, 4, stride=2) for a, b in pairwise(widths)),
            nn.AdaptiveAvgPool2d(1 if style else 4),
            nn.Flatten(),
            nn.Linear(widths[-1] * (1 if style else 16), 2 * latents),
        )

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.layers(pictures).float().chunk(2, dim=1))


class Painter(nn.Module):
    """The code sets shape and tone, and `grain` the speckle, which no code could hold."""

    outputs = ("picture",)

    def __init__(self, size_px: int, channels: int, latents: int, classes: int | None) -> None:
        """Without `classes`, its guide is the anatomy."""
        super().__init__()
        self.size_px, self.latents, self.classes = size_px, latents, classes
        widths, code = [_width(side) for side in _sides(size_px)], latents + (classes or 0)
        self.seed = nn.Linear(code, 16 * widths[0])
        self.blocks = nn.ModuleList(conv_block(a, b, 3) for a, b in pairwise(widths))
        self.tones = nn.ModuleList(nn.Linear(code, width) for width in widths[:-1])
        self.grain = nn.Conv2d(4, 4 * channels, 3, padding=1, bias=False)
        self.grain.weight.data.zero_()[..., 1, 1] = 0.5 * torch.eye(4).repeat(
            channels, 1
        )  # white noise at first
        if classes is None:
            self.guides = nn.ModuleList(nn.Conv2d(PLANES, width, 4, 2, 1) for width in widths[:-1])
            self.edges = nn.Conv2d(PLANES, widths[-1], 4, 2, 1)
        self.finish = nn.Sequential(
            conv_block(widths[-1], 32, 3 if size_px <= 64 else 1),
            nn.Conv2d(32, 1 + 4 * channels, 3, padding=1),
        )

        for weights in self.finish[1].parameters():  # the four start alike, or the picture would be chequered
            weights.data[1:] = weights.data[1::4].repeat_interleave(4, dim=0)

    def examples(self) -> Tensors:
        square = (self.size_px, self.size_px)
        guide = torch.zeros(2, PLANES, *square) if self.classes is None else torch.zeros(2, self.classes)
        return {"latent": torch.zeros(2, self.latents), "guide": guide, "grain": torch.zeros(2, 1, *square)}

    def forward(self, latent: torch.Tensor, guide: torch.Tensor, grain: torch.Tensor) -> torch.Tensor:
        code = latent if self.classes is None else torch.cat([latent, guide], 1)
        x = self.seed(code).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)
        guides = [guide]
        while self.classes is None and len(guides) < len(self.blocks):
            guides.append(functional.avg_pool2d(guides[-1], 2))
        for level, (block, tone) in enumerate(zip(self.blocks, self.tones, strict=True)):
            x = functional.interpolate(x + tone(code)[..., None, None], scale_factor=2.0)
            if self.classes is None:
                x = x + self.guides[level](guides[-1 - level])
            x = block(x)
        if self.classes is None:
            x = x + self.edges(guide)
        drawn = self.finish(x).float()
        speckle = self.grain(channels_last(functional.pixel_unshuffle(grain, 2))) * (
            0.1 * drawn[:, :1].sigmoid()
        )
        return functional.pixel_shuffle(drawn[:, 1:] + speckle, 2)
