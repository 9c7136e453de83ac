"""Device profiles: the scale of scanners whose exported pictures do not state it."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from uvea.angle.result import Refraction, ScanModality
from uvea.errors import UveaError
from uvea.images.image import EyeImage


@dataclass(frozen=True, kw_only=True)
class DeviceProfile:
    name: str
    modality: ScanModality
    size_px: tuple[int, int]  # (width, height) of an export
    field_mm: tuple[float, float]  # (width, depth) that it spans
    refraction: Refraction | None = None

    def spacing_mm(self, size_px: tuple[int, int]) -> tuple[float, float]:
        """(x, y) for a picture of this (width, height). Another size may be a crop, and is refused."""
        if tuple(size_px) != self.size_px:
            raise UveaError(
                f"The profile {self.name} is for {self.size_px[0]} by {self.size_px[1]} pixels, not "
                f"{size_px[0]} by {size_px[1]}. Use the scanner's own export, or pass --spacing-mm X,Y."
            )
        return self.field_mm[0] / self.size_px[0], self.field_mm[1] / self.size_px[1]

    def applied_to(self, image: EyeImage) -> EyeImage:
        """An image of another size keeps what its header says, and gets a note."""
        try:
            spacing_mm = self.spacing_mm(image.size_px)
        except UveaError as error:
            return replace(image, note=f"{image.note} {error}".strip())
        refraction = self.refraction or image.refraction
        return replace(image, modality=self.modality, spacing_mm=spacing_mm, refraction=refraction)


PROFILES = {
    profile.name: profile
    for profile in (
        DeviceProfile(name="sw2100-50mhz", modality="ubm", size_px=(1024, 655), field_mm=(9.75, 6.0)),
        DeviceProfile(name="sw2100-35mhz", modality="ubm", size_px=(1024, 655), field_mm=(15.5, 9.5)),
        DeviceProfile(name="rtvue-xr-angle", modality="asoct", size_px=(1020, 768), field_mm=(3.0, 2.36)),
    )
}


def load_profile(name: str | Path) -> DeviceProfile:
    """A bundled profile by its name, or the user's own from a TOML file."""
    if str(name) in PROFILES:
        return PROFILES[str(name)]
    path = Path(name)
    if not path.is_file():
        raise UveaError(
            f"No device profile is named '{name}'. Choose from {', '.join(PROFILES)}, or give a TOML file."
        )
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise UveaError(f"{path}: cannot read this device profile ({error}). Save it as TOML.") from error

    rules = {
        "modality": (entries.get("modality") in get_args(ScanModality), '"asoct" or "ubm"'),
        "size_px": (_is_pair(entries.get("size_px"), (int,)), "[width, height], in whole pixels"),
        "field_mm": (_is_pair(entries.get("field_mm"), (int, float)), "[width, depth], in millimetres"),
        "refraction": (entries.get("refraction") in (None, *get_args(Refraction)), '"corrected" or "raw"'),
    }
    if unknown := entries.keys() - rules.keys():
        raise UveaError(f"{path}: a device profile has no '{min(unknown)}'. Its keys are {', '.join(rules)}.")
    for key, (valid, expected) in rules.items():
        if not valid:
            raise UveaError(f"{path}: set {key} to {expected}.")
    return DeviceProfile(
        name=path.stem,
        modality=entries["modality"],
        size_px=tuple(entries["size_px"]),
        field_mm=tuple(entries["field_mm"]),
        refraction=entries.get("refraction"),
    )


def _is_pair(value: object, types: tuple[type, ...]) -> bool:
    return (
        isinstance(value, list) and len(value) == 2 and all(type(v) in types and 0 < v < 1e5 for v in value)
    )
