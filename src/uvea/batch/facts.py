"""What the user states about the images, in options and in a manifest."""

import math
import os
from collections.abc import Iterable
from typing import Any

from uvea.errors import UveaError
from uvea.images.signature import looks_like_image

_MODALITIES = ("fundus", "asoct", "ubm")


class Facts:
    """Gives a file's facts as fields of EyeImage. The manifest outranks the options, and both the header."""

    def __init__(
        self, modality: str | None, spacing_mm: tuple[float, float] | None, manifest: str | None
    ) -> None:
        if modality not in (None, *_MODALITIES):
            raise UveaError(f"Unknown modality {modality!r}. Choose from {', '.join(_MODALITIES)}.")
        if spacing_mm is not None and not (
            len(spacing_mm) == 2 and all(0 < mm < math.inf for mm in spacing_mm)
        ):
            raise UveaError("The spacing is the size of a pixel in millimetres, in x and y, each above 0.")
        self._common = _known({"modality": modality, "spacing_mm": spacing_mm})
        self._manifest = manifest
        self._listed = _read(manifest) if manifest else {}

    def __call__(self, file: str) -> dict[str, Any]:
        return self._common | (self._lookup(file) or {})

    def check_against(self, files: Iterable[str]) -> list[str]:
        """Warn of inputs that the manifest leaves out. If that is all of them, it is the wrong one."""
        if not self._manifest:
            return []
        listed = unlisted = 0
        for file in files:
            if self._lookup(file) is not None:
                listed += 1
            else:
                unlisted += looks_like_image(file)
        if not listed:
            raise UveaError(
                f"{self._manifest}: names none of the images to analyse. "
                "The paths in its `file` column must be absolute, or relative to its own folder."
            )
        return [f"{self._manifest} has no row for {unlisted:,} of the images."] if unlisted else []

    def _lookup(self, file: str) -> dict[str, Any] | None:
        if not self._listed:
            return None
        facts = self._listed.get(_identity(file))
        return self._listed.get(_identity(os.path.realpath(file))) if facts is None else facts


def _read(manifest: str) -> dict[str, dict[str, Any]]:
    from uvea.tables.manifest import read_manifest  # pandas would double the time to a first answer

    names = ["file", "patient", "eye", "modality", "spacing_x_mm", "spacing_y_mm"]
    table = read_manifest(manifest).reindex(columns=names).dropna(subset="file").astype(object)
    listed: dict[str, dict[str, Any]] = {}
    for file, patient, eye, modality, x_mm, y_mm in table.where(table.notna(), None).itertuples(index=False):
        if (x_mm is None) != (y_mm is None):
            raise UveaError(f"{manifest}: {file} has only one of spacing_x_mm and spacing_y_mm. Give both.")
        facts = _known(
            {"patient": patient, "eye": eye, "modality": modality, "spacing_mm": x_mm and (x_mm, y_mm)}
        )
        if listed.setdefault(_identity(file), facts) != facts:
            raise UveaError(f"{manifest}: two rows for {file} disagree. Keep one.")
    return listed


def _identity(file: str) -> str:
    """Folders are resolved but not the file, so that two links to one image can have a row each."""
    folder, name = os.path.split(file)
    return os.path.normcase(os.path.join(os.path.realpath(folder), name))  # noqa: PTH118


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
