"""What a worker does. A task and its outcome are plain data, and a worker writes no file.

The heavy imports wait inside the functions, so that the process that hands out tasks never pays for them.
"""

import hashlib
import os
import re
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvea.errors import UveaError
from uvea.export.gonio import scan_summary
from uvea.export.report import view_file, view_script
from uvea.export.table import Row, rounded
from uvea.images.errors import ImageError

if TYPE_CHECKING:
    from uvea.analysis import Analyzer
    from uvea.images.read import ImageFile

MASKS, DICOM = "masks", "dicom"
_STEM = r"[\w-]*_[0-9a-f]{16}"
NAMES_BY_FOLDER = {MASKS: re.compile(rf"{_STEM}\.png"), DICOM: re.compile(rf"{_STEM}\.(sr|seg|sc)\.dcm")}


@dataclass(frozen=True)
class Settings:
    """The same for every task of a run."""

    models: tuple[str, ...]
    extras: frozenset[str]  # files to make beside the row: "mask", "view", "dicom"


@dataclass(frozen=True)
class Task:
    file: str
    frame: int
    facts: dict[str, Any]  # fields of EyeImage that the user states
    key: str  # changes whenever the result could
    first: bool  # nothing is known yet of the file's other frames


@dataclass(frozen=True)
class Outcome:
    row: Row
    frames: int  # in the whole file
    files: dict[str, bytes] = field(default_factory=dict)  # by path within the results folder
    record_number: str | None = field(default=None, repr=False)


def describe(settings: Settings) -> tuple[dict[str, Any], list[str], list[str]]:
    """Check the models, and give their versions and the names of the measures of an image and an angle."""
    from uvea.analysis import Result
    from uvea.angle.result import AngleResult

    if "dicom" in settings.extras:
        import_module("uvea.export.dicom")  # slow, and so not to be counted against an image
    versions = _analyzer(settings.models).versions()
    return versions, list(Result(status="failed").columns()), list(AngleResult(side="left").columns())


def measure(task: Task, settings: Settings) -> Outcome:
    """Measure one frame. Only a fault of the whole run, such as a damaged model, is raised."""
    frames = 1
    try:
        source = _opened(task.file, task.key)
        frames = source.frames
        return _measure(source, task, settings)
    except ImageError as error:
        return Outcome(unmeasured(task, error.reason, error.status), frames)
    except (UveaError, ImportError):
        raise
    except Exception as error:
        reason = f"a fault in uvea ({type(error).__name__}): uvea.analyze(path) shows the details"
        return Outcome(unmeasured(task, reason), frames)


def count_frames(task: Task) -> int:
    return _opened(task.file, task.key).frames


def unmeasured(task: Task, reason: str, status: str = "failed") -> Row:
    stated = {name: task.facts.get(name) for name in ("patient", "eye")}
    return rounded({"file": task.file, "frame": task.frame, "status": status, "reason": reason, **stated})


def _measure(source: "ImageFile", task: Task, settings: Settings) -> Outcome:
    from uvea.analysis import DECODE_SIDE_PX
    from uvea.angle.profiles import DeviceProfile
    from uvea.export.pictures import fundus_pictures, mask_of, png
    from uvea.export.scan_pictures import scan_pictures

    image = source.read(task.frame, min_side_px=DECODE_SIDE_PX, modality=task.facts.get("modality"))
    facts = dict(task.facts)
    if profile := facts.pop("profile", None):
        image = DeviceProfile(**profile).applied_to(image)
    image = replace(image, **facts)
    result = _analyzer(settings.models)(image)
    spacing = dict(zip(("spacing_x_mm", "spacing_y_mm"), image.spacing_mm or (), strict=False))
    row = rounded({**spacing, **result.columns(), "note": image.note})
    if result.angles:
        row["angles"] = [rounded(angle.columns()) for angle in result.angles]
        row |= rounded({"refraction": image.refraction if result.modality == "asoct" else None})
        row |= scan_summary(row["angles"])
    files = {}
    name = hashlib.sha256(os.fsencode(f"{task.frame}/{task.file}")).hexdigest()[:16]
    if "view" in settings.extras and result.modality:
        row["view"] = name
        pictures = scan_pictures(image, result) if result.angles else fundus_pictures(image, result)
        files[view_file(name)] = view_script(name, row, pictures)
    stem = re.sub(r"[^\w-]", "_", Path(task.file).stem)[:50] + f"_{name}"
    mask = mask_of(image, result) if settings.extras & {"mask", "dicom"} else None
    if "mask" in settings.extras and mask is not None:
        row["mask"] = f"{MASKS}/{stem}.png"
        files[row["mask"]] = png(mask)
    if "dicom" in settings.extras and result.status in ("ok", "ungradable"):
        from uvea.export.dicom import Findings, dicom_files

        models = {name: each["digest"] for name, each in _analyzer(settings.models).versions().items()}
        objects = dicom_files(source, image, Findings(row, row.get("angles", ()), mask, models))
        files |= {f"{DICOM}/{stem}.{kind}.dcm": content for kind, content in objects.items()}
        row["dicom"] = f"{DICOM}/{stem}.sr.dcm"
    return Outcome(row, source.frames, files, None if image.patient else image.record_number)


@cache
def _analyzer(models: tuple[str, ...]) -> "Analyzer":
    import cv2

    from uvea.analysis import Analyzer

    cv2.setNumThreads(1)
    return Analyzer(models, threads=1)


_open_file = ExitStack()


@lru_cache(maxsize=1)
def _opened(file: str, key: str) -> "ImageFile":
    """The last file stays open, so that a volume's header is read once and not for every frame."""
    from uvea.images.read import open_image

    _opened.cache_clear()
    _open_file.close()
    return _open_file.enter_context(open_image(file))
