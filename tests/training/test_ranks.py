"""Two processes under `accelerate launch`. Run as a script, this file is what each of them does."""

import itertools
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from servers import Loopback, free_port
from torch import nn

from uvea.cli import app
from uvea.models import Model
from uvea.training import loop, run
from uvea.training.recipe import Recipe

STEPS = 12


class Line(Recipe):
    """A recipe small enough to compare weight by weight. Its batch joins `joined` of the usual ones."""

    learning_rate = 0.1
    sample = finish = None

    def __init__(self, joined=1, stop_at=None):
        super().__init__(SimpleNamespace(start=None, seed=0, size_px=None, say=lambda message: None))
        torch.manual_seed(0)
        self.networks = nn.ModuleDict({"used": nn.Linear(3, 1), "unused": nn.Linear(1, 1)})
        self.joined, self.stop_at = joined, stop_at

    def batch(self, step):
        if self.stop_at is not None and step >= self.stop_at:
            raise KeyboardInterrupt
        seeds = range(step * self.joined, (step + 1) * self.joined)
        return {"x": np.concatenate([np.random.default_rng(s).random((4, 3), np.float32) for s in seeds])}

    def loss(self, batch):
        with torch.autocast("cpu", enabled=False):
            return (self.networks["used"](batch["x"]) - batch["x"][:, :1] ** 2).square().mean()


def clock(tick_s):
    ticks = itertools.count(step=tick_s)
    return SimpleNamespace(monotonic=lambda: next(ticks))


def fit(recipe, checkpoint):
    assert loop.fit(recipe, STEPS, checkpoint, "").step == STEPS
    return nn.utils.parameters_to_vector(recipe.networks.parameters()).tolist()


def main(folder, manifest):
    rank = int(os.environ["RANK"])
    own = Path(folder, str(rank))  # as on machines that share no disk
    own.mkdir()
    loop.time = clock(tick_s=(1, 5)[rank])
    with pytest.raises(KeyboardInterrupt):
        fit(Line(stop_at=2 * 7), own / "line.pt")
    Path(folder, f"{rank}.json").write_text(json.dumps(fit(Line(), own / "line.pt")))

    create = timm.create_model
    timm.create_model = lambda name, **options: create(name, **options | {"pretrained": False})
    run._FINISH_S = 1e9  # which leaves the loop half of the budget: 3 ticks
    app(["train", "quality", manifest, "--from=quality", "--size=96", "--minutes=0.1", f"--out={own}/model"])


def test_two_processes_learn_what_one_learns_from_both_their_batches(clinic, tmp_path, monkeypatch):
    with Loopback() as loopback:
        if not loopback.prefix:
            pytest.skip("needs a network namespace: torch listens on every interface, and asks the DNS")
        done = loopback.run(
            *(sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"),
            *(
                "--main_process_ip=127.0.0.1",
                f"--main_process_port={free_port()}",
                __file__,
                tmp_path,
                clinic,
            ),
            env=os.environ
            | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "HF_HOME": str(tmp_path / "hub")}
            | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    assert done.returncode == 0, done.stderr

    monkeypatch.setattr(loop, "time", clock(tick_s=1))
    leader, other = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert leader == other == pytest.approx(fit(Line(joined=2), tmp_path / "both.pt"), abs=1e-5)
    assert leader != pytest.approx(fit(Line(), tmp_path / "alone.pt"), abs=1e-3)

    assert not any((tmp_path / "1").iterdir())
    card = Model(tmp_path / "0/model").card
    assert (card.training["processes"], card.training["steps"]) == (2, 3)
    assert card.networks != Model("quality").card.networks
    assert done.stderr.count("Reading the images") == done.stderr.count("Use it with") == 1


if __name__ == "__main__":
    main(*sys.argv[1:])
