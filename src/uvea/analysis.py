"""Decide what an image is, and hand it to the code that measures that kind."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np

from uvea.angle.profiles import load_profile
from uvea.angle.result import AnteriorResult, Refraction
from uvea.errors import UveaError
from uvea.fundus.measure import field_box_px, measure_fundus
from uvea.fundus.result import FundusResult
from uvea.fundus.vessels import vessel_mask
from uvea.images import Eye, EyeImage, ImageError, Modality, read_image
from uvea.images.margins import Content, find_content
from uvea.images.read import DECODE_SIDE_PX, load_image
from uvea.images.spacing import checked_spacing
from uvea.modality import MIN_SIDE_PX, classify, is_flat_artwork
from uvea.models import shared_models
from uvea.models.folder import with_harmonizer

Status = Literal["ok", "ungradable", "skipped", "failed"]

_SECOND_OPINION = 0.03  # if AS-OCT and UBM are both this likely, the outlined anatomy decides
_TASKS = ("modality", "quality", "disc", "glaucoma", "vessels", "anterior")
_OPTIONAL_TASKS = ("closure", "mechanisms", "translation")  # geometric criteria stand in for the first two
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

    def with_scan(self, scan: AnteriorResult) -> Self:
        graded = any(angle.status == "ok" for angle in scan.angles)
        return replace(self, **vars(scan), status="ok" if graded else "ungradable")

    def with_scale_of(self, image: EyeImage) -> Self:
        x_mm, y_mm = image.spacing_mm or (None, None)
        refraction = image.refraction if self.modality == "asoct" else None
        return replace(self, spacing_x_mm=x_mm, spacing_y_mm=y_mm, refraction=refraction)


class Analyzer:
    """Holds the models between images. `models` are folders that replace the bundled one of their task."""

    def __init__(
        self,
        models: Sequence[str | Path] = (),
        threads: int = 1,
        harmonize: str | os.PathLike[str] | None = None,
    ) -> None:
        folders = with_harmonizer(map(os.fsdecode, models), harmonize)
        self.models = shared_models(_TASKS, folders, _OPTIONAL_TASKS, threads)
        if (translation := self.models.get("translation")) and translation.settings["gives"] == "angiogram":
            raise UveaError(
                f"{translation.folder}: makes angiograms, in which no cup can be read. Use portable."
            )

    def versions(self) -> dict[str, dict[str, str]]:
        return {
            task: {"version": model.card.version, "method": model.card.method, "digest": model.digest}
            for task, model in self.models.items()
        }

    def __call__(self, image: EyeImage, *, vessels: bool = False) -> Result:
        return self._measure(image, vessels).with_scale_of(image)

    def _measure(self, image: EyeImage, vessels: bool) -> Result:
        row = Result(
            status="skipped",
            file=image.file,
            frame=image.frame,
            patient=image.patient,
            eye=image.eye,
            note=image.note,
        )
        if min(image.size_px) < MIN_SIDE_PX:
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
            return row.with_scan(measure_scan(image, None if unsure else kind, self.models))
        if p["angiogram"] > 0.5:
            reason = "an angiogram, in which the cup cannot be read: use a colour or red-free photograph"
            box_px = field_box_px(image, content)
            measured = FundusResult(
                reason=reason, note=image.note, eye=image.eye, p_gradable=0.0, field_box_px=box_px
            )
        elif "translation" in self.models:
            measured = self._harmonized(image, content)
        else:
            measured = measure_fundus(image, content, self.models)
        if vessels:
            found = vessel_mask(self.models["vessels"], image, content, measured.disc_height_px)
            measured = replace(measured, vessel_map=found)
        return replace(
            row, **vars(measured), modality="fundus", status="ungradable" if measured.reason else "ok"
        )

    def _harmonized(self, image: EyeImage, content: Content) -> FundusResult:
        from uvea.translation.translator import translate_content

        translation = translate_content(self.models, image, content)
        if translation.pixels is None:
            measured, note = (
                measure_fundus(image, content, self.models),
                f"Not harmonized: {translation.reason}.",
            )
        else:
            measured = measure_fundus(image, content, self.models, content.of(translation.pixels))
            note = "Harmonized: the disc was measured on a generated picture, not on the photograph."
        return replace(
            measured, harmonized=translation.pixels is not None, note=f"{measured.note} {note}".strip()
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
    vessels: bool = False,
    harmonize: str | os.PathLike[str] | None = None,
    frame: int = 0,
) -> Result:
    """Measure one image, given as a path or as a grey, RGB or RGBA array.

    A file that is damaged or no eye image is a result too: look at `status` and `reason`.
    The facts overrule what the header or the pixels suggest. For a scan of the angle, `spacing_mm` is the
    size of a pixel or its (x, y), and `refraction` says whether OCT is "raw" or already "corrected".
    `device_profile` names a scanner, or a TOML file, that gives both.
    `vessels` adds a `vessel_map`. `harmonize` is a translation model, such as "portable", to apply first.
    """
    facts: dict[str, Any] = {"modality": modality, "eye": eye, "refraction": refraction}
    for (name, value), allowed in zip(facts.items(), map(get_args, (Modality, Eye, Refraction)), strict=True):
        if value is not None and value not in allowed:
            raise UveaError(f"{name} must be one of {', '.join(allowed)}, or None, not {value!r}.")
    if spacing_mm is not None:
        facts["spacing_mm"] = checked_spacing(spacing_mm)
    profile = None if device_profile is None else load_profile(device_profile)
    analyzer = Analyzer(models, harmonize=harmonize)
    try:
        if isinstance(image, str | os.PathLike):
            read = read_image(image, frame=frame, min_side_px=DECODE_SIDE_PX, modality=modality)
        else:
            read = load_image(image)
    except ImageError as error:
        if isinstance(image, np.ndarray):
            raise
        return Result(status=error.status, file=error.file, frame=frame, reason=error.reason)
    read = profile.applied_to(read) if profile else read
    stated = {name: value for name, value in facts.items() if value is not None}
    return analyzer(replace(read, **stated), vessels=vessels)
