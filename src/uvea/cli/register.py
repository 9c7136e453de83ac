"""`uvea register`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from uvea.cli.options import Models, Workers
from uvea.cli.progress import progress_bar, say
from uvea.errors import UveaError


def register(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")],
    fixed: Annotated[Path | None, typer.Argument(help="The picture that stays as it is.")] = None,
    moving: Annotated[Path | None, typer.Argument(help="The picture to lay over it.")] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Many pairs, in the columns fixed and moving.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="curved, or akaze as published.")] = "curved",
    model: Models = None,
    report: Annotated[
        bool, typer.Option(help="Write report.html, with checkerboards and the change in VCDR.")
    ] = True,
    workers: Workers = None,
) -> None:
    """Align two photographs or angiograms of one retina.

    A doubtful fit is rejected with its reason, and gives no image. The exit status is 1 if a file could not
    be read, or if the one pair that was given is rejected.

    \b
    Examples:
      uvea register 2024.jpg 2026.jpg -o aligned/
      uvea register --pairs pairs.csv -o aligned/
    """
    from uvea.batch.pairs import register_pairs

    given = [path for path in (fixed, moving) if path]
    if len(given) != (0 if pairs else 2):
        raise UveaError("Give two pictures, FIXED and MOVING, or else a table of them with --pairs.")
    for path in given:
        if not path.is_file():
            raise UveaError(f"{path}: no such file. Give a picture, or a table of pairs with --pairs.")
    with progress_bar("Registering") as progress:
        done = register_pairs(
            pairs or [(given[0], given[1])],
            out,
            method=method,
            models=model or (),
            report=report,
            workers=workers,
            progress=progress,
        )
    counts = Counter(row["status"] for row in done.rows)
    if pairs:
        say(f"{counts['ok']:,} aligned, {counts['rejected']:,} rejected, {counts['failed']:,} failed")
    elif (row := done.rows[0])["status"] != "ok":
        say(f"Not aligned: {row['reason']}.")
    else:
        say(f"Aligned: overlap {row['overlap']:.0%}, vessel Dice {row['vessel_dice']:.2f}.")
        if "vcdr_change" in row:
            say(f"VCDR, moving minus fixed: {row['vcdr_change']:+z.2f} ± {1.96 * row['vcdr_change_sd']:.2f}")
    say(f"  Manifest  {done.index}", *([f"  Report    {done.report}"] if done.report else []))
    raise typer.Exit(1 if counts["failed"] or not (pairs or counts["ok"]) else 0)
