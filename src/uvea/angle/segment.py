"""Run the network on a scan: first on all of it, then on ever closer views of each angle."""

from dataclasses import dataclass

import cv2
import numpy as np

from uvea.angle.result import Label, ScanModality, Side
from uvea.angle.views import (
    HIDDEN,
    INWARD,
    SPUR_MAP,
    Picture,
    View,
    angle_view,
    centre_view,
    iris_view,
    whole_view,
)
from uvea.models import Model
from uvea.models.logits import sigmoid, softmax

MIN_CONFIDENCE = 0.35
_WORTH_A_LOOK = 0.1
_NEAR_MM = 0.2  # a spur's confidence is the network's belief that it lies this near
_CLOSE_LOOKS = ((0.85, 1.0), (1.15, 0.5))  # the zoom of each, and its share in the outlines
# Taken off the logits of wall and iris. Their drawn outlines run a little wide, which would close a slit.
_TRIM = np.array([0.4, 0.4, 0, 0, 0], np.float32)[:, None, None]
_CANVAS_PX = 640
_FEATHER = 0.25  # of a view's half width, over which it fades into the coarser one
_HALF_CHAMBER_MM = 7.0  # one iris is never this long


@dataclass(frozen=True, eq=False)
class Spur:
    xy_px: np.ndarray
    confidence: float

    @property
    def trusted(self) -> bool:
        return self.confidence >= MIN_CONFIDENCE


@dataclass(frozen=True, eq=False)
class Reading:
    """What the network makes of one view."""

    view: View
    maps: np.ndarray
    p_spur: float
    spacing_mm: np.ndarray

    def spur(self, spacing_mm: np.ndarray) -> Spur:
        heat = self.maps[SPUR_MAP]
        belief = softmax(heat.ravel()).reshape(heat.shape)
        cells = (np.arange(len(heat)) + 0.5) * 2 / len(heat) - 1
        uv = cells[np.array(np.unravel_index(heat.argmax(), heat.shape))[::-1]]
        reach = np.maximum(2 * _NEAR_MM / self.view.extent(spacing_mm), 3 / len(heat))
        for _ in range(3):  # mean shift
            u, v = (cells - uv[:, None]) / reach[:, None]
            near = belief * (u**2 + v[:, None] ** 2 <= 1)
            uv = np.array([near.sum(axis=0) @ cells, near.sum(axis=1) @ cells]) / near.sum()
        return Spur(self.view.to_picture(uv), self.p_spur * float(near.sum()))


