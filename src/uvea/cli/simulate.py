"""`uvea simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from uvea.cli.progress import progress_bar, say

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


@simulate.command()
def camera(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for images/ and index.csv.")],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="INPUT", help="Photographs, folders or manifests. By default one sample."),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", help="How many shots. [default: one of each photograph]")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides what the camera is like, and each shot.")] = 0,
    cameras: Annotated[int, typer.Option(metavar="N", help="How many different cameras take turns.")] = 1,
    size: Annotated[
        int | None, typer.Option(metavar="PX", help="By default the field's, up to 1024.")
    ] = None,
    pose: Annotated[bool, typer.Option(help="Give each shot another pose and field.")] = True,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="Pair each shot with another photograph of the same eye.")
    ] = False,
) -> None:
    """Real photographs as a portable camera would take them, paired with the originals.

    It washes out the disc, and adds a colour cast, blur, noise and vignetting.

    \b
    Example:
      uvea simulate camera photos/ --seed 1 -o portable/
    """
    from uvea.simulation.camera_set import write_shots

    options: dict[str, Any] = {"cameras": cameras, "size_px": size, "pose": pose, "repeats": repeats}
    errors: list[Any] = []
    with progress_bar("Simulating") as progress:
        index = write_shots(
            inputs or (), out, count=count, seed=seed, progress=progress, left_out=errors.append, **options
        )
    say(*dict.fromkeys(f"Left out {error}" for error in errors), f"The manifest is {index}")
    raise typer.Exit(1 if any(error.status == "failed" for error in errors) else 0)


def _write(modality: Any, out: Path, count: int, **options: Any) -> None:
    from uvea.simulation.scan_set import write_scans

    with progress_bar("Simulating") as progress:
        index = write_scans(modality, out, count=count, progress=progress, **options)
    say(f"Simulated {count} scan{'s' * (count != 1)}. The manifest is {index}")
