"""A registration: the map both ways, its quality, and pictures of it."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uvea.errors import UveaError
from uvea.images import EyeImage
from uvea.registration.change import Change
from uvea.registration.mapping import Mapping
from uvea.registration.warp import field_mask, warp

FORMAT = 1
FIGURES = (
    "overlap",
    "vessel_dice",
    "agreement",
    "matches",
    "residual_px",
    "uncertainty_px",
    "scale",
    "rotation_deg",
)
_BOARD_PX, _SQUARES = 1024, 10


@dataclass(frozen=True, eq=False)
class Transform:
    """Between the pixels of two pictures, as a viewer shows them."""

    to_fixed: Mapping
    to_moving: Mapping
    fixed_size_px: tuple[int, int]
    moving_size_px: tuple[int, int]

    def to_json(self) -> str:
        sizes = {"fixed_size_px": self.fixed_size_px, "moving_size_px": self.moving_size_px}
        maps = {"moving_to_fixed": self.to_fixed.to_dict(), "fixed_to_moving": self.to_moving.to_dict()}
        return json.dumps({"format": FORMAT, **sizes, **maps}) + "\n"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved["format"] > FORMAT:
                raise UveaError(f"{path}: made by a newer uvea. Upgrade uvea.")
            maps = Mapping.from_dict(saved["moving_to_fixed"]), Mapping.from_dict(saved["fixed_to_moving"])
            return cls(*maps, tuple(saved["fixed_size_px"]), tuple(saved["moving_size_px"]))
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise UveaError(
                f"{path}: no transform can be read here ({error}). Run uvea register again."
            ) from error


@dataclass(frozen=True, eq=False, kw_only=True)
class Registration:
    """Unless it is `ok`, it has no transform and no pictures. The pictures are made when first asked for."""

    reason: str = ""
    unreadable: bool = False  # a file could not be read, as against a pair that does not fit
    transform: Transform | None = field(default=None, repr=False)
    overlap: float | None = None  # the share of the fixed field that the moving one covers
    vessel_dice: float | None = None
    agreement: float | None = None  # the share of vessel patches that look alike
    matches: int | None = None
    residual_px: float | None = None  # in the fixed picture, as is the next
    uncertainty_px: float | None = None
    scale: float | None = None  # fixed pixels to a moving pixel
    rotation_deg: float | None = None  # clockwise, to turn the moving picture onto the fixed one
    images: Callable[[], tuple[EyeImage, EyeImage]] | None = field(default=None, repr=False)
    measure_change: Callable[[Transform], Change] | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return self.transform is not None

    def apply(self, points_xy: ArrayLike) -> np.ndarray:
        """Map (n, 2) points from the moving picture to the fixed one. All NaN unless `ok`."""
        return _mapped(self.transform.to_fixed if self.transform else None, points_xy)

    def apply_inverse(self, points_xy: ArrayLike) -> np.ndarray:
        return _mapped(self.transform.to_moving if self.transform else None, points_xy)

    @property
    def warped(self) -> np.ndarray | None:
        """The moving picture in the fixed one's pixels, black outside the overlap."""
        return self._warp[0]

    @property
    def overlap_mask(self) -> np.ndarray | None:
        """255 where both pictures show the retina, in the fixed one's pixels."""
        return self._warp[1]

    @cached_property
    def checkerboard(self) -> np.ndarray | None:
        """Squares of each picture in turn. Vessels run on across their edges."""
        if self.images is None or self.warped is None:
            return None
        fixed = self.images()[0]
        zoom = min(_BOARD_PX / max(fixed.size_px), 1)
        ours, theirs, lit, both = (
            cv2.resize(plane, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            for plane in (fixed.pixels, self.warped, field_mask(fixed), self._warp[1])
        )
        y, x = np.arange(len(lit))[:, None], np.arange(lit.shape[1])
        side = -(-max(lit.shape) // _SQUARES)
        theirs_here = ((x // side + y // side) % 2 == 1) & (both == 255)
        return cv2.copyTo(theirs, theirs_here.view(np.uint8), cv2.copyTo(ours, lit))

    @cached_property
    def change(self) -> Change:
        """The disc's, if these are photographs from two visits."""
        if self.transform is None or self.measure_change is None:
            return Change(self.reason)
        return self.measure_change(self.transform)

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIGURES}

    @cached_property
    def _warp(self) -> tuple[Any, Any]:
        if self.transform is None or self.images is None:
            return None, None
        fixed, moving = self.images()
        width, height = fixed.size_px
        pixels, lit = warp(moving, self.transform.to_moving, np.arange(width), np.arange(height))
        lit &= field_mask(fixed)
        return cv2.copyTo(pixels, lit), lit


def _mapped(mapping: Mapping | None, points_xy: ArrayLike) -> np.ndarray:
    points = np.asarray(points_xy, float)
    if points.shape[-1:] != (2,):
        raise UveaError(f"Points must be (x, y), in an array of shape (n, 2), not {points.shape}.")
    return mapping(points.reshape(-1, 2)).reshape(points.shape) if mapping else np.full(points.shape, np.nan)
