"""`uvea experiment`."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uvea.cli.progress import say

if TYPE_CHECKING:
    from uvea.evaluation.findings import Findings

experiment = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the report.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
Method = Annotated[str | None, typer.Option(metavar="NAME", help="As for uvea train.")]


@experiment.callback()
def _group() -> None:
    """Run a published experiment from end to end, on your own manifest.

    \b
    Example:
      uvea experiment cameras pairs.csv --model portable -o study/
    """


@experiment.command()
def cameras(
    manifest: Annotated[
        Path, typer.Argument(help="Pairs: moving is the new camera, and fixed the reference.")
    ],
    out: Out,
    model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A translation model. By default one is trained.")
    ] = None,
    method: Method = None,
    minutes: Annotated[float, typer.Option(help="The time to train for.")] = 20,
    every_patient: Annotated[
        bool, typer.Option("--every-patient", help="Test on all: the model has seen none of them.")
    ] = False,
    analysis_model: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="Your own disc or glaucoma model. Repeatable.")
    ] = None,
    json: Json = False,
) -> None:
    """Agreement between two cameras, before and after translation.

    \b
    Examples:
      uvea experiment cameras pairs.csv --model portable -o study/
      uvea experiment cameras pairs.csv --method pix2pixhd --minutes 60 -o study/
    """
    from uvea.evaluation.cameras import camera_experiment

    findings = camera_experiment(
        manifest,
        out,
        model=model,
        method=method,
        minutes=minutes,
        every_patient=every_patient,
        models=analysis_model or (),
        say=say,
    )
    show(findings, out, json)


@experiment.command()
def synthetic(
    manifests: Annotated[
        list[Path], typer.Argument(help="Images labelled closed, glaucoma, or with a label.")
    ],
    out: Out,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="A generator that saw no test patient. By default one is trained."
        ),
    ] = None,
    method: Method = None,
    minutes: Annotated[float, typer.Option(help="The time to train the generator for.")] = 10,
    size: Annotated[int | None, typer.Option(metavar="PX", help="Of the crops. [default: 128]")] = None,
    classifier: Annotated[
        str, typer.Option(metavar="NAME", help="resnet-18-slim, mobilenet-v4, or inception-v3 as published.")
    ] = "resnet-18-slim",
    classifier_minutes: Annotated[float, typer.Option(help="For each of the three.")] = 3,
    count: Annotated[
        int | None,
        typer.Option("--count", "-n", help="Synthetic images. [default: as many as real, and 2000 or more]"),
    ] = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """A classifier trained on real images, on synthetic ones and on both, tested on other real patients.

    \b
    Examples:
      uvea experiment synthetic graded.csv -o study/
      uvea experiment synthetic graded.csv --method pggan --classifier inception-v3 --minutes 600 -o study/
    """
    from uvea.evaluation.synthetic import synthetic_experiment

    findings = synthetic_experiment(
        manifests,
        out,
        model=model,
        method=method,
        minutes=minutes,
        size_px=size,
        classifier=classifier,
        classifier_minutes=classifier_minutes,
        count=count,
        seed=seed,
        say=say,
    )
    show(findings, out, json)


def show(findings: "Findings", out: Path, json: bool) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    print(findings.to_json() if json else findings.as_text(width))
    say(f"The report is {out / 'report.html'}")
