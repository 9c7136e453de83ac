"""The pictures that translation learns from: registered pairs, or two sets that have nothing in common."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.fundus.disc import locate_disc
from uvea.fundus.vessels import find_vessels, has_bright_vessels
from uvea.images import EyeImage, read_image
from uvea.images.margins import Content, find_content
from uvea.images.read import DECODE_SIDE_PX
from uvea.images.window import Window
from uvea.models import shared_models
from uvea.registration.pair import transform_between
from uvea.registration.warp import warp
from uvea.threads import in_threads
from uvea.training.job import Job, picture_store
from uvea.translation.views import Kind, field_view, kind_of, square, thumbnail

_VESSELS_PX = 320


@dataclass(frozen=True, eq=False)
class View:
    """One picture's square, and if it has one, its partner in the same pixels."""

    row: Any  # its label in the table
    kind: Kind
    pixels: np.ndarray = field(repr=False)
    guides: np.ndarray = field(repr=False)  # three planes: `place`, the overlap, and the partner's vessels
    thumbnail: tuple[np.ndarray, np.ndarray] = field(repr=False)
    disc: Window
    partner: np.ndarray | None = field(default=None, repr=False)
    partner_kind: Kind | None = None


def load_pairs(job: Job, rows: pd.DataFrame, size_px: int, with_vessels: bool) -> list[View]:
    """Each `moving` picture with its `fixed` one warped onto it, so that the input stays as it was taken."""
    models = shared_models(("vessels", "disc"), ())
    stores = [picture_store(len(rows), size_px) for _ in range(3)]

    def load(numbered: tuple[int, Any]) -> View | str:
        number, row = numbered
        moving, fixed = (read_image(file, min_side_px=DECODE_SIDE_PX) for file in (row.moving, row.fixed))
        if isinstance(transform := transform_between(fixed, moving, row.transform), str):
            return transform
        content = find_content(moving.pixels)
        pixels, guides, partner = (store[number] for store in stores)
        xs, ys = moving.to_input_px(np.transpose(square(content).axes(size_px)) + content.origin_px).T
        partner[:], overlap = warp(fixed, transform.to_fixed, xs, ys)
        view = _view(row.Index, content, pixels, guides)
        guides[..., 1] = overlap = cv2.copyTo(overlap, guides[..., 0].copy())
        seen = Content(partner, (0, 0), partner, overlap)
        if with_vessels:
            vessels = find_vessels(models["vessels"], seen, _VESSELS_PX)
            guides[..., 2] = cv2.resize(cv2.convertScaleAbs(vessels.p, alpha=255), overlap.shape)
        bright = vessels.bright if with_vessels else has_bright_vessels(models["vessels"], seen)
        return replace(view, partner=partner, partner_kind=kind_of(seen, bright))

    loaded = list(in_threads(load, enumerate(rows.itertuples())))
    for reason, count in Counter(each for each in loaded if isinstance(each, str)).most_common(5):
        job.say(f"{count} of {len(rows)} pairs are left out: {reason}.")
    return [each for each in loaded if isinstance(each, View)]


def load_singles(files: pd.Series, size_px: int) -> list[View]:
    files = files.dropna().drop_duplicates()
    stores = [picture_store(max(len(files), 1), size_px) for _ in range(2)]

    def load(number: int) -> View:
        image: EyeImage = read_image(files.iloc[number], min_side_px=DECODE_SIDE_PX)
        return _view(files.index[number], find_content(image.pixels), *(store[number] for store in stores))

    return list(in_threads(load, range(len(files))))


def one_kind(kinds: list[Any], names: str) -> Kind:
    """What a model is to give. A few strays, such as late frames in which vessels are dark, are let pass."""
    (kind, count), *others = Counter(kinds).most_common()
    if count < 0.7 * len(kinds):
        listed = ", ".join(f"{number} {name}" for name, number in [(kind, count), *others])
        raise UveaError(
            f"{names}: the `fixed` pictures are of several kinds ({listed}). Train a model for each."
        )
    return kind


def _view(label: Any, content: Content, pixels: np.ndarray, guides: np.ndarray) -> View:
    models = shared_models(("vessels", "disc"), ())
    pixels[:], place = field_view(content, len(pixels))
    guides[..., 0], guides[..., 1] = place, 255 * (place > 0)
    disc, window = locate_disc(models["disc"], content)[0][0], square(content)
    x, y = window.to_view(np.array([disc.x_px, disc.y_px]), len(pixels))
    kind = kind_of(content, has_bright_vessels(models["vessels"], content))
    return View(
        label,
        kind,
        pixels,
        guides,
        thumbnail(pixels, place),
        Window(x, y, disc.side_px / window.side_px * len(pixels)),
    )
