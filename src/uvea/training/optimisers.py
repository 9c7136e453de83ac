"""The optimisers that recipes choose from."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import AdamW, Optimizer

_QUINTIC = (3.4445, -4.775, 2.0315)  # five rounds bring every singular value near 1
_MIN_RANK = 16


def adamw(weights: list[nn.Parameter], rate: float) -> list[Optimizer]:
    groups: list[dict[str, Any]] = [
        {"params": [w for w in weights if w.ndim > 1]},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0},
    ]
    return [AdamW(groups, rate, weight_decay=0.05, fused=True)]


def muon(weights: list[nn.Parameter], rate: float, momentum: float = 0.9) -> list[Optimizer]:
    """For small networks that start from nothing, which it trains in far fewer steps than AdamW."""

    def is_matrix(weight: nn.Parameter) -> bool:
        return weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _MIN_RANK

    return [
        _Muon(filter(is_matrix, weights), rate, momentum),
        AdamW([w for w in weights if not is_matrix(w)], rate, (momentum, 0.99), weight_decay=0, fused=True),
    ]


class _Muon(Optimizer):
    """Momentum made orthogonal (Jordan et al., 2024). torch's own takes no convolutions."""

    def __init__(self, weights: Iterable[nn.Parameter], rate: float, momentum: float) -> None:
        super().__init__(weights, {"lr": rate, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        kept = group["momentum"]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - kept), kept).flatten(1)
            as_adam = 0.2 * max(update.shape) ** 0.5  # so that one rate suits both
            weight.mul_(1 - 0.05 * group["lr"])
            weight.sub_(_orthogonal(update).view_as(weight), alpha=group["lr"] * as_adam)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    a, b, c = _QUINTIC
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
