"""`uvea simulate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

simulate = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, typer.Option("--out", "-o", help="The folder for images/, masks/ and index.csv.")]
Count = Annotated[int, typer.Option("--count", "-n", help="How many images.")]
Seed = Annotated[int, typer.Option(help="The same seed and options give the same files.")]
Size = Annotated[
    int | None, typer.Option(metavar="PX", help="Image width. By default 1024, or 256 for a patch.")
]
View = Annotated[str | None, typer.Option(help="chamber, left, right or patch. By default a mix.")]
Styles = Annotated[
    list[str] | None, typer.Option("--style", help="Use only this rendering style. Repeatable.")
]
Artefacts = Annotated[bool, typer.Option(help="Eyelids, shadows, flare, margins, captions and JPEG.")]


@simulate.callback()
def _group() -> None:
    """Make images with exact truth, and a manifest of them.

    \b
    Example:
      uvea simulate asoct -n 100 --seed 1 -o simulated/
    """


@simulate.command()
def asoct(
    out: Out,
    count: Count = 20,
    seed: Seed = 0,
    size: Size = None,
    view: View = None,
    styles: Styles = None,
    refraction: Annotated[str | None, typer.Option(help="corrected or raw. By default a mix.")] = None,
    artefacts: Artefacts = True,
) -> None:
    """Anterior-segment OCT scans, with masks, spurs and true biometry.

    \b
    Styles: oct_blue, oct_speckled, oct_averaged, oct_grey, oct_dark, oct_spectral, oct_coarse.

    \b
    Examples:
      uvea simulate asoct -n 100 --seed 1 -o simulated/
      uvea simulate asoct --view chamber --refraction raw --style oct_averaged -o raw/
    """
    _write(
        "asoct",
        out,
        count,
        seed=seed,
        size_px=size,
        view=view,
        styles=styles or (),
        refraction=refraction,
        artefacts=artefacts,
    )


@simulate.command()
def ubm(
    out: Out,
    count: Count = 20,
    seed: Seed = 0,
    size: Size = None,
    view: View = None,
    styles: Styles = None,
    artefacts: Artefacts = True,
) -> None:
    """Ultrasound biomicroscopy scans, with masks, spurs and true biometry.

    \b
    Styles: ubm_soft, ubm_contrast, ubm_grainy, ubm_fine.

    \b
    Examples:
      uvea simulate ubm -n 100 --seed 1 -o simulated/
      uvea simulate ubm --view patch --style ubm_soft -o patches/
    """
    _write("ubm", out, count, seed=seed, size_px=size, view=view, styles=styles or (), artefacts=artefacts)


def _write(modality: Any, out: Path, count: int, **options: Any) -> None:
    from uvea.simulation.scan_set import write_scans

    with typer.progressbar(length=count, label="Simulating", file=sys.stderr) as progress:
        index = write_scans(modality, out, count=count, on_scan=lambda: progress.update(1), **options)
    print(f"Simulated {count} scan{'s' * (count != 1)}. The manifest is {index}", file=sys.stderr)
