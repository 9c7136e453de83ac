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
from typing import TYPE_CHECKING, Any

from uvea.errors import UveaError
from uvea.export.gonio import scan_summary
from uvea.export.report import view_file, view_script
from uvea.export.table import Row, rounded
from uvea.images.errors import ImageError
from uvea.output_folder import plain_stem
from uvea.review import record

if TYPE_CHECKING:
    from uvea.analysis import Analyzer, Result
    from uvea.images.image import EyeImage
    from uvea.images.read import ImageFile
    from uvea.review.apply import Analysed

MASKS, VESSELS, DICOM = "masks", "vessels", "dicom"
_STEM = r"[\w-]*_[0-9a-f]{16}"
NAMES_BY_FOLDER = {
    **dict.fromkeys((MASKS, VESSELS), re.compile(rf"{_STEM}\.png")),
    DICOM: re.compile(rf"{_STEM}\.(sr|seg|sc)\.dcm"),
}


@dataclass(frozen=True)
class Settings:
    """The same for every task of a run."""

    models: tuple[str, ...]
    extras: frozenset[str]  # files to make beside the row: "mask", "vessel_mask", "view", "dicom"


@dataclass(frozen=True)
class Task:
    file: str
    frame: int
    facts: dict[str, Any]  # fields of EyeImage that the user states
    key: str  # changes whenever the result could
    first: bool  # nothing is known yet of the file's other frames
    path: str | None = None  # where to find the file, if not by its name from the current folder
    review: record.Edit | None = None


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
        source = _opened(task.path or task.file, task.key)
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
    return _opened(task.path or task.file, task.key).frames


def unmeasured(task: Task, reason: str, status: str = "failed") -> Row:
    stated = {name: task.facts.get(name) for name in ("patient", "eye")}
    return rounded({"file": task.file, "frame": task.frame, "status": status, "reason": reason, **stated})


def row_name(file: str, frame: int) -> str:
    return hashlib.sha256(os.fsencode(f"{frame}/{file}")).hexdigest()[:16]


def read_frame(source: "ImageFile", task: Task) -> "EyeImage":
    """With the stated facts. What a person has reviewed as one kind of image stays that kind."""
    from uvea.angle.profiles import DeviceProfile
    from uvea.images.read import DECODE_SIDE_PX

    facts = {name: value for name, value in task.facts.items() if name != "date"}  # only the row has one
    image = source.read(task.frame, min_side_px=DECODE_SIDE_PX, modality=facts.get("modality"))
    if profile := facts.pop("profile", None):
        image = DeviceProfile(**profile).applied_to(image)
    if task.review and not image.modality:
        facts.setdefault("modality", task.review.marks["modality"])
    return replace(image, file=task.file, **facts)


def row_of(result: "Result") -> Row:
    row = rounded(result.columns())
    if result.angles:
        row["angles"] = [rounded(angle.columns()) for angle in result.angles]
        row |= scan_summary(row["angles"])
    return row


def reviewed_row(analysed: "Analysed", edit: record.Edit | None) -> tuple["EyeImage", "Result", Row]:
    """The row as an edit leaves it. It then holds the model's own row under `automatic`."""
    image, result = analysed.image, analysed.automatic
    automatic = row_of(result)
    if edit is None:
        return image, result, automatic
    if edit.marks["modality"] != result.modality:
        note = f"{result.note} Its review, as {edit.marks['modality']}, does not apply.".strip()
        return image, result, automatic | {"note": note}
    image, result = analysed.reviewed(edit.marks, rejected=edit.action == "rejected")
    said = {"review": edit.action, "reviewer": edit.reviewer, "reviewed_at": edit.time}
    return image, result, row_of(result) | said | {"automatic": automatic}


def _measure(source: "ImageFile", task: Task, settings: Settings) -> Outcome:
    from uvea.export.pictures import fundus_pictures, mask_of
    from uvea.export.scan_pictures import scan_pictures
    from uvea.images.encode import png

    image, analyzer = read_frame(source, task), _analyzer(settings.models)
    name = row_name(task.file, task.frame)
    stem = f"{plain_stem(task.file)}_{name}"
    result = analyzer(image, vessels="vessel_mask" in settings.extras)
    vessels = result.vessel_map
    files: dict[str, bytes] = {}
    if task.review:
        from uvea.review.apply import Analysed
        from uvea.review.labels import label_files

        image, result, row = reviewed_row(Analysed(image, result, analyzer.models), task.review)
        if "review" in row:
            row["labels"], files = label_files(stem, image, result)
    else:
        row = row_of(result)
    if "view" in settings.extras and result.modality:
        row["view"] = name
        pictures = scan_pictures(image, result) if result.angles else fundus_pictures(image, result)
        files[view_file(name)] = view_script(name, row, pictures)
    mask = mask_of(image, result) if settings.extras & {"mask", "dicom"} else None
    if "mask" in settings.extras and mask is not None:
        row["mask"] = f"{MASKS}/{stem}.png"
        files[row["mask"]] = png(mask)
    if vessels is not None:
        row["vessel_mask"] = f"{VESSELS}/{stem}.png"
        files[row["vessel_mask"]] = png(vessels)
    if "dicom" in settings.extras and result.status in ("ok", "ungradable"):
        from uvea.export.dicom import Findings, dicom_files

        models = {name: each["digest"] for name, each in analyzer.versions().items()}
        objects = dicom_files(source, image, Findings(row, row.get("angles", ()), mask, models))
        files |= {f"{DICOM}/{stem}.{kind}.dcm": content for kind, content in objects.items()}
        row["dicom"] = f"{DICOM}/{stem}.sr.dcm"
    return Outcome(row, source.frames, files, None if image.patient else image.record_number)


@cache
def _analyzer(models: tuple[str, ...]) -> "Analyzer":
    from uvea.analysis import Analyzer

    return Analyzer(models)


_open_file = ExitStack()


@lru_cache(maxsize=1)
def _opened(file: str, key: str) -> "ImageFile":
    """The last file stays open, so that a volume's header is read once and not for every frame."""
    from uvea.images.read import open_image

    _opened.cache_clear()
    _open_file.close()
    return _open_file.enter_context(open_image(file))
