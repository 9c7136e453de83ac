"""`uvea synthesize` and `uvea audit`."""

from pathlib import Path
from typing import Annotated

import typer

from uvea.cli.experiment import Json, Out, show
from uvea.cli.progress import progress_bar, say


def synthesize(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="angles, or a folder from uvea train synthesis.")
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for images/ and index.csv.")
    ],
    count: Annotated[int, typer.Option("--count", "-n", help="How many images.")] = 100,
    seed: Annotated[int, typer.Option(help="The same seed and model give the same files.")] = 0,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Only this class. By default they take turns.")
    ] = None,
    keep_copies: Annotated[
        bool, typer.Option("--keep-copies", help="Do not withhold near-copies of training images.")
    ] = False,
) -> None:
    """Make synthetic images, and a manifest that uvea train takes.

    \b
    Examples:
      uvea synthesize angles -n 200 -o synthetic/
      uvea synthesize my-generator/ -n 5000 --seed 1 -o to-share/
    """
    from uvea.synthesis.image_set import synthesize as write_set

    with progress_bar("Synthesizing") as progress:
        made = write_set(
            model, out, count=count, seed=seed, label=label, keep_copies=keep_copies, progress=progress
        )
    withheld = "were not looked for" if keep_copies else f"withheld: {made.withheld:,}"
    say(
        f"{count:,} synthetic images. Near-copies of training images {withheld}.",
        f"The manifest is {made.index}",
    )


def audit(
    real: Annotated[str, typer.Argument(metavar="REAL", help="The training images: a folder or a manifest.")],
    synthetic: Annotated[str, typer.Argument(metavar="SYNTHETIC", help="Likewise, the images to judge.")],
    out: Out,
    json: Json = False,
) -> None:
    """Whether synthetic images are realistic and varied, and which are copies.

    The exit status is 1 if some synthetic image could not be read. Copies are in nearest.csv.

    \b
    Example:
      uvea audit clinic.csv to-share/ -o audit/
    """
    from uvea.evaluation.audit import audit as compare

    with progress_bar("Auditing") as progress:
        findings = compare(real, synthetic, out, progress=progress)
    show(findings, out, json)
    raise typer.Exit(1 if findings.facts["failed"] else 0)
