"""Files and folders in, a folder of results out."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvea.batch.facts import Facts, table_hints
from uvea.batch.folder import (
    ANGLES,
    EYES,
    OUTPUTS,
    REPORT,
    RESULTS,
    is_output,
    open_folder,
)
from uvea.batch.outputs import RUN_NOTE, Run, versions_with, write_outputs
from uvea.batch.pool import Pool, WorkerLostError, Workers, check_workers
from uvea.batch.schedule import Scheduler
from uvea.batch.tasks import Settings, describe
from uvea.batch.uploads import list_uploads
from uvea.errors import MissingExtraError, UveaError
from uvea.export.counts import Counts
from uvea.images.find import find_files
from uvea.models.folder import with_harmonizer
from uvea.output_folder import Progress
from uvea.review.record import existing_record
from uvea.threads import usable_cores

if TYPE_CHECKING:
    from uvea.images.image import Modality, Refraction

_FAILURES_NAMED = 5

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Summary:
    """How a run went, and where its results are."""

    counts: Counts
    reused: int  # rows kept from an earlier run
    results: Path
    angles: Path | None
    eyes: Path | None
    report: Path | None
    failures: dict[str, str]  # the first few files that failed, and why
    warnings: list[str]


def analyze_folder(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    modality: "Modality | None" = None,
    spacing_mm: tuple[float, float] | None = None,
    refraction: "Refraction | None" = None,
    device_profile: PathLike | None = None,
    manifest: PathLike | None = None,
    models: PathLike | Iterable[PathLike] = (),
    masks: bool = False,
    vessels: bool = False,
    harmonize: PathLike | None = None,
    dicom: bool = False,
    report: bool = True,
    workers: int | None = None,
    ray: str | None = None,
    timeout_s: float = 30,
    progress: Progress = lambda done, total: None,
) -> Summary:
    """Measure every image under `inputs`, and write the tables, run.json and report.html to `out`.

    Every file gets a row, with the reason if it has no numbers. Rows are stored as they come, so the same
    call goes on after an interruption, and redoes only what has changed. It needs no `__main__` guard.

        summary = uvea.analyze_folder("photos", "out", masks=True)
        table = pandas.read_csv(summary.results)

    Args:
        inputs: Files or folders, which are searched at any depth.
        out: The results folder.
        modality: What all the images are. By default the header or the pixels decide.
        spacing_mm: The (x, y) size of a pixel, instead of the header's.
        refraction: Whether AS-OCT scans are "raw" or already "corrected".
        device_profile: A named scanner, or a TOML file, that gives the modality, spacing and refraction.
        manifest: A table that gives such facts, or `patient`, `eye`, `date` or `clock_hour`, for each `file`.
        models: Model folders, each used instead of the bundled model for its task.
        masks: Also write a PNG of what was outlined in each image.
        vessels: Also write a PNG of the vessels of each photograph and angiogram.
        harmonize: A translation model, such as "portable", to pass each photograph through first.
        dicom: Also write a DICOM structured report and segmentation for each image.
        report: Write report.html.
        workers: At most this many processes. By default, one for each core.
        ray: The HOST:PORT of a Ray cluster's head, or "auto", to work on all its machines.
        timeout_s: An image that twice takes longer than this fails.
        progress: Called with the rows done and the rows expected.

    Raises:
        UveaError: The call is wrong, or `out` cannot be written. A bad image is a row, not an error.
    """
    paths, out = _paths(inputs), Path(out)
    manifest = None if manifest is None else os.fspath(manifest)
    device_profile = None if device_profile is None else os.fspath(device_profile)
    _check_call(paths, manifest, out, workers, timeout_s)
    if dicom and not find_spec("highdicom"):
        raise MissingExtraError("--dicom", "dicom")
    found = [find_files(path, ignore=is_output) for path in paths]
    asked = {"mask": masks, "vessel_mask": vessels, "view": report, "dicom": dicom}
    extras = frozenset(name for name, wanted in asked.items() if wanted)
    settings = Settings(tuple(with_harmonizer(_paths(models), harmonize)), extras)
    options = {
        "modality": modality or "auto",
        "spacing_mm": spacing_mm,
        "refraction": refraction,
        "device_profile": device_profile,
        "manifest": manifest,
        "models": _paths(models),
        "harmonize": harmonize and os.fspath(harmonize),
        "masks": masks,
        "vessels": vessels,
        "dicom": dicom,
        "report": report,
    }
    with closing(_workers(ray, workers, timeout_s, settings, paths)) as pool:
        description = pool.submit(describe, settings)
        facts = Facts(
            modality, spacing_mm, refraction, device_profile, manifest
        )  # while the first worker starts
        try:
            model_versions, *measured = description.result()
        except WorkerLostError as error:
            raise UveaError(f"Loading the models {error}. Check that `uvea models` runs.") from error
        folders = [
            str(Path(model).absolute()) if Path(model).is_dir() else model for model in settings.models
        ]
        run = Run(versions_with(model_versions), paths, options, measured, folders, sorted(extras))
        with open_folder(out) as folder, existing_record(out) as record:
            folder.store.set_note(RUN_NOTE, None)
            folder.store.clear_inputs()
            total = sum(folder.store.add_inputs(position, files) for position, files in enumerate(found))
            warnings = facts.match(folder.store.inputs()) + table_hints(paths, manifest)
            dropped = list_uploads(folder)

            def stated(file: str) -> dict[str, Any]:
                return {} if file in dropped else facts(file)  # it may be from another device

            scheduler = Scheduler(
                folder, pool, stated, record, settings, run.versions, progress, total + len(dropped)
            )
            scheduler.run()
            counts = write_outputs(folder, run)
            failed = (
                (row["file"], row["reason"]) for row in folder.store.rows() if row["status"] == "failed"
            )
            failures = dict(islice(failed, min(counts.status["failed"], _FAILURES_NAMED)))
    warnings += [f"A file that was edited by hand is kept as {path}" for path in folder.set_aside]
    if lapsed := sorted(scheduler.lapsed):
        warnings.append(
            f"Reviews no longer apply to {len(lapsed):,} files that have changed since, such as {lapsed[0]}. "
            "They are kept, and apply again if the files are restored."
        )
    return Summary(
        counts,
        scheduler.reused,
        out / RESULTS,
        out / ANGLES if counts.angles else None,
        out / EYES if counts.referral else None,
        out / REPORT if report else None,
        failures,
        warnings,
    )


def _workers(
    ray: str | None, workers: int | None, timeout_s: float, settings: Settings, paths: list[str]
) -> Workers:
    prepare = partial(describe, settings)
    if ray is None:
        return Pool(workers or usable_cores(), timeout_s, prepare)
    from uvea.batch.cluster import RayPool

    return RayPool(ray, workers, timeout_s, prepare, paths)


def _paths(paths: PathLike | Iterable[PathLike]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _check_call(
    paths: list[str], manifest: str | None, out: Path, workers: int | None, timeout_s: float
) -> None:
    if not paths:
        raise UveaError("Nothing to analyse. Give at least one image file or folder.")
    check_workers(workers)
    if not 0 < timeout_s <= 86400:
        raise UveaError("The timeout must be above 0 seconds, and at most a day.")
    outputs = {os.path.realpath(out / name) for name in OUTPUTS}
    for path in filter(None, [*paths, manifest]):
        if os.path.realpath(path) in outputs:
            raise UveaError(f"{path} is an input and would be overwritten. Choose another folder with -o.")
