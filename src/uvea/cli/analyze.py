"""`uvea analyze`."""

import sys
import time
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from uvea.cli.options import Models, Workers
from uvea.cli.progress import progress_bar

if TYPE_CHECKING:
    from uvea.batch import Summary


class _Modality(StrEnum):
    auto = "auto"
    fundus = "fundus"
    asoct = "asoct"
    ubm = "ubm"


class _Refraction(StrEnum):
    corrected = "corrected"
    raw = "raw"


def analyze(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT", help="Image files, or folders of them.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")],
    modality: Annotated[
        _Modality, typer.Option(help="What the images are. With auto, the header or the pixels decide.")
    ] = _Modality.auto,
    spacing_mm: Annotated[
        str | None, typer.Option(metavar="X[,Y]", help="The size of a pixel, instead of the header's.")
    ] = None,
    refraction: Annotated[
        _Refraction | None, typer.Option(help="Whether the scanner has corrected AS-OCT for refraction.")
    ] = None,
    device_profile: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="sw2100-50mhz, sw2100-35mhz, rtvue-xr-angle, or your own TOML file."
        ),
    ] = None,
    manifest: Annotated[
        str | None, typer.Option(metavar="CSV", help="Such facts for each file, and its patient and eye.")
    ] = None,
    masks: Annotated[bool, typer.Option("--masks", help="Also write the outlines as PNG masks.")] = False,
    vessels: Annotated[bool, typer.Option("--vessels", help="Also write vessel maps as PNG.")] = False,
    harmonize: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Translate each photograph first: portable, or a folder."),
    ] = None,
    model: Models = None,
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Also write DICOM reports and segmentations for a PACS.")
    ] = False,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    workers: Workers = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT of its head, or auto."),
    ] = None,
    timeout_s: Annotated[
        float, typer.Option(metavar="S", help="An image that twice takes longer than this fails.")
    ] = 30,
) -> None:
    """Measure eye images, and write results.csv and report.html.

    Every file gets a row. After an interruption the same command goes on, and it redoes only what has
    changed. The exit status is 1 if some file could not be read, and 2 for a wrong call.

    \b
    Examples:
      uvea analyze photos/ -o out/
      uvea analyze photos/ -o out/ --manifest patients.csv --masks
      uvea analyze scans/ -o out/ --spacing-mm 0.0075 --refraction corrected
    """
    from uvea.batch import analyze_folder

    started = time.monotonic()
    try:
        with progress_bar("Analysing") as progress:
            summary = analyze_folder(
                inputs,
                out,
                modality=None if modality == _Modality.auto else modality.value,  # type: ignore[arg-type]
                spacing_mm=_spacing(spacing_mm),
                refraction=refraction and refraction.value,  # type: ignore[arg-type]
                device_profile=device_profile,
                manifest=manifest,
                models=model or (),
                masks=masks,
                vessels=vessels,
                harmonize=harmonize,
                dicom=dicom,
                report=report,
                workers=workers,
                ray=ray,
                timeout_s=timeout_s,
                progress=progress,
            )
    except KeyboardInterrupt:
        print("Stopped. What is done is kept, and the same command goes on from there.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(*_summary_lines(summary, time.monotonic() - started), sep="\n", file=sys.stderr)
    raise typer.Exit(1 if summary.counts.status["failed"] else 0)


def _spacing(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    x, comma, y = text.partition(",")
    try:
        return float(x), float(y if comma else x)
    except ValueError:
        raise typer.BadParameter(
            "give millimetres, as 0.012 or 0.012,0.008", param_hint="--spacing-mm"
        ) from None


def _summary_lines(summary: "Summary", seconds: float) -> Iterator[str]:
    counts = summary.counts
    reused = f" ({summary.reused:,} kept from an earlier run)" if summary.reused else ""
    statuses = _listed(
        counts.status, ok="measured", ungradable="ungradable", skipped="skipped", failed="failed"
    )
    yield f"{counts.rows:,} {'row' if counts.rows == 1 else 'rows'} in {seconds:.1f} s{reused}: {statuses}"
    details = {
        "Risk": _listed(counts.risk, high="high", medium="medium", low="low"),
        "Angles": _listed(counts.angles, closed="closed", open="open", ungradable="ungradable"),
        "Patients": _listed(
            counts.referral, refer="to refer", review="to review", retake="to retake", none="not flagged"
        ),
        "Results": summary.results,
        "Biometry": summary.angles,
        "Eyes": summary.eyes,
        "Report": summary.report,
    }
    yield from (f"  {label:<9} {detail}" for label, detail in details.items() if detail)
    for file, reason in summary.failures.items():
        yield f"Failed: {file if file.isprintable() else repr(file)}: {reason}"
    yield from summary.warnings
    if counts.status["ok"] < counts.rows:
        yield "The `reason` column says why a row has no measurements."
    if counts.angles:
        yield "The bundled closure and mechanism calls are geometric, and not validated against clinicians."
    yield "For research use, not a diagnosis."


def _listed(counts: Mapping[str, int], **words: str) -> str:
    return ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])
