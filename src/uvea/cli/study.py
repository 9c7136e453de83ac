"""`uvea study`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from uvea.cli.evaluate import present

study = typer.Typer(
    no_args_is_help=True,
    help="""Blinded reader studies.

    \b
    Example:
      uvea study create index.csv -o study/ --template versus --readers ana,ben --results out/results.csv
      uvea serve study/
      uvea study report study/
    """,
)


class _Template(StrEnum):
    turing = "turing"
    versus = "versus"
    assisted = "assisted"


@study.command()
def create(
    manifest: Annotated[str, typer.Argument(metavar="MANIFEST", help="The images and their truth.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="STUDY", help="A new folder for the study.")],
    template: Annotated[
        _Template,
        typer.Option(help="Real against synthetic, readers against the model, or unaided then aided."),
    ],
    readers: Annotated[str, typer.Option(metavar="A,B,C", help="The readers' names, or how many there are.")],
    questions: Annotated[
        str | None, typer.Option(metavar="TOML", help="Your own questions and settings.")
    ] = None,
    synthetic: Annotated[
        str | None, typer.Option(metavar="MANIFEST", help="Synthetic images to mix with the real ones.")
    ] = None,
    results: Annotated[
        str | None, typer.Option(metavar="CSV", help="The model's answers: results.csv or angles.csv.")
    ] = None,
    cases: Annotated[
        int | None, typer.Option(metavar="N", help="Draw this many, equally from each source. [default: all]")
    ] = None,
    practice: Annotated[int, typer.Option(metavar="N", help="Draw this many more to practise on.")] = 0,
    ask_real: Annotated[
        bool, typer.Option("--ask-real", help="Also ask whether each image is real.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Of the draw and the orders. [default: a secret one]")
    ] = None,
) -> None:
    """Make a study from a manifest. `uvea serve STUDY` then gives each reader's link.

    \b
    Examples:
      uvea study create real.csv --synthetic fake/index.csv -o turing/ --template turing --readers 2
      uvea study create ubm.csv -o aid/ --template assisted --readers 8 --results out/angles.csv
    """
    from uvea.study.create import MAX_READERS, create_study

    names = [name.strip() for name in readers.split(",")]
    if readers.isdecimal():
        names = [f"reader{number + 1}" for number in range(min(int(readers), MAX_READERS + 1))]
    made = create_study(
        manifest,
        out,
        template=template.value,
        readers=names,
        questions=questions,
        synthetic=synthetic,
        results=results,
        cases=cases,
        practice=practice,
        ask_real=ask_real,
        seed=seed,
    )
    print(
        f"{made.cases:,} cases, and {made.practice:,} to practise on",
        f"  Pictures   {made.size_px[0]} x {made.size_px[1]} px",
        f"  Questions  {', '.join(question.name for question in made.plan.questions)}",
        f"  Readers    {', '.join(names)}",
        *made.warnings,
        f"Look through {made.folder / 'pictures'} for text burnt into the images. Then: uvea serve {out}",
        sep="\n",
        file=sys.stderr,
    )


@study.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="STUDY", help="The study's folder.")],
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="OUT", help="For the report. [default: STUDY/report]")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Print a study's tables, and write them as a report with every answer.

    \b
    Example:
      uvea study report study/
    """
    from uvea.study import evaluate_study

    present(evaluate_study(folder), json=json, out=out or str(Path(folder, "report")))
