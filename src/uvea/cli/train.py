"""`uvea train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from uvea.cli.progress import say

_USES = {"translation": "uvea translate {} PHOTOS -o OUT", "synthesis": "uvea synthesize {} -n 100 -o OUT"}


def train(
    task: Annotated[
        str,
        typer.Argument(
            help="modality, quality, disc, glaucoma, vessels, anterior, closure, mechanisms, "
            "translation or synthesis."
        ),
    ],
    manifests: Annotated[list[Path], typer.Argument(help="Tables of images and their labels.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A new folder for the model.")],
    minutes: Annotated[float, typer.Option(help="The time to spend. The schedule fits it.")] = 10,
    method: Annotated[
        str | None, typer.Option(help="Another design, or a published one. A wrong name lists them.")
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="PX", help="The side of the network's input.")] = None,
    start_from: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="A model folder or bundled name to fine-tune."),
    ] = None,
    seed: int = 0,
) -> None:
    """Train or fine-tune a model on your own labels.

    After an interruption, the same command goes on from its checkpoint.

    \b
    Examples:
      uvea train disc corrected.csv --from disc --minutes 5 -o my-model/
      uvea train glaucoma site.csv --method recalibrate -o site-risk/
      uvea train anterior labelled.csv --from anterior -o my-scanner/
      uvea train translation pairs.csv --from portable -o my-camera/
      uvea train synthesis graded.csv --size 128 --minutes 30 -o my-generator/
    """
    from uvea.models.describe import describe
    from uvea.training import train as train_model

    card = train_model(
        task,
        manifests,
        out,
        minutes=minutes,
        method=method,
        size_px=size,
        start_from=start_from,
        seed=seed,
        say=say,
    )
    if os.getenv("RANK", "0") != "0":  # under `accelerate launch`, one process speaks for all
        return
    print(describe(card, str(out)))
    say(f"Use it with: {_USES.get(task, 'uvea analyze PHOTOS -o OUT --model {}').format(out)}")
