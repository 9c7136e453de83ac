"""The one training loop: its schedule follows the clock, and it resumes from a checkpoint."""

import ctypes
import math
import platform
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

from uvea.errors import UveaError
from uvea.training.ranks import Ranks, current_ranks
from uvea.training.recipe import Batch, Progress, Recipe, Tensors

CHECKPOINT_FILE = "checkpoint.pt"
_CHECKPOINT_EVERY_S = 30
_AVERAGE_EVERY = 8


def fit(recipe: Recipe, seconds: float, checkpoint: Path, fingerprint: str) -> Progress:
    """Train `recipe.networks` for `seconds`, leaving them at a running average of their weights."""
    ranks = current_ranks()
    device = ranks.device
    fast_bf16 = torch.cuda.is_bf16_supported() if device.type == "cuda" else _cpu_has_bf16()
    _keep_freed_memory()
    networks: Any = recipe.networks
    everything: Any = nn.ModuleList([networks, recipe.critics, recipe.judges])
    everything.to(device, memory_format=torch.channels_last).train()
    recipe.judges.eval().requires_grad_(False)
    gentle = recipe.only_adjusts(seconds)
    for layer in networks.modules():
        if gentle and isinstance(layer, nn.BatchNorm2d):
            layer.eval()
    turns = [_Turn(recipe, networks, recipe.loss)]
    if recipe.critics:
        turns.append(_Turn(recipe, recipe.critics, recipe.critic_loss))
    average: Any = AveragedModel(networks, avg_fn=_recent_mean, use_buffers=True)
    parts: dict[str, Any] = {"networks": networks, "critics": recipe.critics, "average": average}
    parts |= {f"optimiser {n}": each for n, each in enumerate(o for turn in turns for o in turn.optimisers)}

    progress = recipe.progress
    if state := ranks.from_leader(ranks.leads and checkpoint.exists() and _load(checkpoint, fingerprint)):
        for name, part in parts.items():
            part.load_state_dict(state.pop(name))
        progress = recipe.progress = Progress(**state["progress"])
        recipe.job.say(f"Resuming at step {progress.step}, {progress.done:.0%} done.")
    before_s = progress.seconds
    started = saved = time.monotonic()
    with closing(_batches(recipe, progress.step, ranks)) as batches:
        while progress.done < 1:
            torch.manual_seed(recipe.job.seed << 32 | ranks.draw(progress.step))
            batch = {key: torch.from_numpy(x).to(device) for key, x in next(batches).items()}
            share = recipe.rate_at(progress.done) * (0.15 if gentle else 1)
            losses = [turn.take(batch, share, ranks, fast_bf16) for turn in turns]
            if not math.isfinite(sum(losses)):
                raise UveaError(
                    f"Training diverged at step {progress.step}. Check the labels, or try another --seed."
                )

            now = time.monotonic()
            progress.step += 1
            progress.loss += (losses[0] - progress.loss) / min(progress.step, 100)
            progress.seconds = before_s + now - started
            progress.done = ranks.from_leader(min(progress.seconds / seconds, 1))
            if progress.step % _AVERAGE_EVERY == 0 or progress.done == 1:
                average.update_parameters(networks)
            due = now - saved > min(_CHECKPOINT_EVERY_S, max(seconds / 10, 2)) or progress.done == 1
            if due and ranks.leads:
                saved = now
                seen = recipe.watch(average.module.eval(), checkpoint.parent)
                _save(checkpoint, fingerprint, parts, progress)
                left = timedelta(seconds=round(max(seconds - progress.seconds, 0)))
                place = f"{progress.done:4.0%}  step {progress.step}  loss {progress.loss:.4f}"
                recipe.job.say("  ".join(filter(None, (place, seen, f"{left} left"))))
    networks.load_state_dict(average.module.state_dict())
    everything.to("cpu", memory_format=torch.contiguous_format).eval()
    return progress


class _Turn:
    """Networks that learn together from one loss."""

    def __init__(self, recipe: Recipe, networks: nn.Module, loss: Callable[[Tensors], torch.Tensor]) -> None:
        self.weights = [weight for weight in networks.parameters() if weight.requires_grad]
        self.optimisers, self.loss = recipe.optimisers(self.weights), loss
        self.peak_rates = [[group["lr"] for group in each.param_groups] for each in self.optimisers]
        self.max_gradient = recipe.max_gradient

    def take(self, batch: Tensors, rate_share: float, ranks: Ranks, fast_bf16: bool) -> float:
        with torch.autocast(ranks.device.type, torch.bfloat16, enabled=fast_bf16):
            loss = self.loss(batch)
        loss.backward(inputs=self.weights)
        ranks.average([weight.grad for weight in self.weights if weight.grad is not None])
        nn.utils.clip_grad_norm_(self.weights, self.max_gradient, foreach=True)
        for optimiser, peaks in zip(self.optimisers, self.peak_rates, strict=True):
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * rate_share
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()


def _recent_mean(mean: torch.Tensor, latest: torch.Tensor, updates: torch.Tensor | int) -> torch.Tensor:
    """Weighs about the last tenth of the run, however long that is."""
    return mean.lerp(latest, 10 / (10 + int(updates))) if mean.is_floating_point() else latest


def _batches(recipe: Recipe, first_step: int, ranks: Ranks) -> Generator[Batch, None, None]:
    ahead = 1 if ranks.device.type == "cpu" else torch.get_num_threads()
    with ThreadPoolExecutor(ahead) as pool:
        pending = deque(pool.submit(recipe.batch, ranks.draw(first_step + i)) for i in range(ahead))
        for step in count(first_step + ahead):
            pending.append(pool.submit(recipe.batch, ranks.draw(step)))
            yield pending.popleft().result()


def _save(path: Path, fingerprint: str, parts: dict[str, Any], progress: Progress) -> None:
    state = {name: part.state_dict() for name, part in parts.items()}
    partial = path.with_suffix(".partial")
    torch.save({**state, "progress": asdict(progress), "fingerprint": fingerprint}, partial)
    partial.replace(path)


def _load(path: Path, fingerprint: str) -> dict[str, Any]:
    state = torch.load(path, map_location="cpu", weights_only=True)
    if state["fingerprint"] != fingerprint:
        raise UveaError(
            f"{path}: an unfinished run with other data or options. "
            "Repeat that run's command to finish it, or choose another folder with -o."
        )
    return state


def _cpu_has_bf16() -> bool:
    """Elsewhere bf16 is emulated, and slower than full precision."""
    return bool(torch.cpu._is_avx512_bf16_supported())


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, and each step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 30)
