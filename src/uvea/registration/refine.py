"""From a few rough matches to a sub-pixel map that follows the curve of the retina.

Small patches along the vessels each say how far they are out, across the vessel at least. A polynomial is
fitted to them all, and its higher terms are held near zero unless the patches ask for them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from uvea.registration.mapping import POWERS, Mapping, term_count, terms
from uvea.registration.retina import MAP_PX, Retina, to_px
from uvea.registration.search import Matches

# How large the terms of each degree are expected to be, in field units.
_SPREADS = np.array([10, 10, 0.06, 0.015, 0.005, 0.003])
_TERMS = term_count(len(_SPREADS) - 1)
_PRIOR = np.diag(np.repeat(_SPREADS[POWERS[:_TERMS].sum(axis=1)] ** -2, 2))
_MATCH_ERROR = 4 / MAP_PX
_PATCH_ERROR_PX = 0.5  # of a perfect patch: neighbours overlap, so their errors do not average out
_MIN_DEPTH_PX = 4
_ALIKE = 0.7
_FAINT = 20  # the spread of a patch of a vessel map, in levels of 255
_ENOUGH = 60  # patches: fewer can agree by chance
_NEIGHBOURS = 16
MIN_ANCHORS = 20


@dataclass(frozen=True, eq=False)
class Refined:
    mapping: Mapping  # fixed to moving, in field units
    covariance: np.ndarray  # of its coefficients
    residual: float  # the median distance across a vessel that is left, in field units

    def uncertainty(self, points: np.ndarray) -> np.ndarray:
        """The standard deviation of where each point goes."""
        basis = terms(points, _TERMS)
        both_axes = self.covariance[::2, ::2] + self.covariance[1::2, 1::2]
        return np.asarray(np.sqrt(((basis @ both_axes) * basis).sum(axis=1)))


@dataclass(frozen=True)
class Agreement:
    """Of the patches in which both pictures show vessels."""

    count: int = 0  # that look alike
    share: float = 0.0
    adrift: float = 0.0  # the share in neighbourhoods where next to none do


class Patches:
    """Squares of the fixed picture round its anchors, to compare with the moving one."""

    def __init__(
        self, fixed: Retina, moving: Retina, planes: tuple[np.ndarray, np.ndarray], reach_px: int
    ) -> None:
        self._moving, self._plane = moving, planes[1].astype(np.float32)
        self.px = 2 / len(planes[0])  # in field units
        self.points = fixed.anchors[fixed.depth_at(fixed.anchors) > _MIN_DEPTH_PX]
        self._steps = np.arange(-reach_px, reach_px + 1, dtype=np.float32)
        upright = np.broadcast_to(np.eye(2), (len(self.points), 2, 2))
        plane = planes[0].astype(np.float32)
        at = self._positions(to_px(self.points, len(plane)), upright)
        self._patches, strength = _standard(_sample(plane, at))
        slopes = np.stack([_sample(cv2.Sobel(plane, -1, *axis), at) for axis in ((1, 0), (0, 1))], 1)
        self._slopes = (slopes - slopes.mean(axis=2, keepdims=True)) / (8 * strength[..., None])
        self._grip = self._slopes @ self._slopes.swapaxes(1, 2)  # how firmly a patch holds in each direction

    def _compare(self, mapping: Mapping) -> tuple[np.ndarray, ...]:
        """The patches in both fields, their correlation and pull, and where the moving one has vessels."""
        there = mapping(self.points)
        (shared,) = np.nonzero(self._moving.depth_at(there) > _MIN_DEPTH_PX)
        if not len(shared):
            return shared, np.zeros(0), np.zeros((0, 2)), np.zeros(0, bool)
        size_px = len(self._plane)
        axes = mapping.slopes(self.points[shared]) * (self.px * size_px / 2)
        theirs, strength = _standard(
            _sample(self._plane, self._positions(to_px(there[shared], size_px), axes))
        )
        ours = self._patches[shared]
        likeness = np.einsum("ij,ij->i", ours, theirs)
        pull = self._slopes[shared] @ (ours * likeness[:, None] - theirs)[..., None]
        return shared, likeness, pull[..., 0], strength[:, 0] > _FAINT * len(self._steps)

    def agreement(self, mapping: Mapping) -> Agreement:
        shared, likeness, _, shown = self._compare(mapping)
        points, alike = self.points[shared[shown]] @ [1, 1j], likeness[shown] > _ALIKE
        if len(points) <= _NEIGHBOURS:
            return Agreement(int(alike.sum()), alike.sum() / _ENOUGH, 0.0)
        near = np.argpartition(np.abs(points[:, None] - points), _NEIGHBOURS)[:, :_NEIGHBOURS]
        adrift = (alike[near].sum(axis=1) <= 2).mean()
        return Agreement(int(alike.sum()), float(alike.sum() / max(len(alike), _ENOUGH)), float(adrift))

    def improve(self, mapping: Mapping) -> Refined | None:
        """One Gauss-Newton step."""
        shared, likeness, pull, _ = self._compare(mapping)
        if (likeness > 0.3).sum() < MIN_ANCHORS // 2:
            return None
        grip, points = self._grip[shared], self.points[shared]
        firmness = np.trace(grip, axis1=1, axis2=2) + 1e-9
        pull = pull / (firmness * np.maximum(likeness, 0.5))[:, None]  # about the pixels to move
        off_px = np.hypot(*pull.T)
        typical_px = float(np.median(off_px[likeness > 0.3]))
        weights = np.clip(likeness, 0, 1) ** 4 / (1 + (off_px / (3 * typical_px + 0.1)) ** 2)
        weights /= (_PATCH_ERROR_PX * self.px) ** 2
        back = _inverses(mapping.slopes(points))
        precision = back.swapaxes(1, 2) @ (grip * (weights / firmness)[:, None, None]) @ back
        force = back.swapaxes(1, 2) @ (pull * (weights * self.px)[:, None])[..., None]
        better, covariance = _solve(
            points, precision, (precision @ mapping(points)[..., None] + force)[..., 0]
        )
        return Refined(better, covariance, typical_px * self.px)

    def _positions(self, centres_px: np.ndarray, axes: np.ndarray) -> list[np.ndarray]:
        across, down = (each.ravel() for each in np.meshgrid(self._steps, self._steps))
        offsets = np.stack([across, down, np.ones_like(across)])
        return [np.c_[axes[:, axis], centres_px[:, axis]].astype(np.float32) @ offsets for axis in range(2)]


def vessel_patches(fixed: Retina, moving: Retina, halved: bool = False) -> Patches:
    ours, theirs = (cv2.GaussianBlur(each.vessels, (0, 0), 2 if halved else 0.8) for each in (fixed, moving))
    if halved:
        ours = cv2.resize(ours, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return Patches(fixed, moving, (ours, theirs), 6 if halved else 7)


def rough_mapping(matches: Matches) -> Mapping:
    """Take in ever more matches, as the map bends to those that it has."""
    kept = matches.agree
    for _ in range(4):
        precision = np.broadcast_to(np.eye(2) / _MATCH_ERROR**2, (kept.sum(), 2, 2))
        mapping, _ = _solve(matches.fixed[kept], precision, matches.moving[kept] / _MATCH_ERROR**2)
        kept = np.hypot(*(mapping(matches.fixed) - matches.moving).T) < 2.5 * _MATCH_ERROR
        if kept.sum() < 4:
            break
    return mapping


def settle(patches: Patches, mapping: Mapping, steps: int) -> Refined | None:
    """Step until the map stays put."""
    for _ in range(steps):
        if (refined := patches.improve(mapping)) is None:
            return None
        moved = np.abs(refined.mapping(patches.points[::8]) - mapping(patches.points[::8]))
        mapping = refined.mapping
        if np.median(moved) < 0.02 * patches.px and np.quantile(moved, 0.95) < 0.1 * patches.px:
            break
    return refined


def _solve(points: np.ndarray, precision: np.ndarray, weighted: np.ndarray) -> tuple[Mapping, np.ndarray]:
    """The likeliest polynomial, given each point's 2 x 2 precision and its target times that."""
    basis = terms(points, _TERMS)
    normal = _PRIOR.copy()
    for row, column in np.ndindex(2, 2):
        normal[row::2, column::2] += (basis.T * precision[:, row, column]) @ basis
    covariance = np.linalg.inv(normal)
    return Mapping.polynomial((covariance @ (basis.T @ weighted).ravel()).reshape(-1, 2)), covariance


def _inverses(matrices: np.ndarray) -> np.ndarray:
    """Of 2 x 2 matrices, and small instead of infinite where a wrong map folds."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    determinant = a * d - b * c
    return np.asarray(
        (np.array([[d, -b], [-c, a]]) * determinant / (determinant**2 + 1e-6)).transpose(2, 0, 1)
    )


def _sample(plane: np.ndarray, at: list[np.ndarray]) -> np.ndarray:
    return cv2.remap(plane, at[0], at[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _standard(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    patches = patches - patches.mean(axis=1, keepdims=True)
    strength = np.sqrt(np.einsum("ij,ij->i", patches, patches))[:, None] + np.float32(1)
    return patches / strength, strength
