"""Named looks of AS-OCT and UBM devices. Levels are in decibels from the echo of the sclera."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from uvea.angle.result import ScanModality
from uvea.errors import UveaError

_SPREADS_DB = {"black_db": 0.8, "pigment_db": 3, "lens_db": 3, "haze_db": 2.5, "muscle_db": 2, "iris_db": 2}


@dataclass(frozen=True, kw_only=True)
class Style:
    modality: ScanModality
    field_mm: tuple[float, float]  # (width, depth) of a whole-chamber scan
    grain_mm: tuple[float, float]  # (lateral, axial) size of the speckle
    frames: float = 1  # how many are averaged
    noise_db: float
    black_db: float  # relative to the noise
    white_db: float
    pedestal: float = 0  # the grey level of no signal, 0 to 1

    cornea_db: float
    iris_db: float
    iris_front_db: float
    pigment_db: float
    muscle_db: float
    lens_db: float
    surface_db: float  # of cornea and lens capsule, square to the beam
    obliquity_db: float  # lost by tissue at 45 degrees to the beam
    sclera_loss_per_mm: float  # there and back
    iris_loss_per_mm: float

    haze_db: float = -60  # multiple scattering, which trails behind dense tissue
    focus_loss_db: float = 0  # 3 mm from the focus
    flare_mm: float = 0  # half the width of the streak through the corneal apex
    fan: bool = False  # whether a corrected scan shows the edge of its refracted beams
    blue: bool = False

    def jittered(self, rng: np.random.Generator) -> "Style":
        """Another device of the same kind, on another day."""
        changes: dict[str, Any] = {}
        for name in (each.name for each in fields(self)):
            if name.endswith("_db") and not name.startswith("focus"):
                changes[name] = getattr(self, name) + rng.normal(0, _SPREADS_DB.get(name, 1.5))
            elif name.endswith("_per_mm") or name in ("flare_mm", "pedestal", "focus_loss_db"):
                changes[name] = getattr(self, name) * rng.lognormal(0, 0.25)
        changes["grain_mm"] = tuple(self.grain_mm * rng.lognormal(0, 0.15, 2))
        return replace(self, **changes)


_AVERAGED = Style(
    modality="asoct",
    field_mm=(15.5, 13),
    grain_mm=(0.025, 0.014),
    frames=24,
    noise_db=-38,
    black_db=1,
    white_db=7,
    cornea_db=-12,
    iris_db=-3,
    iris_front_db=3,
    pigment_db=3,
    muscle_db=-5,
    lens_db=-22,
    surface_db=4,
    obliquity_db=3,
    sclera_loss_per_mm=1.8,
    iris_loss_per_mm=2.2,
    haze_db=-5,
    focus_loss_db=1,
    flare_mm=0.12,
)
_SINGLE = replace(
    _AVERAGED,
    field_mm=(16, 7.5),
    grain_mm=(0.045, 0.014),
    frames=1,
    noise_db=-21,
    black_db=-4,
    white_db=3,
    cornea_db=-10,
    iris_db=-2,
    lens_db=-27,
    surface_db=0,
    haze_db=-18,
    flare_mm=0.11,
)
_SOFT = Style(
    modality="ubm",
    field_mm=(15.5, 9.5),
    grain_mm=(0.075, 0.034),
    noise_db=-39,
    black_db=2,
    white_db=9,
    cornea_db=-27,
    iris_db=-6,
    iris_front_db=1,
    pigment_db=11,
    muscle_db=-9,
    lens_db=-46,
    surface_db=12,
    obliquity_db=7,
    sclera_loss_per_mm=0.8,
    iris_loss_per_mm=0.5,
    haze_db=-20,
    focus_loss_db=8,
)

STYLES: dict[str, Style] = {
    "oct_blue": replace(_SINGLE, blue=True),
    "oct_speckled": replace(
        _SINGLE,
        field_mm=(13, 11),
        grain_mm=(0.022, 0.014),
        frames=2,
        noise_db=-27,
        black_db=0,
        haze_db=-11,
        flare_mm=0,
        fan=True,
    ),
    "oct_averaged": _AVERAGED,
    "oct_grey": replace(_AVERAGED, frames=60, pedestal=0.22, black_db=-1, lens_db=-16, white_db=11, fan=True),
    "oct_dark": replace(
        _AVERAGED, frames=8, noise_db=-28, black_db=4, white_db=4, lens_db=-18, haze_db=-6, flare_mm=0
    ),
    "oct_spectral": replace(
        _SINGLE,
        field_mm=(15, 6),
        grain_mm=(0.016, 0.007),
        frames=4,
        noise_db=-27,
        black_db=-2,
        cornea_db=-8,
        sclera_loss_per_mm=3.2,
        iris_loss_per_mm=5,
        haze_db=-9,
        focus_loss_db=5,
        flare_mm=0.04,
    ),
    "oct_coarse": replace(
        _SINGLE,
        field_mm=(16, 8.5),
        grain_mm=(0.06, 0.02),
        frames=3,
        noise_db=-25,
        black_db=-1,
        white_db=6,
        cornea_db=-13,
        iris_db=-4,
        lens_db=-21,
        sclera_loss_per_mm=2.3,
        haze_db=-12,
        flare_mm=0.07,
    ),
    "ubm_soft": _SOFT,
    "ubm_contrast": replace(
        _SOFT,
        grain_mm=(0.07, 0.028),
        noise_db=-33,
        black_db=8,
        white_db=4,
        iris_db=-4,
        cornea_db=-22,
        pedestal=0.04,
    ),
    "ubm_grainy": replace(
        _SOFT, field_mm=(16, 13), grain_mm=(0.1, 0.04), noise_db=-27, black_db=-2, white_db=9, cornea_db=-19
    ),
    "ubm_fine": replace(
        _SOFT,
        field_mm=(14.5, 10.5),
        grain_mm=(0.055, 0.025),
        frames=2,
        noise_db=-31,
        black_db=1,
        white_db=6,
        iris_db=-8,
        muscle_db=-7,
        pigment_db=7,
        sclera_loss_per_mm=1.1,
    ),
}
TEST_STYLES = ("oct_coarse", "ubm_fine")  # training never draws these


def style_names(modality: ScanModality) -> list[str]:
    """The styles that a modality can be drawn in."""
    names = [name for name, style in STYLES.items() if style.modality == modality]
    if not names:
        raise UveaError(f"Cannot simulate '{modality}' scans. Choose asoct or ubm.")
    return names


def find_style(modality: ScanModality, name: str) -> Style:
    if name not in style_names(modality):
        raise UveaError(
            f"No {modality} style is named '{name}'. Choose from {', '.join(style_names(modality))}."
        )
    return STYLES[name]
