"""What the user states about the images, in options and in a manifest."""

import os
from collections.abc import Iterable
from typing import Any

from uvea.errors import UveaError
from uvea.images.signature import looks_like_image
from uvea.images.spacing import checked_spacing

_MODALITIES = ("fundus", "asoct", "ubm")
_FIELDS = ("patient", "eye", "modality", "refraction", "clock_hour")


class Facts:
    """Gives a file's facts as fields of EyeImage, and a `profile`.

    The manifest outranks the options, they the device profile, and that the header.
    """

    def __init__(
        self,
        modality: str | None,
        spacing_mm: tuple[float, float] | None,
        refraction: str | None,
        device_profile: str | None,
        manifest: str | None,
    ) -> None:
        if modality not in (None, *_MODALITIES):
            raise UveaError(f"Unknown modality {modality!r}. Choose from {', '.join(_MODALITIES)}.")
        if refraction not in (None, "corrected", "raw"):
            raise UveaError(f"Refraction cannot be {refraction!r}. Choose corrected or raw.")
        spacing_mm = None if spacing_mm is None else checked_spacing(spacing_mm)
        self._common = _known({"modality": modality, "spacing_mm": spacing_mm, "refraction": refraction})
        if device_profile is not None:
            from uvea.angle.profiles import load_profile

            self._common["profile"] = vars(load_profile(device_profile))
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

    names = ["file", "spacing_x_mm", "spacing_y_mm", *_FIELDS]
    table = read_manifest(manifest).reindex(columns=names).dropna(subset="file").astype(object)
    listed: dict[str, dict[str, Any]] = {}
    for file, x_mm, y_mm, *values in table.where(table.notna(), None).itertuples(index=False):
        if (x_mm is None) != (y_mm is None):
            raise UveaError(f"{manifest}: {file} has only one of spacing_x_mm and spacing_y_mm. Give both.")
        facts = _known(dict(zip(_FIELDS, values, strict=True), spacing_mm=x_mm and (x_mm, y_mm)))
        if not 0 <= facts.get("clock_hour", 0) <= 12:
            raise UveaError(f"{manifest}: {file} has a clock_hour of {facts['clock_hour']:g}. Give 0 to 12.")
        if listed.setdefault(_identity(file), facts) != facts:
            raise UveaError(f"{manifest}: two rows for {file} disagree. Keep one.")
    return listed


def _identity(file: str) -> str:
    """Folders are resolved but not the file, so that two links to one image can have a row each."""
    folder, name = os.path.split(file)
    return os.path.normcase(os.path.join(os.path.realpath(folder), name))  # noqa: PTH118


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
