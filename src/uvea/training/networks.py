"""The networks. Each takes uint8 RGB pictures as they are, so preprocessing is exported with it."""

import logging
from typing import Any

import timm
import torch
from torch import nn
from torch.nn import functional

from uvea.errors import UveaError

BACKBONES = {
    "mobilenet-v4": "mobilenetv4_conv_small.e2400_r224_in1k",
    "resnet-18": "resnet18.a1_in1k",
    "resnet-18-slim": "resnet18.a1_in1k",  # without its last stage, which holds three quarters of the weights
    "inception-v3": "inception_v3.tv_in1k",
}


class Scale(nn.Module):
    """A fixed scale, for tasks in which exposure and colour are evidence."""

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return (pictures.permute(0, 3, 1, 2).float() - 114) / 58


class Standardise(nn.Module):
    """Removes each picture's colour cast, exposure and veiling haze. Black margins become neutral."""

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        x = pictures.permute(0, 3, 1, 2).float()
        lit = ((x[:, :1] + x[:, 1:2] + x[:, 2:]) / 24).clamp(max=1)
        few, weight = x[..., 2::4, 2::4], lit[..., 2::4, 2::4]  # a sixteenth of the pixels tells as much
        total = weight.sum((2, 3), keepdim=True) + 1
        mean = (few * weight).sum((2, 3), keepdim=True) / total
        variance = ((few - mean) ** 2 * weight).sum((1, 2, 3), keepdim=True) / total / 3
        return (x - mean) * (lit / (variance.sqrt() + 2))


class _FullPrecisionConv(nn.Conv2d):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def backbone(method: str, pretrained: bool) -> Any:
    """An encoder that returns its feature maps, finest first."""
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the ImageNet classifier goes unused
    stages: dict[str, Any] = {"out_indices": range(4)} if method == "resnet-18-slim" else {}
    try:
        encoder = timm.create_model(BACKBONES[method], pretrained=pretrained, features_only=True, **stages)
    except OSError as error:
        raise UveaError(
            f"Could not download the ImageNet weights {BACKBONES[method]} ({error}). "
            "Connect to huggingface.co once, or fine-tune a bundled model with --from."
        ) from error
    # The first layer's edge filters suit any picture, and its gradient is the dearest.
    for kind in (nn.Conv2d, nn.BatchNorm2d):
        next(layer for layer in encoder.modules() if isinstance(layer, kind)).requires_grad_(False)
    for layer in encoder.modules():
        # oneDNN has no fast gradient for these two kinds of depthwise convolution.
        # Going round them makes a MobileNet train nearly three times as fast on a processor.
        if type(layer) is nn.Conv2d and layer.groups > 1:
            layer.weight.requires_grad_(layer.kernel_size[0] <= 3)
            if layer.stride[0] > 1:
                layer.__class__ = _FullPrecisionConv
    return encoder


def conv_block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _head(channels: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(channels, outputs))


class Classifier(nn.Module):
    outputs = ("logits",)

    def __init__(self, encoder: Any, size_px: int, classes: int, prepare: nn.Module) -> None:
        super().__init__()
        self.size_px, self.prepare, self.encoder = size_px, prepare, encoder
        self.head = _head(encoder.feature_info.channels()[-1], classes)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(self.prepare(pictures))[-1])


class Segmenter(nn.Module):
    """A slim U-Net with a classifier on its deepest features. Each of `widths` doubles the maps' size."""

    outputs: tuple[str, ...] = ("maps", "logits")

    def __init__(self, encoder: Any, size_px: int, maps: int, classes: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.size_px, self.prepare, self.encoder = size_px, Standardise(), encoder
        deepest, *skips = encoder.feature_info.channels()[::-1]
        self.reduce = nn.ModuleList(
            conv_block(a, b, 1) for a, b in zip((deepest, *widths), widths, strict=False)
        )
        self.skips = nn.ModuleList(conv_block(a, b, 1) for a, b in zip(skips, widths, strict=False))
        self.merge = nn.ModuleList(conv_block(width, width, 3) for width in widths)
        self.maps = nn.Conv2d(widths[-1], maps, 3, padding=1)
        self.head = _head(deepest, classes)

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        deepest, *features = self.encoder(self.prepare(pictures))[::-1]
        x = deepest
        for reduce, skip, merge, feature in zip(self.reduce, self.skips, self.merge, features, strict=False):
            x = merge(functional.interpolate(reduce(x), scale_factor=2.0, mode="bilinear") + skip(feature))
        return self.maps(x), self.head(deepest)
