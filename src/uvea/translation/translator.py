"""One picture in, and a checked translation or the reason for none."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from uvea.errors import UveaError
from uvea.images import EyeImage, ImageError
from uvea.images.encode import MARKS, png
from uvea.images.margins import Content, find_content
from uvea.images.read import ImageSource, load_image
from uvea.modality import why_no_retina
from uvea.models import Model, shared_models
from uvea.translation.check import compare, read_anatomy
from uvea.translation.generate import generate
from uvea.translation.views import kind_of

CHECKS = ("vessels_kept", "vessels_added", "disc_shift_dd", "disc_dice", "vcdr_change")
_IN_WORDS = {"colour": "a colour photograph", "red-free": "a grey photograph", "angiogram": "an angiogram"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Translation:
    """Fields are named like the columns of index.csv. Only an `ok` one has `pixels`."""

    status: Literal["ok", "withheld", "skipped", "failed"]
    reason: str = ""
    pixels: np.ndarray | None = field(default=None, repr=False)  # RGB, at the input's size
    made_by: str = field(default="translate", repr=False)
    vessels_kept: float | None = None
    vessels_added: float | None = None
    disc_shift_dd: float | None = None
    disc_dice: float | None = None
    vcdr_change: float | None = None

    @property
    def note(self) -> str:
        return "" if self.pixels is None else MARKS[self.made_by]

    def png(self) -> bytes:
        """A file whose metadata says that it is generated."""
        if self.pixels is None:
            raise UveaError(f"There is no picture: {self.reason}.")
        return png(self.pixels, self.made_by)

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("status", "reason", "note", *CHECKS)}


def translation_models(model: str | os.PathLike[str], others: Sequence[str | Path] = ()) -> dict[str, Model]:
    models = shared_models(("modality", "vessels", "disc"), others)
    return models | shared_models(["translation"], [Path(model)])


def translate_content(models: dict[str, Model], image: EyeImage, content: Content) -> Translation:
    """For a picture that is known to show a retina."""
    model = models["translation"]
    gives = model.settings["gives"]
    given = read_anatomy(models, content, with_disc=gives != "angiogram")
    if (kind := kind_of(content, given.vessels.bright)) not in model.settings["takes"]:
        taken = " or ".join(_IN_WORDS[each] for each in model.settings["takes"])
        return Translation(status="skipped", reason=f"{_IN_WORDS[kind]}, and this model takes {taken}")
    pixels = generate(model, image.pixels, content)
    with_disc = not given.vessels.bright and gives != "angiogram"
    check = compare(given, read_anatomy(models, content.of(pixels), with_disc, given.disc))
    figures: dict[str, Any] = check.figures
    if check.reason:
        return Translation(status="withheld", reason=check.reason, **figures)
    made_by = "translate angiogram" if gives == "angiogram" else "translate"
    return Translation(status="ok", pixels=pixels, made_by=made_by, **figures)


def translate(
    model: str | os.PathLike[str], image: ImageSource, *, models: Sequence[str | Path] = ()
) -> Translation:
    """Translate a path or an array with a model folder, or a bundled model: "portable" or "angiogram".

    An output whose vessels, disc or cup differ from the input's is withheld: look at `status` and `reason`.
    `models` replace the bundled `disc` or `vessels` in that check.
    """
    chosen = translation_models(model, models)
    try:
        read = load_image(image)
    except ImageError as error:
        return Translation(status=error.status, reason=error.reason)
    content = find_content(read.pixels)
    if reason := why_no_retina(chosen["modality"], read, content):
        return Translation(status="skipped", reason=reason)
    return translate_content(chosen, read, content)
