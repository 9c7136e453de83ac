"""Photographs with their discs, decoded once and kept at the sizes that training draws from."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.fundus.disc import find_disc
from uvea.fundus.geometry import CUP, RIM, draw_mask, split_mask
from uvea.fundus.readability import why_unreadable
from uvea.images import EyeImage, read_mask
from uvea.images.margins import Content, find_content
from uvea.images.window import Window
from uvea.models import Model
from uvea.training.job import picture_store, read_each

FIELD_PX = 384
CLOSE_DD = 2.6  # disc diameters across a stored close view


@dataclass(frozen=True)
class DiscSet:
    # Those with a disc. Added: `place` in the arrays, `has_cup`, `field_disc` (its window in `fields`)
    # and `found` (the model's disc, where the model did the labelling).
    rows: pd.DataFrame
    fields: np.ndarray
    closes: np.ndarray
    masks: np.ndarray  # how much of each pixel of a close view is disc and cup, 0 to 255

    def close_window(self, view_dd: float) -> Window:
        return Window.around(self.closes[0]).scaled(view_dd / CLOSE_DD)


def load_discs(
    rows: pd.DataFrame, disc_px: float, labeller: Model | None, *, use_masks: bool = True
) -> DiscSet:
    """Take each row's disc from its mask, or else from `labeller` where that can read it."""
    close_px = round(disc_px * CLOSE_DD)
    fields = picture_store(len(rows), FIELD_PX)
    closes, masks = picture_store(len(rows), close_px), picture_store(len(rows), close_px, 2)

    def prepare(row: Any, image: EyeImage) -> dict[str, Any] | None:
        content, found = find_content(image.pixels), None
        if use_masks and pd.notna(row.mask):
            layers = _read_layers(row.mask, image, content)
        else:
            found = None if labeller is None else find_disc(labeller, content)[0]
            if found is None or why_unreadable(found, content.pixels):
                return None
            layers = _layers(draw_mask(found.outline, found.cup_outline, content.pixels.shape[1::-1]))
        x, y, width, height = cv2.boundingRect(cv2.compare(layers[..., 0], 127, cv2.CMP_GT))  # type: ignore[call-overload]
        disc = Window(x + (width - 1) / 2, y + (height - 1) / 2, max(width, height))
        fields[row.Index] = content.view(FIELD_PX)
        closes[row.Index] = disc.scaled(CLOSE_DD).cut(content.pixels, close_px)
        masks[row.Index] = disc.scaled(CLOSE_DD).cut(layers, close_px)
        whole = Window.around(content.pixels)
        x_px, y_px = whole.to_view(np.array([disc.x_px, disc.y_px]), FIELD_PX)
        return {
            "place": row.Index,
            "found": found,
            "has_cup": bool(masks[row.Index, ..., 1].any()),
            "field_disc": Window(x_px, y_px, disc.side_px * FIELD_PX / whole.side_px),
        }

    kept = [facts for facts in read_each(rows, prepare) if facts is not None]
    facts = pd.DataFrame(kept, columns=["place", "found", "has_cup", "field_disc"])
    return DiscSet(rows.iloc[facts["place"]].reset_index(drop=True).assign(**facts), fields, closes, masks)


def read_disc_mask(path: str, image: EyeImage) -> np.ndarray:
    mask = read_mask(path)
    if mask.shape[::-1] != image.size_px:
        raise UveaError(
            f"{path}: the mask is {mask.shape[1]} x {mask.shape[0]} px, but its photograph is "
            f"{image.size_px[0]} x {image.size_px[1]}. Save it at the photograph's size."
        )
    if mask[0, 0] > RIM // 2 or not cv2.inRange(mask, RIM - 16, RIM + 16).any():
        raise UveaError(
            f"{path}: not a disc mask. Use 0 for the background, {RIM} for the rim and {CUP} for the cup."
        )
    return mask


def _layers(mask: np.ndarray) -> np.ndarray:
    return cv2.merge([layer * np.uint8(255) for layer in split_mask(mask)])


def _read_layers(path: str, image: EyeImage, content: Content) -> np.ndarray:
    layers = cv2.resize(
        _layers(read_disc_mask(path, image)), image.pixels.shape[1::-1], interpolation=cv2.INTER_AREA
    )
    (left, top), (height, width) = content.origin_px, content.pixels.shape[:2]
    layers = layers[top : top + height, left : left + width]
    if layers.max() < 128:
        raise UveaError(
            f"{path}: the disc lies outside the retina of {image.file}. Check that they belong together."
        )
    return layers
