"""From tissue to a signal in decibels: attenuation, haze, artefacts, blur, noise and speckle."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

from uvea.angle.result import Label
from uvea.models.logits import sigmoid
from uvea.simulation.anatomy import X_MM, Eye, bell
from uvea.simulation.framing import Frame
from uvea.simulation.styles import Style
from uvea.simulation.tissue import Tissue, power

Warp = Callable[[np.ndarray], np.ndarray]


def form_signal_db(
    tissue: Tissue,
    eye: Eye,
    frame: Frame,
    style: Style,
    rng: np.random.Generator,
    *,
    beam_maps: tuple[np.ndarray, np.ndarray] | None,
    artefacts: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The signal, and which pixels an eyelid hides. Beams run down the columns unless mapped."""
    light = style.modality == "asoct"
    echo, loss_per_mm = tissue.echo, tissue.loss_per_mm
    x_mm, z_mm = frame.from_eye(X_MM, eye.across(lambda half: half.wall.outer))
    surface_mm = np.interp(frame.columns_mm, np.maximum.accumulate(x_mm), z_mm).astype(np.float32)
    hidden = np.zeros(echo.shape, bool)
    if artefacts and light and rng.random() < 0.25:
        hidden = _add_eyelid(echo, loss_per_mm, surface_mm, frame, rng)

    onto_beams, off_beams = (_warp(each) for each in beam_maps or (None, None))
    lost = onto_beams(loss_per_mm * frame.spacing_mm[1])
    for above, row in pairwise(lost):  # several times faster than cumsum down the columns
        row += above
    lost = off_beams(lost)
    if light:  # the lens is labelled only where it shows through the pupil
        tissue.mask[(tissue.mask == int(Label.LENS)) & (lost > 2)] = Label.BACKGROUND
    signal: np.ndarray = np.exp(-np.minimum(lost, 30)) * echo
    if light and rng.random() < 0.75:
        _diffuse(signal, lost, frame, rng)
    signal += off_beams(_haze(onto_beams(signal * tissue.turbidity), frame, style, rng))

    # Operators focus on the iris.
    focus_mm = float(np.mean([frame.from_eye(*half.spur_mm * (0, 1))[1] for half in (eye.left, eye.right)]))
    focus_mm = float(np.clip(focus_mm, 0.3 * frame.rows_mm[-1, 0], 0.6 * frame.rows_mm[-1, 0]))
    defocus = (frame.rows_mm - focus_mm - rng.normal(0, 0.4)) / 3
    signal *= power(-style.focus_loss_db * np.minimum(defocus**2, 3))
    if artefacts:
        signal *= _shadows(frame, rng)
        if light:
            _add_flare(signal, surface_mm, frame, style, rng)
        elif rng.random() < 0.3:
            _add_reverberation(signal, frame, rng)

    blur_px = (0.3 if light else 0.45) * np.divide(style.grain_mm, frame.spacing_mm)
    signal = cv2.GaussianBlur(cv2.sqrt(signal), (0, 0), max(blur_px[0], 0.3), sigmaY=max(blur_px[1], 0.3))
    noise = power(style.noise_db + rng.uniform(0.1, 0.6) * rng.standard_normal(frame.size_px[0]))
    np.square(signal, out=signal)
    signal += noise
    level = np.log(signal, out=signal)
    if blur_px[0] < 0.5:  # a pixel coarser than the beam averages what it covers, after compression
        level = cv2.GaussianBlur(level, (3, 3), 0.5)
    level += _log_speckle(frame, style, rng)
    level *= 10 / np.log(10).item()
    return level, hidden


def _warp(columns: np.ndarray | None) -> Warp:
    if columns is None:
        return lambda image: image
    rows = np.repeat(np.arange(len(columns), dtype=np.float32)[:, None], columns.shape[1], axis=1)
    return lambda image: cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _diffuse(signal: np.ndarray, lost: np.ndarray, frame: Frame, rng: np.random.Generator) -> None:
    """Light that has been through dense tissue has strayed, which softens every edge behind it."""
    size = np.maximum(np.round(np.multiply(frame.size_px, frame.spacing_mm) / 0.035), 4).astype(int).tolist()
    soft = cv2.GaussianBlur(
        cv2.resize(signal, size, interpolation=cv2.INTER_AREA), (0, 0), rng.uniform(0.7, 2)
    )
    share = np.clip((lost - rng.uniform(0.6, 1.3)) * 0.7, 0, rng.uniform(0.5, 1))
    signal += share * (cv2.resize(soft, frame.size_px) - signal)


def _haze(signal: np.ndarray, frame: Frame, style: Style, rng: np.random.Generator) -> np.ndarray:
    """Echoes scattered more than once arrive late, and so trail behind their source."""
    length_mm = rng.uniform(0.22, 0.36) if style.modality == "asoct" else 0.04
    width, height = frame.size_px
    cell_mm = max(length_mm / 8, frame.spacing_mm[1])
    size = (min(width, 256), round(height * frame.spacing_mm[1] / cell_mm))
    source = cv2.resize(signal, size, interpolation=cv2.INTER_AREA)
    source = cv2.GaussianBlur(source, (0, 0), max(0.06 * size[0] / frame.columns_mm[-1], 0.3), sigmaY=0.3)
    taps = int(9 * length_mm / cell_mm) + 1
    trail = power(style.haze_db) * cell_mm / length_mm * np.exp(-np.arange(taps, 0, -1) * cell_mm / length_mm)
    haze = cv2.sepFilter2D(
        source, -1, np.ones(1), np.append(trail, 0), anchor=(0, taps), borderType=cv2.BORDER_CONSTANT
    )
    return cv2.resize(haze, (width, height))


