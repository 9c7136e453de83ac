"""Find the disc in the whole picture, then outline it and its cup in a close view."""

from dataclasses import astuple, dataclass, field

import cv2
import numpy as np

from uvea.fundus.geometry import extent, middle, trace, vertical_ratio
from uvea.images.margins import Content
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.logits import sigmoid, softmax, with_mirror

_CANDIDATES = 3
_CENTRED_DD = 0.07
_SOFT_LOGIT = 1.0


@dataclass(frozen=True, eq=False)
class Disc:
    """A disc and its cup, in the pixels of `Content.pixels`."""

    outline: np.ndarray = field(repr=False)
    cup_outline: np.ndarray = field(repr=False)
    p_readable: float  # that this is a disc, and that its detail shows
    edge_blur_dd: float  # how wide the network leaves the disc's edge, in disc diameters
    vcdr_spread: float  # the same for VCDR; the card scales it to a standard deviation

    @property
    def window(self) -> Window:
        """The smallest square round the disc."""
        return window_round(self.outline)


def window_round(outline: np.ndarray) -> Window:
    x, y = middle(outline)
    return Window(x, y, max(float(extent(outline).max()), 1))


def find_disc(model: Model, content: Content, *, glance: bool = False) -> tuple[Disc | None, float]:
    """The likeliest disc, if any, and the probability that the picture shows a right eye.

    A `glance` leaves out the mirror image: twice as fast, and enough to compare two pictures of one eye.
    """
    candidates, p_right = locate_disc(model, content)
    tried = []
    for window in candidates:
        if disc := outline_disc(model, content.pixels, window, glance=glance):
            tried.append((disc, window))
            if disc.p_readable > 0.9:
                break
    if not tried:
        return None, p_right
    best, window = max(tried, key=lambda pair: pair[0].p_readable)
    # Once the view is centred on its own outline, how the photograph was framed no longer matters.
    for _ in range(2):
        if np.abs(np.subtract(astuple(best.window), astuple(window))).max() < _CENTRED_DD * window.side_px:
            break
        window = best.window
        if (disc := outline_disc(model, content.pixels, window, glance=glance)) is None:
            return None, p_right
        best = disc
    return best, p_right


def locate_disc(model: Model, content: Content) -> tuple[list[Window], float]:
    """Rough places, the likeliest first, and the probability of a right eye."""
    size_px = model.settings["locate_px"]
    maps, side = model.run("locate", with_mirror(content.view(size_px)))
    mirrored = maps[1, :, :, ::-1] * np.array([1, -1, 1, 1])[:, None, None]
    heat_logits, dx, dy, log_size = (maps[0] + mirrored) / 2
    cells = len(heat_logits)
    heat = softmax(heat_logits.ravel()).reshape(cells, cells)
    rows, columns = np.indices(heat.shape)
    whole = Window.around(content.pixels)
    candidates: list[Window] = []
    while len(candidates) < _CANDIDATES and (not candidates or heat.sum() > 0.03):
        row, column = np.unravel_index(np.argmax(heat), heat.shape)
        distance = np.hypot(rows - row, columns - column)
        weights = heat * (distance < 1.5)
        size = float(np.exp(np.average(log_size, weights=weights)))  # in cells, as are the rest
        centre = [np.average(at + shift * size, weights=weights) for at, shift in ((columns, dx), (rows, dy))]
        x, y = whole.to_picture(np.array(centre), cells)
        candidates.append(Window(x, y, size * whole.side_px / cells))
        heat = heat * (distance > max(0.7 * size, 1.5))
    return candidates, float(sigmoid((side[0, 0] - side[1, 0]) / 2))


def outline_disc(model: Model, pixels: np.ndarray, around: Window, *, glance: bool) -> Disc | None:
    window = around.scaled(model.settings["view_dd"])
    view = window.cut(pixels, model.settings["size_px"])
    maps, verdicts = model.run("outline", view[None] if glance else with_mirror(view))
    logits = maps[0] if glance else (maps[0] + maps[1, :, :, ::-1]) / 2
    disc_logits, cup_logits = (cv2.resize(plane, None, fx=2, fy=2) for plane in logits)
    cup_logits = np.minimum(cup_logits, disc_logits)
    # A disc with next to no cup still gets one, where it is likeliest.
    cup_level = min(0.0, float(cup_logits.max()) - 1.5 * _SOFT_LOGIT)
    levels = (0, -_SOFT_LOGIT, _SOFT_LOGIT)
    traced = [trace(disc_logits, level) for level in levels]
    traced += [trace(cup_logits, cup_level + level) for level in levels]
    outlines = [outline for outline in traced if outline is not None]
    if len(outlines) < len(traced):
        return None
    disc, wide_disc, narrow_disc, cup, wide_cup, narrow_cup = outlines
    size = extent(disc).mean()
    if not 0.4 < size / len(disc_logits) * model.settings["view_dd"] < 1.7:
        return None
    cup_spread = vertical_ratio(disc, wide_cup) - vertical_ratio(disc, narrow_cup)
    disc_spread = vertical_ratio(narrow_disc, cup) - vertical_ratio(wide_disc, cup)
    return Disc(
        outline=window.to_picture(disc, len(disc_logits)),
        cup_outline=window.to_picture(cup, len(disc_logits)),
        p_readable=float(sigmoid(verdicts[:, 0].mean())),
        edge_blur_dd=float((extent(wide_disc) - extent(narrow_disc)).mean() / size / 2),
        vcdr_spread=float(np.hypot(cup_spread, disc_spread) / 2),
    )
