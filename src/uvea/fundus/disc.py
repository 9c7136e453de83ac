"""Find the disc in the whole picture, then outline it and its cup in a close view."""

from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from uvea.fundus.geometry import extent, middle, trace, vertical_ratio
from uvea.images.margins import Content
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.logits import sigmoid, softmax, with_mirror

_CANDIDATES = 3
_NEAR_DD, _MORE_LOOKS = 0.14, 3
_SOFT_LOGIT = 1.0


@dataclass(frozen=True, eq=False)
class Disc:
    """A disc and its cup, in the pixels of `Content.pixels`."""

    outline: np.ndarray = field(repr=False)
    cup_outline: np.ndarray = field(repr=False)
    p_readable: float  # that this is a disc, and that its detail shows
    edge_blur_dd: float  # how wide the network leaves the disc's edge, in disc diameters
    vcdr_spread: float  # the same for VCDR; the card scales it to a standard deviation
    signs: tuple[float, float]  # see `signs_of_glaucoma`
    mirrored: bool  # in the last look

    @property
    def window(self) -> Window:
        """The smallest square round the disc."""
        return window_round(self.outline)


def signs_of_glaucoma(maps: np.ndarray, verdicts: np.ndarray) -> tuple[float, float]:
    """An outlining network's own log-odds, and a VCDR that any maps give, traceable or not."""
    disc_height, cup_height = sigmoid(maps.max(axis=2)).sum(axis=1)
    return float(verdicts[1]), min(float(cup_height / (disc_height + 1e-6)), 1)


def window_round(outline: np.ndarray) -> Window:
    x, y = middle(outline)
    return Window(x, y, max(float(extent(outline).max()), 1))


@dataclass(frozen=True, eq=False)
class _Look:
    """What the outlining network makes of one view."""

    expected: Window  # where the disc was taken to be
    view: Window
    mirrored: bool
    maps: np.ndarray  # logits of disc and cup, the right way round
    verdicts: np.ndarray  # logits of readable and of glaucoma

    @cached_property
    def seen(self) -> Window | None:
        outline = trace(self.maps[0], 0)
        if outline is None:
            return None
        outline = self.view.to_picture(outline, len(self.maps[0]))
        return window_round(outline) if 0.4 < extent(outline).mean() / self.expected.side_px < 1.7 else None

    def was_on(self, disc: Window) -> bool:
        off_px = np.abs(np.subtract(astuple(disc), astuple(self.expected))).max()
        return bool(off_px < _NEAR_DD * disc.side_px)

    def with_earlier(self, other: "_Look") -> "_Look":
        size = len(self.maps[0])
        step = self.view.side_px / other.view.side_px
        matrix = np.c_[step * np.eye(2), other.view.to_view(self.view.to_picture(np.zeros(2), size), size)]
        flags, border = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        maps = [cv2.warpAffine(x, matrix, (size, size), flags=flags, borderMode=border) for x in other.maps]
        return replace(self, maps=(self.maps + maps) / 2, verdicts=(self.verdicts + other.verdicts) / 2)


def find_disc(model: Model, content: Content, *, glance: bool = False) -> tuple[Disc | None, float]:
    """The likeliest disc, if any, and the probability that the picture shows a right eye.

    A `glance` takes one look where that is enough: twice as fast, to compare two pictures of one eye.
    """
    candidates, p_right = locate_disc(model, content)
    tried = []
    for window in candidates:
        # The first look is always at a right eye, so a mirrored file gives the same answer.
        if (look := _look(model, content.pixels, window, p_right < 0.5)).seen:
            tried.append(look)
            if sigmoid(look.verdicts[0]) > 0.9:
                break
    if not tried:
        return None, p_right
    look = max(tried, key=lambda each: float(each.verdicts[0]))
    # Each further look is centred on the last outline, and mirrored, so that its errors are others.
    for _ in range(_MORE_LOOKS):
        if look.seen is None or (glance and look.was_on(look.seen)):
            break
        earlier, look = look, _look(model, content.pixels, look.seen, not look.mirrored)
        if look.seen and earlier.was_on(look.seen):
            look = look.with_earlier(earlier)
            break
    return _traced(look), p_right


def glance_at(model: Model, pixels: np.ndarray, known: Disc) -> Disc | None:
    """The disc in another picture of the same pixels, seen as `known` was."""
    return _traced(_look(model, pixels, known.window, known.mirrored))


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


def _look(model: Model, pixels: np.ndarray, expected: Window, mirrored: bool) -> _Look:
    view, way = expected.scaled(model.settings["view_dd"]), -1 if mirrored else 1
    maps, verdicts = model.run("outline", view.cut(pixels, model.settings["size_px"])[None, :, ::way])
    return _Look(expected, view, mirrored, np.ascontiguousarray(maps[0, :, :, ::way]), verdicts[0])


def _traced(look: _Look) -> Disc | None:
    if look.seen is None:
        return None
    disc_logits, cup_logits = (cv2.resize(plane, None, fx=2, fy=2) for plane in look.maps)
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
    cup_spread = vertical_ratio(disc, wide_cup) - vertical_ratio(disc, narrow_cup)
    disc_spread = vertical_ratio(narrow_disc, cup) - vertical_ratio(wide_disc, cup)
    return Disc(
        outline=look.view.to_picture(disc, len(disc_logits)),
        cup_outline=look.view.to_picture(cup, len(disc_logits)),
        p_readable=float(sigmoid(look.verdicts[0])),
        edge_blur_dd=float((extent(wide_disc) - extent(narrow_disc)).mean() / size / 2),
        vcdr_spread=float(np.hypot(cup_spread, disc_spread) / 2),
        signs=signs_of_glaucoma(look.maps, look.verdicts),
        mirrored=look.mirrored,
    )
