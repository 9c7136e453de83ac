"""Simulated AS-OCT and UBM scans, with exact truth."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import numpy as np

from uvea.angle.result import AnteriorResult, Refraction, ScanModality, Side
from uvea.errors import UveaError
from uvea.simulation import display
from uvea.simulation.anatomy import Eye, Traits, sample_eye
from uvea.simulation.beams import Beams, trace_beams
from uvea.simulation.formation import form_signal_db
from uvea.simulation.framing import Frame, View, sample_frame, sample_view
from uvea.simulation.styles import find_style, style_names
from uvea.simulation.tissue import Tissue
from uvea.simulation.truth import true_biometry

MIN_SIZE_PX, MAX_SIZE_PX = 64, 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulatedScan:
    pixels: np.ndarray = field(repr=False)  # uint8, (row, column, RGB)
    mask: np.ndarray = field(repr=False)  # uint8, values of uvea.angle.Label
    visible: np.ndarray = field(repr=False)  # False on margins and under eyelids, where the mask is 0
    spurs_px: dict[Side, tuple[float, float]]  # (x, y) of each spur that is in frame and not hidden
    spacing_mm: tuple[float, float]  # (x, y); in a raw scan, y is optical path
    modality: ScanModality
    refraction: Refraction | None  # None for ultrasound
    view: View
    style: str
    eye: Eye = field(repr=False)

    @cached_property
    def truth(self) -> AnteriorResult:
        """The eye's own biometry, from its curves. Worked out on first use."""
        return true_biometry(self.eye, self.spurs_px, ubm=self.modality == "ubm")


def simulate_scan(
    modality: ScanModality,
    rng: np.random.Generator,
    *,
    size_px: int | tuple[int, int] | None = None,
    view: View | None = None,
    style: str | None = None,
    refraction: Refraction | None = None,
    traits: Traits | None = None,
    artefacts: bool = True,
) -> SimulatedScan:
    """Draw an eye and scan it. Whatever is left as None is drawn at random.

    Args:
        modality: "asoct" or "ubm".
        rng: The only source of randomness. The eye is drawn first, so one seed gives one eye in every style.
        size_px: A width, or (width, height). By default 1024 wide, or 256 for a patch.
        view: The whole "chamber", the "left" or "right" angle, or a small "patch" round either spur.
        style: One of `uvea.simulation.styles.style_names(modality)`.
        refraction: Whether an AS-OCT scan is "raw" or "corrected".
        traits: Asks for an open or closed angle, and for mechanisms.
        artefacts: False leaves out eyelids, shadows, flare, margins, captions, false colour and JPEG.
    """
    check_options(modality, size_px=size_px, view=view, refraction=refraction)
    ubm = modality == "ubm"
    eye = sample_eye(rng, traits or Traits.random(rng))
    style = style or str(rng.choice(style_names(modality)))
    look = find_style(modality, style).jittered(rng)
    view = view or sample_view(rng, ubm)
    frame = sample_frame(rng, eye, look, view, size_px)
    if not ubm:
        refraction = refraction or ("raw" if rng.random() < 0.4 else "corrected")

    x_mm, z_mm = frame.columns_mm, frame.rows_mm
    raw_beams, beam_maps = None, None
    outside = np.zeros(frame.size_px[::-1], bool)
    if refraction == "raw":
        raw_beams = trace_beams(eye, frame)
        x_mm, z_mm = raw_beams.position_mm(z_mm)
    elif refraction == "corrected":
        columns, beams, reached = trace_beams(eye, frame).corrected_maps()
        beam_maps = columns, beams
        if look.fan and view == "chamber":
            outside = ~reached
    tissue = Tissue(eye, frame, look, rng, *frame.to_eye(x_mm, z_mm))
    signal_db, hidden = form_signal_db(
        tissue, eye, frame, look, rng, beam_maps=beam_maps, artefacts=artefacts
    )

    captured = artefacts and view != "patch" and rng.random() < (0.5 if ubm else 0.2)
    if captured and rng.random() < 0.6:
        outside |= display.sample_margins(frame, rng)
    grey = display.to_grey(signal_db, look, rng)
    grey[outside] = grey.min() if ubm else 0
    pixels = display.to_colour(grey, look, rng, artefacts=artefacts)
    if captured:
        display.annotate(pixels, frame, rng)
    if artefacts and rng.random() < 0.4:
        pixels = display.compress(pixels, rng)

    hidden |= outside
    tissue.mask[hidden] = 0
    return SimulatedScan(
        pixels=pixels,
        mask=tissue.mask,
        visible=~hidden,
        spurs_px=_visible_spurs(eye, frame, raw_beams, hidden),
        spacing_mm=frame.spacing_mm,
        modality=modality,
        refraction=refraction,
        view=view,
        style=style,
        eye=eye,
    )


def check_options(
    modality: ScanModality,
    *,
    size_px: int | tuple[int, int] | None,
    view: View | None,
    refraction: Refraction | None,
) -> None:
    """Raise UveaError for options that `simulate_scan` cannot honour."""
    if size_px is not None and not MIN_SIZE_PX <= np.min(size_px) <= np.max(size_px) <= MAX_SIZE_PX:
        raise UveaError(f"Cannot simulate a size of {size_px}. Choose {MIN_SIZE_PX} to {MAX_SIZE_PX} pixels.")
    if view not in (None, *get_args(View)):
        raise UveaError(f"No view is named '{view}'. Choose from {', '.join(get_args(View))}.")
    if refraction not in (None, *get_args(Refraction)):
        raise UveaError(f"Refraction cannot be '{refraction}'. Choose corrected or raw.")
    if refraction and modality == "ubm":
        raise UveaError("Refraction applies to AS-OCT alone. Leave it out for UBM.")


def _visible_spurs(
    eye: Eye, frame: Frame, raw_beams: Beams | None, hidden: np.ndarray
) -> dict[Side, tuple[float, float]]:
    spurs: dict[Side, tuple[float, float]] = {}
    true_mm: dict[Side, np.ndarray] = {"left": eye.left.spur_mm * (-1, 1), "right": eye.right.spur_mm}
    for side, spur_mm in true_mm.items():
        x_mm, z_mm = map(float, frame.from_eye(*spur_mm))
        if raw_beams is not None:
            x_mm, z_mm = raw_beams.raw_position_mm(x_mm, z_mm)
        x, y = x_mm / frame.spacing_mm[0], z_mm / frame.spacing_mm[1]
        if (
            0 <= x <= frame.size_px[0] - 1
            and 0 <= y <= frame.size_px[1] - 1
            and not hidden[round(y), round(x)]
        ):
            spurs[side] = (x, y)
    return spurs
