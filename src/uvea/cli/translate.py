"""`uvea translate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from uvea.cli.options import Models, Workers
from uvea.cli.progress import progress_bar, say


def translate(
    translator: Annotated[
        str, typer.Argument(metavar="MODEL", help="portable, angiogram, or a folder that you trained.")
    ],
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT", help="Image files, folders or manifests.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the pictures.")],
    model: Models = None,
    workers: Workers = None,
) -> None:
    """Show photographs as a tabletop camera would have, or as angiograms.

    Each output is checked against its input. One whose vessels, disc or cup have changed is withheld, and
    index.csv says why. The exit status is 1 if some file could not be read.

    \b
    Examples:
      uvea translate portable handheld/ -o tabletop/
      uvea translate angiogram photos/ -o estimates/
    """
    from uvea.batch.translations import translate_folder

    with progress_bar("Translating") as progress:
        rows = translate_folder(
            translator, inputs, out, models=model or (), workers=workers, progress=progress
        )
    counts = Counter(row["status"] for row in rows)
    others = "".join(
        f", {counts[name]:,} {name}" for name in ("withheld", "skipped", "failed") if counts[name]
    )
    say(
        f"{counts['ok']:,} translated{others}. See {out / 'index.csv'}",
        *{row["note"] for row in rows if "note" in row},
    )
    raise typer.Exit(1 if counts["failed"] else 0)