def _log_speckle(frame: Frame, style: Style, rng: np.random.Generator) -> np.ndarray:
    """The power of a complex Gaussian field seen through the point-spread function."""
    grain_px = np.divide(style.grain_mm, frame.spacing_mm)
    cell_px = np.maximum(grain_px / 2.5, 1)
    tile_px = min(frame.size_px[0], 512), min(frame.size_px[1], 384)  # repeated to fill a larger frame
    width, height = np.ceil(tile_px / cell_px).astype(int)
    field: np.ndarray = rng.standard_normal((height, width, 2), np.float32)
    sigma = np.maximum(0.4 * grain_px / cell_px, 0.1)
    field = cv2.GaussianBlur(field, (0, 0), sigma[0], sigmaY=sigma[1])
    field = cv2.resize(field, tile_px, interpolation=cv2.INTER_CUBIC)
    intensity = cv2.transform(field * field, np.ones((1, 2)))
    if grain_px.min() > 2:  # the scanner filters the envelope, and interpolates between its lines
        intensity = cv2.GaussianBlur(intensity, (0, 0), 0.2 * grain_px[0], sigmaY=0.2 * grain_px[1])
    looks = style.frames * float(np.prod(np.maximum(1 / grain_px, 1)))
    # Averaging fills the dark holes first.
    speckle = np.log(intensity * (1 / float(intensity.mean())) + 0.02 * min(looks, 5))
    speckle = (speckle - float(speckle.mean()) - 0.5 / looks) / looks**0.5
    right, bottom = np.subtract(frame.size_px, tile_px).tolist()
    return cv2.copyMakeBorder(speckle, 0, bottom, 0, right, cv2.BORDER_WRAP)


def _add_eyelid(
    echo: np.ndarray, loss_per_mm: np.ndarray, surface_mm: np.ndarray, frame: Frame, rng: np.random.Generator
) -> np.ndarray:
    """Lay a lid on one side of the eye. Returns the pixels in and under it."""
    side = rng.choice((-1, 1))
    margin_mm = frame.from_eye(np.array(side * rng.uniform(5.2, 8)), np.array(3.0))[0]
    over_mm = (side * (frame.columns_mm - margin_mm)).astype(np.float32)
    rise = np.sqrt(1 - (1 - np.clip(over_mm / 1.2, 0, 1)) ** 2)
    top_mm = surface_mm - rise * rng.uniform(1, 2.2) - rng.uniform(0.3, 0.9) * np.maximum(over_mm, 0)
    covered = (frame.rows_mm >= top_mm) & (over_mm > 0)
    echo[covered] = rng.uniform(0.3, 1)
    loss_per_mm[covered] = rng.uniform(3.5, 6)
    echo[:, (top_mm < 0) & (over_mm > 0)] = 0  # its surface is above the frame, which shows only the shadow
    return covered


def _shadows(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """The gain of each column, under lashes or bubbles, and falling towards the edges of the scan."""
    columns_mm = frame.columns_mm
    across = 2 * columns_mm / columns_mm[-1] - 1
    gain_db = rng.normal(0, 1) * across - rng.uniform(0, 4) * across**4
    for _ in range(rng.poisson(0.25)):
        gain_db -= rng.uniform(3, 12) * bell(
            (columns_mm - rng.uniform(0, columns_mm[-1])) / rng.uniform(0.04, 0.15)
        )
    return power(gain_db)


def _add_flare(
    signal: np.ndarray, surface_mm: np.ndarray, frame: Frame, style: Style, rng: np.random.Generator
) -> None:
    """The apex mirrors enough light to saturate the detector, which lights up its whole column."""
    apex = int(np.argmin(surface_mm))
    if not style.flare_mm or rng.random() < 0.15 or apex in (0, len(surface_mm) - 1):
        return
    width_mm = max(style.flare_mm, frame.spacing_mm[0])
    near = np.flatnonzero(np.abs(frame.columns_mm - frame.columns_mm[apex]) < 3 * width_mm)
    off_axis = (frame.columns_mm[near] - frame.columns_mm[apex]) / width_mm
    below_mm = frame.rows_mm - surface_mm[apex]
    beads = np.sin(below_mm * rng.uniform(5, 14) + rng.uniform(0, 6)) * np.sin(below_mm * rng.uniform(1, 3))
    if style.frames < 5:
        along_db = rng.uniform(-8, 6) - rng.uniform(0, 3) * np.abs(below_mm) + rng.uniform(0, 7) * beads
        across = bell(1.3 * off_axis**2)
    else:
        along_db = rng.uniform(-24, -10) - rng.uniform(2, 6) * np.abs(below_mm) + rng.uniform(4, 12) * beads
        across = bell(1.3 * off_axis) + 6 * bell(off_axis * 6) * sigmoid(below_mm)
    signal[:, near] += power(along_db) * across


def _add_reverberation(signal: np.ndarray, frame: Frame, rng: np.random.Generator) -> None:
    """Sound that bounces between the probe and its membrane draws faint arcs at even depths."""
    across_mm = frame.columns_mm - rng.uniform(0.3, 0.7) * frame.columns_mm[-1]
    depth_mm, period_mm = rng.uniform(0.1, 1.5), rng.uniform(0.4, 2.5)
    arc_mm = across_mm**2 * rng.uniform(-0.03, 0.05)
    strength = power(rng.uniform(-26, -10)) * bell(across_mm / rng.uniform(0.7, 3))
    for bounce in range(3):
        rows = ((depth_mm + bounce * period_mm + arc_mm) / frame.spacing_mm[1]).astype(int)
        columns = np.flatnonzero((rows >= 0) & (rows < len(signal)))
        signal[rows[columns], columns] += strength[columns] * 0.3**bounce
