"""From a signal in decibels to the picture that a scanner exports."""

import cv2
import numpy as np

from uvea.simulation.framing import Frame
from uvea.simulation.styles import Style

_LEVELS = np.arange(256)
# Grey level, red, green, blue. Some swept-source scanners paint their noise floor blue.
_BLUE_FLOOR = np.array(
    [[0, 0, 0, 8], [22, 2, 2, 70], [42, 12, 12, 88], [58, 42, 42, 48], [255, 255, 255, 255]]
)


def to_grey(signal_db: np.ndarray, style: Style, rng: np.random.Generator) -> np.ndarray:
    black_db = style.noise_db + style.black_db
    gain = 255 / (style.white_db - black_db)
    window = cv2.convertScaleAbs(np.maximum(signal_db, black_db), alpha=gain, beta=-gain * black_db)
    curve = style.pedestal + (1 - style.pedestal) * (_LEVELS / 255) ** rng.lognormal(0.05, 0.13)
    return cv2.LUT(window, np.round(255 * curve).astype(np.uint8))


def sample_margins(frame: Frame, rng: np.random.Generator) -> np.ndarray:
    """The pixels of a screen capture that lie outside the scan."""
    width, height = frame.size_px
    left, right, top, bottom = (
        rng.uniform(0, (0.09, 0.09, 0.03, 0.1)) * (width, width, height, height)
    ).astype(int)
    outside = np.ones((height, width), bool)
    outside[top : height - bottom, left : width - right] = False
    return outside


def to_colour(grey: np.ndarray, style: Style, rng: np.random.Generator, *, artefacts: bool) -> np.ndarray:
    """RGB, mostly plain grey."""
    chance = rng.random() if artefacts and style.modality == "asoct" else 1
    if style.blue:
        channels = [np.interp(_LEVELS, _BLUE_FLOOR[:, 0], _BLUE_FLOOR[:, index]) for index in (1, 2, 3)]
        return cv2.applyColorMap(grey, np.stack(channels, axis=1).astype(np.uint8)[:, None])
    if chance < 0.04:
        rainbow = cv2.applyColorMap(_LEVELS.astype(np.uint8)[:, None], cv2.COLORMAP_JET)[..., ::-1]
        return cv2.applyColorMap(
            grey, (rainbow * np.minimum(_LEVELS / 50, 1)[:, None, None]).astype(np.uint8)
        )
    return cv2.cvtColor(255 - grey if chance < 0.08 else grey, cv2.COLOR_GRAY2RGB)


def annotate(pixels: np.ndarray, frame: Frame, rng: np.random.Generator) -> None:
    """Burn in some of a ruler, a calliper and a caption. None of them says anything about the eye."""
    width, height = frame.size_px
    colour = ((230, 230, 230), (240, 230, 60), (70, 230, 90), (80, 210, 240))[
        rng.choice(4, p=(0.55, 0.15, 0.15, 0.15))
    ]
    if rng.random() < 0.6:
        x = int(rng.choice((0.005, 0.98)) * width)
        for tick, y in enumerate(np.arange(0, height, 0.5 / frame.spacing_mm[1]).astype(int).tolist()):
            cv2.line(pixels, (x, y), (x + max(width // (160 if tick % 2 else 80), 1), y), colour)
    if rng.random() < 0.3:
        ends = (rng.uniform(0.2, 0.8, (2, 2)) * frame.size_px).astype(int).tolist()
        cv2.line(pixels, ends[0], ends[1], colour, lineType=cv2.LINE_AA)
        for end in ends:
            cv2.drawMarker(pixels, end, colour, markerSize=max(width // 80, 3))
    if rng.random() < 0.7:
        caption = f"SIMULATED {rng.integers(10**5):05d}  G {rng.integers(40, 100)} dB"
        corner = (int(rng.uniform(0.02, 0.6) * width), int(rng.choice((0.06, 0.97)) * height))
        cv2.putText(pixels, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, max(width / 2000, 0.2), colour)


def compress(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pass through JPEG."""
    _, encoded = cv2.imencode(
        ".jpg", pixels[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95)))
    )
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1].copy()
