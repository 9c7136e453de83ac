"""Rough alignments, from matching the pattern of vessels round their forks and bends.

A pattern is sampled on rings, so another turn or scale only shifts its samples.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from uvea.registration.retina import MAP_PX, Retina, from_px

_POINTS = 450
_SPOKES = 16
_GROWTH = 2 ** (1 / 3)  # from ring to ring
_RADII_PX = 6.5 * _GROWTH ** np.arange(10)
_USED = 7  # rings in one comparison
_MAX_SHIFT = 5  # rings: a scale of about 3
_TOLERANCE = 14 / MAP_PX
_MIN_MATCHES, _SURE_MATCHES = 6, 25


@dataclass(frozen=True, eq=False)
class Patterns:
    points: np.ndarray = field(repr=False)
    samples: np.ndarray = field(repr=False)  # (point, ring, spoke, amount and direction of vessel)


@dataclass(frozen=True, eq=False)
class Matches:
    fixed: np.ndarray
    moving: np.ndarray
    agree: np.ndarray  # with one turn, scale and shift


def find_patterns(retina: Retina) -> Patterns:
    smooth = cv2.GaussianBlur(retina.vessels.astype(np.float32) / 255, (0, 0), 1)
    corners = cv2.goodFeaturesToTrack(
        smooth, _POINTS, 0.01, 6, mask=(retina.depth > 3).view(np.uint8), blockSize=5
    )
    points_px = np.zeros((1, 2), np.float32) if corners is None else corners[:, 0]
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    steepness = 3 * cv2.magnitude(dx, dy) + np.float32(0.1)
    # Twice the edge's angle, which is the same on both sides of a vessel.
    planes = cv2.merge([smooth, (dx * dx - dy * dy) / steepness, 2 * dx * dy / steepness])
    turns = np.arange(_SPOKES) * (2 * np.pi / _SPOKES)
    spokes = np.c_[np.cos(turns), np.sin(turns)]
    step, rings = 1, []
    for radius_px in _RADII_PX:
        while radius_px / step > 9:
            planes, step = cv2.pyrDown(planes), 2 * step
        blurred = cv2.GaussianBlur(planes, (0, 0), 0.17 * radius_px / step)
        at = ((points_px[:, None] + radius_px * spokes) / step).astype(np.float32)
        rings.append(cv2.remap(blurred, at, None, cv2.INTER_LINEAR) * np.sqrt(radius_px))
    samples = np.stack(rings, axis=1).astype(np.float32)
    direction = (samples[..., 1] + 1j * samples[..., 2]) * np.exp(-2j * turns).astype(np.complex64)
    amount = samples[..., 0] - samples[..., 0].mean(axis=2, keepdims=True)
    return Patterns(
        from_px(points_px.astype(float), MAP_PX), np.stack([amount, direction.real, direction.imag], 3)
    )


def candidates(fixed: Patterns, moving: Patterns) -> Iterator[Matches]:
    """The likeliest first: most pairs are upright and alike in scale, and need one comparison."""
    poses = list(product(range(-_MAX_SHIFT, _MAX_SHIFT + 1), range(-_SPOKES // 2, _SPOKES // 2)))
    upright = sorted(
        (pose for pose in poses if abs(pose[1]) <= 1), key=lambda pose: 2 * abs(pose[1]) + abs(pose[0])
    )
    turned = [pose for pose in poses if abs(pose[1]) > 1 and abs(pose[0]) <= 2]
    for stage in (upright[:1], upright[1:], turned):
        found = []
        for pose in stage:
            if (matches := _match(fixed, moving, *pose)) is None:
                continue
            if matches.agree.sum() >= _SURE_MATCHES:
                yield matches
            else:
                found.append(matches)
        yield from sorted(found, key=lambda matches: -matches.agree.sum())[:2]


def _match(fixed: Patterns, moving: Patterns, rings: int, spokes: int) -> Matches | None:
    """If `moving` is larger by so many rings and turned by so many spokes."""
    used = min(_USED, len(_RADII_PX) - abs(rings))
    first = min(1, len(_RADII_PX) - used - abs(rings)) + max(-rings, 0)
    ours = _unit(fixed.samples[:, first : first + used])
    theirs = _unit(np.roll(moving.samples[:, first + rings : first + rings + used], -spokes, axis=2))
    likeness = ours @ theirs.T
    best = likeness.argmax(axis=1)
    (mutual,) = np.nonzero(likeness[np.arange(len(best)), best] >= likeness.max(axis=0)[best])
    if len(mutual) < _MIN_MATCHES:
        return None
    here, there = fixed.points[mutual], moving.points[best[mutual]]
    expected = _GROWTH**rings * np.exp(2j * np.pi * spokes / _SPOKES)
    agree = _consensus(here @ [1, 1j], there @ [1, 1j], expected)
    return Matches(here, there, agree) if agree.sum() >= _MIN_MATCHES else None


def _unit(samples: np.ndarray) -> np.ndarray:
    flat = samples.reshape(len(samples), -1)
    flat = flat - flat.mean(axis=0)
    return np.asarray(flat / (np.sqrt(np.einsum("ij,ij->i", flat, flat))[:, None] + 1e-6))


def _consensus(here: np.ndarray, there: np.ndarray, expected: complex) -> np.ndarray:
    """The largest set of matches, as complex numbers, that one similarity near `expected` explains."""
    apart, moved = ((x[:, None] - x).astype(np.complex64) for x in (here, there))
    fits = np.abs(moved - np.complex64(expected) * apart) < 0.27 * np.abs(moved)
    best = np.zeros(len(here), bool)
    for seed in np.argsort(-fits.sum(axis=1), kind="stable")[:4]:
        (others,) = np.nonzero(fits[seed])
        if len(others):
            similarities = moved[seed, others[:40]] / apart[seed, others[:40]]
            agree = np.abs(moved[seed] - similarities[:, None] * apart[seed]) < _TOLERANCE
            best = max(best, agree[agree.sum(axis=1).argmax()], key=np.sum)
    return best
