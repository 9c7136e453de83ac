"""Find the real image that a synthetic one was copied from, however it was mirrored, cut, shrunk or spoilt.

Two eyes on one camera share their coarse look, and never their fine detail. So keypoints and thumbnails only
name suspects. Each is then laid over the image, and judged by how well the detail of the two correlates.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from uvea.images.margins import Content, find_content
from uvea.synthesis.fingerprints import detail_map
from uvea.threads import in_threads

SIZE_PX = 128
_KEYPOINTS, _DIMENSIONS = 90, 32
_BY_KEYPOINTS, _BY_THUMBNAIL = 4, 2  # suspects
_MIN_OVERLAP_PX = 1600
_LEAST_COPY, _SURE_COPY = 0.5, 0.9  # the bounds of the likeness from which an image is a copy
_MOST_CALIBRATED = 400
_ALIGN = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3)
_MIRROR = np.array([[-1, 0, SIZE_PX - 1], [0, 1, 0], [0, 0, 1]], float)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Of one picture."""

    detail: np.ndarray = field(repr=False)  # around 128, and 0 outside the field
    thumbnail: np.ndarray = field(repr=False)
    points_px: np.ndarray = field(repr=False)
    descriptors: np.ndarray = field(repr=False)


@dataclass(frozen=True)
class Nearest:
    index: int
    likeness: float  # the correlation of detail: 1 for a perfect copy
    mirrored: bool = False


def steady_content(pixels: np.ndarray) -> Content:
    """Reduced, and with its margins found whatever noise has been laid over them."""
    zoom = min(2.5 * SIZE_PX / max(pixels.shape), 1)
    size = np.maximum(np.multiply(pixels.shape[1::-1], zoom).round(), 1).astype(int).tolist()
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return find_content(cv2.medianBlur(cv2.blur(small, (3, 3)), 5)).of(small)


def evidence(content: Content) -> Evidence:
    view, lit = content.view(SIZE_PX), content.inside(SIZE_PX) // np.uint8(255)
    grey, weight = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32), lit.astype(np.float32)

    def smooth(plane: np.ndarray, sigma_px: float) -> np.ndarray:
        return cv2.GaussianBlur(plane * weight, (0, 0), sigma_px) / (
            cv2.GaussianBlur(weight, (0, 0), sigma_px) + 1e-3
        )

    band = (smooth(grey, 0.9) - smooth(grey, 2.4)) * weight
    band /= np.sqrt(smooth(band * band, 5)) + 0.3 * np.abs(band).mean() + 0.1
    detail = np.clip(128.5 + 40 * band, 1, 255).astype(np.uint8) * lit
    return _described(detail, detail_map(view).astype(np.float16))


def _described(detail: np.ndarray, thumbnail: np.ndarray) -> Evidence:
    sift = cv2.SIFT.create(_KEYPOINTS, 2, 0.02)
    found, descriptors = sift.detectAndCompute(np.where(detail, detail, np.uint8(128)), detail)
    points_px = np.array([each.pt for each in found], np.float32).reshape(-1, 2)
    return Evidence(
        detail, thumbnail, points_px, descriptors.astype(np.uint8) if found else np.zeros((0, 128), np.uint8)
    )


