"""Decide what an image is, and hand it to the code that measures that kind."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np

from uvea.angle.profiles import load_profile
from uvea.angle.result import AnteriorResult, Refraction
from uvea.errors import UveaError
from uvea.fundus.measure import measure_fundus
from uvea.fundus.result import FundusResult
from uvea.images import Eye, EyeImage, ImageError, Modality, as_image, read_image
from uvea.images.margins import find_content
from uvea.images.spacing import checked_spacing
from uvea.modality import classify, is_flat_artwork
from uvea.models import Model, choose_models

Status = Literal["ok", "ungradable", "skipped", "failed"]

# A large JPEG is decoded no smaller than this, which leaves the disc more pixels than the networks use.
DECODE_SIDE_PX = 1000
_MIN_SIDE_PX = 48
_SECOND_OPINION = 0.03  # if AS-OCT and UBM are both this likely, the outlined anatomy decides
_TASKS = ("modality", "quality", "disc", "glaucoma", "anterior")
_OPTIONAL_TASKS = ("closure", "mechanisms")  # without a model, geometric criteria make these calls
_NOT_MEASURED = {
    "retinal_oct": "a retinal OCT scan, which uvea does not measure",
    "other": "not a fundus photograph, AS-OCT or UBM scan; if it is one, say which with --modality",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(AnteriorResult, FundusResult):
    """One row of results.csv, with outlines, or a mask and the rows of angles.csv, beside it."""

    status: Status
    file: str | None = None
    frame: int = 0
    patient: str | None = None
    spacing_x_mm: float | None = None
    spacing_y_mm: float | None = None
    refraction: Refraction | None = None

    def with_scale_of(self, image: EyeImage) -> Self:
        x_mm, y_mm = image.spacing_mm or (None, None)
        refraction = image.refraction if self.modality == "asoct" else None
        return replace(self, spacing_x_mm=x_mm, spacing_y_mm=y_mm, refraction=refraction)


class Analyzer:
    """Holds the models between images. `models` are folders that replace the bundled one of their task."""

    def __init__(self, models: Sequence[str | Path] = (), threads: int = 1) -> None:
        self.models = choose_models(_TASKS, models, threads, _OPTIONAL_TASKS)

    def versions(self) -> dict[str, dict[str, str]]:
        return {
            task: {"version": model.card.version, "method": model.card.method, "digest": model.digest}
            for task, model in self.models.items()
        }

    def __call__(self, image: EyeImage) -> Result:
        return self._measure(image).with_scale_of(image)

    def _measure(self, image: EyeImage) -> Result:
        row = Result(
            status="skipped",
            file=image.file,
            frame=image.frame,
            patient=image.patient,
            eye=image.eye,
            note=image.note,
        )
        if min(image.size_px) < _MIN_SIDE_PX:
            width, height = image.size_px
            return replace(
                row, reason=f"too small to be an eye image ({width} x {height} px): use the full-size file"
            )
        if not image.modality and is_flat_artwork(image.pixels):
            return replace(row, reason=_NOT_MEASURED["other"])
        content = find_content(image.pixels)
        p = classify(self.models["modality"], content)
        kind: Any = image.modality or max(p, key=p.__getitem__)
        if kind in _NOT_MEASURED:
            return replace(row, reason=_NOT_MEASURED[kind])
        if kind in ("asoct", "ubm"):
            from uvea.angle.scan import measure_scan  # a folder of photographs need not wait for it

            unsure = not image.modality and min(p["asoct"], p["ubm"]) > _SECOND_OPINION
            scan = measure_scan(image, None if unsure else kind, self.models)
            graded = any(angle.status == "ok" for angle in scan.angles)
            return replace(row, **vars(scan), status="ok" if graded else "ungradable")
        measured = measure_fundus(image, content, self.models)
        if p["angiogram"] > 0.5:
            reason = "an angiogram, in which the cup cannot be read: use a colour or red-free photograph"
            measured = FundusResult(
                reason=reason,
                note=image.note,
                eye=image.eye,
                p_gradable=0.0,
                field_box_px=measured.field_box_px,
            )
        return replace(
            row, **vars(measured), modality="fundus", status="ungradable" if measured.reason else "ok"
        )


def analyze(
    image: str | os.PathLike[str] | np.ndarray,
    *,
    modality: Modality | None = None,
    eye: Eye | None = None,
    spacing_mm: float | tuple[float, float] | None = None,
    refraction: Refraction | None = None,
    device_profile: str | Path | None = None,
    models: Sequence[str | Path] = (),
    frame: int = 0,
) -> Result:
    """Measure one image, given as a path or as a grey, RGB or RGBA array.

    A file that is damaged or no eye image is a result too: look at `status` and `reason`.
    The facts overrule what the header or the pixels suggest. For a scan of the angle, `spacing_mm` is the
    size of a pixel or its (x, y), and `refraction` says whether OCT is "raw" or already "corrected".
    `device_profile` names a scanner, or a TOML file, that gives both.
    """
    facts: dict[str, Any] = {"modality": modality, "eye": eye, "refraction": refraction}
    for (name, value), allowed in zip(facts.items(), map(get_args, (Modality, Eye, Refraction)), strict=True):
        if value is not None and value not in allowed:
            raise UveaError(f"{name} must be one of {', '.join(allowed)}, or None, not {value!r}.")
    if spacing_mm is not None:
        facts["spacing_mm"] = checked_spacing(spacing_mm)
    profile = None if device_profile is None else load_profile(device_profile)
    # The digest is in the key so that a folder retrained since the last call is opened afresh.
    analyzer = _analyzer(tuple((model.folder, model.digest) for model in map(Model, models)))
    if isinstance(image, np.ndarray):
        read = as_image(image)
    elif not isinstance(image, str | os.PathLike):
        raise UveaError(f"Cannot analyse a {type(image).__name__}. Pass a path, or numpy.asarray(image).")
    else:
        try:
            read = read_image(image, frame=frame, min_side_px=DECODE_SIDE_PX, modality=modality)
        except ImageError as error:
            return Result(status=error.status, file=os.fspath(image), frame=frame, reason=error.reason)
    read = profile.applied_to(read) if profile else read
    return analyzer(replace(read, **{name: value for name, value in facts.items() if value is not None}))


@lru_cache(maxsize=2)
def _analyzer(models: tuple[tuple[Path, str], ...]) -> Analyzer:
    return Analyzer([folder for folder, _ in models])