class Canvas:
    """Each tissue's logit against the background, over the picture. Closer views paint over wider ones."""

    def __init__(self, size_px: np.ndarray) -> None:
        cells = np.ceil(size_px * _CANVAS_PX / size_px.max()).astype(int)
        self._cell_px = size_px / cells
        self.logits = np.zeros((HIDDEN, *cells[::-1]), np.float32)

    def paint(self, view: View, maps: np.ndarray, *, feather: bool = True, share: float = 1.0) -> None:
        ends = (view.to_picture(np.array([(-1, -1), (1, 1)])) + 0.5) / self._cell_px
        low, high = np.clip(np.round(np.sort(ends, axis=0)), 0, self.logits.shape[:0:-1]).astype(int)
        if (high <= low).any():
            return
        x_px, y_px = (
            (np.arange(a, b) + 0.5) * cell - 0.5 for a, b, cell in zip(low, high, self._cell_px, strict=True)
        )
        u, v = (
            (at - view.centre_px[axis]) / view.axes_px[axis, axis] for axis, at in enumerate((x_px, y_px))
        )
        half = maps.shape[-1] / 2
        step = self._cell_px / np.diag(view.axes_px) * half
        matrix = np.c_[np.diag(step), (np.array([u[0], v[0]]) + 1) * half - 0.5]
        across, down = (np.clip((1 - np.abs(w)) / _FEATHER, 0, 1).astype(np.float32) for w in (u, v))
        weight = share * down[:, None] * across
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for layer, tissue in zip(self.logits, maps[1:SPUR_MAP] - maps[0] - _TRIM, strict=True):
            new = cv2.warpAffine(
                tissue, matrix, (len(u), len(v)), flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
            old = layer[low[1] : high[1], low[0] : high[0]]
            if feather:
                new -= old
                new *= weight
                old += new
            else:
                old[:] = new

    def points_px(self, label: Label) -> np.ndarray:
        """A sparse sample of one tissue's larger pieces."""
        few = self.logits[:, 2::5, 2::5]
        inside = few[label - 1] >= np.maximum(few.max(axis=0), 0)
        _, piece, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        inside &= areas[piece] >= 0.15 * areas[1:].max(initial=0)
        return (np.argwhere(inside)[:, ::-1] * 5 + 2.5) * self._cell_px - 0.5


@dataclass(frozen=True, eq=False)
class Segmentation:
    canvas: Canvas
    spurs: dict[Side, Spur]  # for each side that shows an angle, however doubtful its spur
    spacing_mm: np.ndarray  # judged from the anatomy: to frame views and judge contact by, never to report

    @property
    def modality(self) -> ScanModality:
        """Only ultrasound shows the ciliary body."""
        body, iris = (len(self.canvas.points_px(label)) for label in (Label.CILIARY_BODY, Label.IRIS))
        return "ubm" if body > 0.3 * iris else "asoct"

    def draw(self, size_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mask at any size, with edges between the network's cells, and where the eye is visible."""
        width, height = map(int, size_px)
        mask, best = np.zeros((height, width), np.uint8), np.zeros((height, width), np.float32)
        scale = np.divide(self.canvas.logits.shape[:0:-1], size_px)
        for label, layer in enumerate(self.canvas.logits, 1):
            x, y, across, down = cv2.boundingRect((layer > 0).view(np.uint8))
            if not across:
                continue
            low = np.maximum(np.array([x - 1, y - 1]) / scale, 0).astype(int)
            high = np.minimum(np.array([x + across + 1, y + down + 1]) / scale + 1, size_px).astype(int)
            matrix = np.c_[np.diag(scale), (low + 0.5) * scale - 0.5]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            fine = cv2.warpAffine(
                layer, matrix, (high - low).tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
            part = np.s_[low[1] : high[1], low[0] : high[0]]
            wins: np.ndarray = cv2.compare(fine, best[part], cv2.CMP_GT)
            np.maximum(mask[part], wins & np.uint8(label), out=mask[part])  # labels come in rising order
            if label < HIDDEN:
                np.maximum(best[part], fine, out=best[part])
        visible = mask != HIDDEN
        mask *= visible
        return mask, visible


def _agreed(looks: list[Spur], spacing_mm: np.ndarray) -> Spur:
    """The place with most support among several looks at one spur. Those far from it give it none."""
    xy_px, confidence = np.array([s.xy_px for s in looks]), np.array([s.confidence for s in looks]) + 1e-9
    apart_mm = np.linalg.norm((xy_px - xy_px[:, None]) * spacing_mm, axis=2)
    support = confidence * np.exp(-((apart_mm / (2 * _NEAR_MM)) ** 4))
    best = support[support.sum(axis=1).argmax()]
    return Spur(best @ xy_px / best.sum(), float(best.mean()))


def segment_scan(model: Model, picture: Picture) -> Segmentation:
    size_px = model.settings["size_px"]

    def read(view: View) -> Reading:
        maps, logits = model.run("anterior", view.cut(picture, size_px)[None, ..., None])
        extent_mm = np.exp(np.clip(logits[0, 1:].astype(float), 0, 4))
        return Reading(view, maps[0], float(sigmoid(logits[0, 0])), extent_mm / view.extent())

    def read_both_ways(view: View, *, feather: bool) -> list[Reading]:
        pair = [read(view), read(view.mirrored())]
        canvas.paint(view, (pair[0].maps + pair[1].maps[..., ::-1]) / 2, feather=feather)
        return pair

    canvas = Canvas(picture.size_px)
    whole = read_both_ways(whole_view(picture.size_px), feather=False)
    spacing_mm = np.sqrt(whole[0].spacing_mm * whole[1].spacing_mm)
    rough = {side: reading.spur(spacing_mm) for side, reading in zip(INWARD, whole, strict=True)}
    p_spur = {side: reading.p_spur for side, reading in zip(INWARD, whole, strict=True)}
    iris_px = canvas.points_px(Label.IRIS)
    apart_mm = (rough["right"].xy_px - rough["left"].xy_px)[0] * spacing_mm[0]
    two_irises = len(iris_px) and np.ptp(iris_px[:, 0]) * spacing_mm[0] > _HALF_CHAMBER_MM
    likelier = max(p_spur, key=p_spur.__getitem__)
    spurs = {likelier: rough[likelier]}
    if two_irises or (min(p_spur.values()) > 0.5 and apart_mm > _HALF_CHAMBER_MM):
        spurs = rough
        if apart_mm > _HALF_CHAMBER_MM:
            middle_px = (rough["left"].xy_px + rough["right"].xy_px) / 2
            read_both_ways(centre_view(middle_px, spacing_mm, canvas.points_px(Label.WALL)), feather=True)

    for side, spur in spurs.items():
        if p_spur[side] < _WORTH_A_LOOK:
            continue
        wide = iris_view(side, spur.xy_px, spacing_mm, iris_px)
        looks = []
        if len(spurs) == 2 or wide.extent()[0] < 1.2 * picture.size_px[0]:
            reading = read(wide)
            canvas.paint(wide, reading.maps)
            looks.append(spur := reading.spur(spacing_mm))
        for zoom, share in _CLOSE_LOOKS:
            close = read(angle_view(side, spur.xy_px, spacing_mm * zoom))
            canvas.paint(close.view, close.maps, share=share)
            looks.append(close.spur(spacing_mm))
            spur = _agreed(looks, spacing_mm)
        spurs[side] = spur
    return Segmentation(canvas, spurs, spacing_mm)