class CopyFinder:
    def __init__(self, real: Sequence[Evidence]) -> None:
        self.real = real
        self._thumbnails = np.array([each.thumbnail for each in real], np.float32)
        self._typical = self._thumbnails.mean(axis=0) * (len(real) > 4)
        self._thumbnails -= self._typical
        self._thumbnails /= np.linalg.norm(self._thumbnails, axis=1, keepdims=True) + 1e-6
        self._owners = np.repeat(np.arange(len(real)), [len(each.points_px) for each in real])
        sample = np.sqrt(
            np.concatenate([each.descriptors for each in real[:: len(real) // 300 + 1]]), dtype=np.float32
        )
        self._index = None
        if len(sample) > _DIMENSIONS:
            self._axes = np.linalg.eigh(np.cov(sample.T))[1][:, -_DIMENSIONS:].astype(np.float32)
            self._points = np.concatenate(
                [self._reduced(each) for each in real]
            )  # the index does not copy it
            cv2.setRNGSeed(0)
            self._index = cv2.flann.Index(self._points, {"algorithm": 1, "trees": 2})

    def nearest(self, picture: Evidence, ignore: np.ndarray | None = None) -> Nearest:
        """`ignore` flags real pictures that do not count."""
        ignore = np.zeros(len(self.real), bool) if ignore is None else ignore
        square = picture.thumbnail.reshape(32, 32)
        ways = (picture, _described(picture.detail[:, ::-1].copy(), square[:, ::-1].ravel()))
        best = Nearest(0, -1.0)
        for mirrored, index, matrix in self._suspects(ways, ignore):
            likeness = _likeness(ways[mirrored].detail, self.real[index].detail, matrix)
            if likeness > best.likeness:
                best = Nearest(index, likeness, bool(mirrored))
            if likeness > 0.9:
                break
        return best

    def between(self, patients: np.ndarray, among: np.ndarray) -> np.ndarray:
        """How like another patient's the pictures `among` these are: what chance alone gives, in this set."""
        codes = np.unique(patients.astype(str), return_inverse=True)[1]
        if len(among) < 10 or codes.max() < 1:
            return np.zeros(0)
        chosen = np.random.default_rng(0).permutation(among)[:_MOST_CALIBRATED]
        found = in_threads(lambda at: self.nearest(self.real[at], codes == codes[at]), chosen)
        return np.array([each.likeness for each in found])

    def _reduced(self, picture: Evidence) -> np.ndarray:
        return np.asarray(np.sqrt(picture.descriptors, dtype=np.float32) @ self._axes)

    def _suspects(
        self, ways: Sequence[Evidence], ignore: np.ndarray
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """Whether it is mirrored, a real picture, and a rough affine map to it."""
        votes: Counter[tuple[int, int]] = Counter()
        for mirrored, way in enumerate(ways):
            if self._index is not None and len(way.points_px):
                found, squares = self._index.knnSearch(self._reduced(way), 5, params={"checks": 96})
                # A match counts for as much as it stands out from the next few.
                margins = np.sqrt(squares[:, -1:]) - np.sqrt(squares[:, :-1])
                totals = np.bincount(
                    self._owners[found[:, :-1].astype(int)].ravel(), margins.ravel() ** 2, len(self.real)
                )
                totals[ignore] = 0
                votes.update(
                    {(mirrored, int(at)): totals[at] for at in _largest(totals, _BY_KEYPOINTS) if totals[at]}
                )
        for (mirrored, index), _ in votes.most_common(_BY_KEYPOINTS):
            if (matrix := _matched(ways[mirrored], self.real[index])) is not None:
                yield mirrored, index, matrix
        alike = np.array([way.thumbnail - self._typical for way in ways], np.float32) @ self._thumbnails.T
        alike[:, ignore] = -np.inf
        for at in _largest(alike.ravel(), _BY_THUMBNAIL):
            yield *divmod(int(at), len(self.real)), np.eye(2, 3)


def copy_threshold(by_chance: np.ndarray) -> float:
    """From the median and the spread above it, which the odd duplicate among the real images leaves alone."""
    if not len(by_chance):
        return (_LEAST_COPY + _SURE_COPY) / 2
    middle, upper = np.arctanh(np.quantile(by_chance.clip(0, 0.99), [0.5, 0.75]))
    return float(np.clip(np.tanh(middle + 5 * (upper - middle)), _LEAST_COPY, _SURE_COPY))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    top = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return np.asarray(top[np.argsort(-values[top], kind="stable")])


def _matched(ours: Evidence, theirs: Evidence) -> np.ndarray | None:
    pairs = cv2.BFMatcher(cv2.NORM_L2, crossCheck=True).match(
        *(x.descriptors.astype(np.float32) for x in (ours, theirs))
    )
    pairs = sorted(pairs, key=lambda pair: pair.distance)[:30]
    if len(pairs) < 4:
        return None
    here, there = ours.points_px[[p.queryIdx for p in pairs]], theirs.points_px[[p.trainIdx for p in pairs]]
    matrix, inliers = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=3, maxIters=300)
    return (
        matrix if matrix is not None and inliers.sum() >= 4 and 0.35 < np.hypot(*matrix[:, 0]) < 2.8 else None
    )


def _likeness(ours: np.ndarray, theirs: np.ndarray, matrix: np.ndarray) -> float:
    """`matrix` takes our pixels roughly to theirs. They are compared at the scale of the coarser."""
    if np.hypot(*matrix[:, 0]) < 1:
        ours, theirs, matrix = theirs, ours, cv2.invertAffineTransform(matrix)
    first: Any = (ours.astype(np.float32) - 128) * (ours > 0)
    second: Any = (theirs.astype(np.float32) - 128) * (theirs > 0)
    second = cv2.GaussianBlur(second, (0, 0), 0.1 + 0.8 * np.sqrt(max(np.sum(matrix[:, 0] ** 2) - 1, 0)))
    halved: Any = (cv2.pyrDown(first), cv2.pyrDown(second), (matrix * (1, 1, 0.5)).astype(np.float32))
    with suppress(cv2.error):  # it does not converge on what is unrelated
        matrix = cv2.findTransformECC(*halved, cv2.MOTION_AFFINE, _ALIGN, None, 1)[1] * (1, 1, 2)  # type: ignore[call-overload]
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (SIZE_PX, SIZE_PX)
    second, lit = (cv2.warpAffine(x, matrix, size, flags=flags) for x in (second, np.minimum(theirs, 1)))
    if (both := (ours > 0) & (lit > 0)).sum() < _MIN_OVERLAP_PX:
        return 0.0
    a, b = first[both], second[both]
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1))
