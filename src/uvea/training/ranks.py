"""The processes that `accelerate launch` starts for one run. Each learns from its own batches."""

import os
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import distributed

from uvea.errors import MissingExtraError

T = TypeVar("T")
_PROCESS_COUNTS = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")  # from torchrun, or from MPI


class Ranks:
    """A process that trains alone."""

    index, count = 0, 1

    def __init__(self) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def leads(self) -> bool:
        """Only the leader keeps the time, reports and writes files."""
        return self.index == 0

    def from_leader(self, value: T) -> T:
        """The leader's value. The others wait for it."""
        return value

    def average(self, gradients: list[torch.Tensor]) -> None:
        """Replace each by its mean over the processes."""

    def draw(self, step: int) -> int:
        """The number of this process's batch at a step."""
        return step * self.count + self.index


class _Launched(Ranks):
    def __init__(self) -> None:
        try:
            from accelerate import PartialState
        except ImportError as error:
            raise MissingExtraError("Training in several processes", "train") from error

        state = PartialState(cpu=not torch.cuda.is_available() or os.getenv("ACCELERATE_USE_CPU") == "True")
        self.index, self.count, self.device = state.process_index, state.num_processes, state.device
        # Not through the GPUs, whose waits time out in minutes: reading and validating can take hours.
        self._messages: Any = distributed.new_group(backend="gloo", timeout=timedelta(days=1))

    def from_leader(self, value: T) -> T:
        message: list[Any] = [value]
        distributed.broadcast_object_list(message, src=0, group=self._messages)
        return message[0]

    def average(self, gradients: list[torch.Tensor]) -> None:
        joined = torch.cat([gradient.flatten() for gradient in gradients]) / self.count
        distributed.all_reduce(joined)
        for gradient, mean in zip(gradients, joined.split([g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view(gradient.shape))


@cache
def current_ranks() -> Ranks:
    return _Launched() if any(int(os.getenv(name, "1")) > 1 for name in _PROCESS_COUNTS) else Ranks()
