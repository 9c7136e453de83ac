"""Decide what an image is, and hand it to the code that measures that kind."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from uvea.errors import UveaError
from uvea.fundus.measure import measure_fundus
from uvea.fundus.result import FundusResult
from uvea.images import Eye, EyeImage, ImageError, Modality, as_image, read_image
from uvea.images.margins import find_content
from uvea.modality import classify
from uvea.models import Model, choose_models

Status = Literal["ok", "ungradable", "skipped", "failed"]

# A large JPEG is decoded no smaller than this, which leaves the disc more pixels than the networks use.
DECODE_SIDE_PX = 1000
_MIN_SIDE_PX = 48
_TASKS = ("modality", "quality", "disc", "glaucoma")
_NOT_MEASURED = {
    "asoct": "an AS-OCT scan: this version measures fundus photographs only",
    "ubm": "an ultrasound scan of the angle: this version measures fundus photographs only",
    "retinal_oct": "a retinal OCT scan, which uvea does not measure",
    "other": "not a fundus photograph, AS-OCT or UBM scan; if it is one, say which with --modality",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(FundusResult):
    """One row of results.csv, with the outlines beside it."""

    status: Status
    file: str | None = None
    frame: int = 0
    modality: Modality | None = None
    patient: str | None = None

    def columns(self) -> dict[str, Any]:
        """The fields that fit in a table's cell."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.repr}


class Analyzer:
    """Holds the models between images. `models` are folders that replace the bundled one of their task."""

    def __init__(self, models: Sequence[str | Path] = (), threads: int = 1) -> None:
        self._models = choose_models(_TASKS, models, threads)

    def versions(self) -> dict[str, dict[str, str]]:
        return {
            task: {"version": model.card.version, "method": model.card.method, "digest": model.digest}
            for task, model in self._models.items()
        }

    def __call__(self, image: EyeImage) -> Result:
        row = Result(
            status="skipped", file=image.file, frame=image.frame, patient=image.patient, eye=image.eye
        )
        if min(image.size_px) < _MIN_SIDE_PX:
            width, height = image.size_px
            return replace(
                row, reason=f"too small to be an eye image ({width} x {height} px): use the full-size file"
            )
        content = find_content(image.pixels)
        p = classify(self._models["modality"], content)
        kind = image.modality or max(p, key=p.__getitem__)
        if kind in _NOT_MEASURED:
            return replace(
                row, modality=kind if kind in get_args(Modality) else None, reason=_NOT_MEASURED[kind]
            )  # type: ignore[arg-type]
        measured = measure_fundus(image, content, self._models)
        if p["angiogram"] > 0.5:
            reason = "an angiogram, in which the cup cannot be read: use a colour or red-free photograph"
            measured = FundusResult(
                reason=reason, eye=image.eye, p_gradable=0.0, field_box_px=measured.field_box_px
            )
        return replace(
            row, **vars(measured), modality="fundus", status="ungradable" if measured.reason else "ok"
        )


def analyze(
    image: str | os.PathLike[str] | np.ndarray,
    *,
    modality: Modality | None = None,
    eye: Eye | None = None,
    models: Sequence[str | Path] = (),
    frame: int = 0,
) -> Result:
    """Measure one image, given as a path or as a grey, RGB or RGBA array.

    A file that is damaged or no eye image is a result too: look at `status` and `reason`.
    `modality` and `eye` overrule what the header or the pixels suggest.
    """
    for name, value, allowed in (("modality", modality, get_args(Modality)), ("eye", eye, get_args(Eye))):
        if value is not None and value not in allowed:
            raise UveaError(f"{name} must be one of {', '.join(allowed)}, or None, not {value!r}.")
    # The digest is in the key so that a folder retrained since the last call is opened afresh.
    analyzer = _analyzer(tuple((model.folder, model.digest) for model in map(Model, models)))
    if isinstance(image, np.ndarray):
        read = as_image(image)
    else:
        try:
            read = read_image(image, frame=frame, min_side_px=DECODE_SIDE_PX, modality=modality)
        except ImageError as error:
            return Result(status=error.status, file=os.fspath(image), frame=frame, reason=error.reason)
    return analyzer(replace(read, modality=modality or read.modality, eye=eye or read.eye))


@lru_cache(maxsize=2)
def _analyzer(models: tuple[tuple[Path, str], ...]) -> Analyzer:
    return Analyzer([folder for folder, _ in models])
