"""`uvea train`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer


def train(
    task: Annotated[
        str, typer.Argument(help="modality, quality, disc, glaucoma, anterior, closure or mechanisms.")
    ],
    manifests: Annotated[list[Path], typer.Argument(help="Tables of images and their labels.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A new folder for the model.")],
    minutes: Annotated[float, typer.Option(help="The time to spend. The schedule fits it.")] = 10,
    method: Annotated[
        str | None, typer.Option(help="Another network, or saliency-forest, inception-v3 or recalibrate.")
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
    """
    from uvea.models.describe import describe
    from uvea.training import train as train_model

    def say(message: str) -> None:
        print(message, file=sys.stderr, flush=True)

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
    print(describe(card))
    say(f"Use it with: uvea analyze PHOTOS -o OUT --model {out}")
