"""Which tissue lies at each pixel, how strongly it echoes and how fast it weakens the beam."""

import cv2
import numpy as np

from uvea.angle.result import Label
from uvea.models.logits import sigmoid
from uvea.simulation.anatomy import NOWHERE_MM, R_MM, STEP_MM, X_MM, Eye, bell, mirror_join
from uvea.simulation.framing import Frame
from uvea.simulation.styles import Style


def power(decibels: np.ndarray | float) -> np.ndarray:
    return np.exp(decibels * 0.230259, dtype=np.float32)


class Tissue:
    """`mask`, `echo`, `loss_per_mm` and `turbidity` at points given in the eye's coordinates.

    Each tissue is painted on its own pixels alone, in coordinates that follow its surfaces.
    """

    def __init__(
        self,
        eye: Eye,
        frame: Frame,
        style: Style,
        rng: np.random.Generator,
        x_mm: np.ndarray,
        z_mm: np.ndarray,
    ) -> None:
        self._eye, self._style, self._rng, self._tilt = eye, style, rng, frame.tilt
        self._light = style.modality == "asoct"
        self._pixel_mm = frame.spacing_mm[1]
        self._column = np.clip(x_mm.ravel() / STEP_MM + (len(R_MM) - 0.5), 0, len(X_MM) - 1).astype(np.intp)
        self._z_mm = z_mm.ravel()
        self._noise = cv2.resize(
            rng.standard_normal((64, 64), np.float32), (256, 256), interpolation=cv2.INTER_CUBIC
        )
        self._behind_spur_mm = eye.across(lambda half: R_MM - half.spur_mm[0]).astype(np.float32)
        self.mask = np.zeros(z_mm.shape, np.uint8)
        self.echo = np.zeros(z_mm.shape, np.float32)
        self.loss_per_mm = np.zeros(z_mm.shape, np.float32)
        self.turbidity = np.zeros(z_mm.shape, np.float32)  # 1 where light is scattered again and again

        # Most pixels are air or fluid, so each painter searches only those that could be its own.
        inner = eye.across(lambda half: half.wall.inner)
        deepest = eye.across(lambda half: _deepest(half.iris.back + 0.2, half.ciliary.back, half.wall.inner))
        near = self._between(eye.across(lambda half: half.wall.outer), deepest)
        self._paint_lens()
        self._paint_wall(inner, near)
        self._paint_ciliary_body(inner, near)
        self._paint_iris(near)

    def _between(self, front: np.ndarray, back: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        column, z_mm = (
            (self._column, self._z_mm) if among is None else (self._column[among], self._z_mm[among])
        )
        inside = (z_mm >= front.astype(np.float32).take(column)) & (
            z_mm < back.astype(np.float32).take(column)
        )
        return np.flatnonzero(inside) if among is None else among[inside]

    def _from_surface(self, curve: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's distance from a surface, and the angle at which the beam meets that surface."""
        column = self._column[pixels]
        slope = np.arctan(np.gradient(curve.astype(np.float32), STEP_MM)).take(column)
        distance_mm = np.abs(self._z_mm[pixels] - curve.astype(np.float32).take(column))
        return distance_mm * np.maximum(np.cos(slope), 0.5), slope - self._tilt

    def _skin(self, distance_mm: np.ndarray, width_mm: float) -> np.ndarray:
        """A thin layer. Widened to a pixel if need be, and dimmed to match."""
        drawn_mm = max(width_mm, self._pixel_mm)
        return bell(distance_mm / drawn_mm) * (width_mm / drawn_mm)

    def _mirror(self, distance_mm: np.ndarray, incidence: np.ndarray) -> np.ndarray:
        """A smooth surface, which fades as it turns from the beam."""
        lobe = (
            bell(incidence / 0.08) + 0.12 * bell(incidence / 0.7) if self._light else bell(incidence / 0.15)
        )
        return power(self._style.surface_db) * self._skin(distance_mm, 0.014 if self._light else 0.025) * lobe

    def _texture(
        self, pixels: np.ndarray, depth_mm: np.ndarray, along_mm: float, across_mm: float
    ) -> np.ndarray:
        start = int(self._rng.integers(256))
        along = (X_MM * (4 / along_mm)).astype(np.int32) & 255
        across = (depth_mm * (4 / max(across_mm, self._pixel_mm)) + start).astype(np.int32) & 255
        return self._noise.take(across << 8 | along.take(self._column.take(pixels)))

    def _put(
        self, pixels: np.ndarray, label: Label, echo: np.ndarray, loss_per_mm: np.ndarray | float
    ) -> None:
        self.mask.ravel()[pixels] = label
        self.echo.ravel()[pixels] = echo
        self.loss_per_mm.ravel()[pixels] = loss_per_mm

    def _paint_wall(self, inner: np.ndarray, near: np.ndarray) -> None:
        style, uniform = self._style, self._rng.uniform
        outer = self._eye.across(lambda half: half.wall.outer)
        pixels = self._between(outer, inner, near)
        depth_mm, incidence = self._from_surface(outer, pixels)
        height_mm, inner_incidence = self._from_surface(inner, pixels)
        through = depth_mm / (depth_mm + height_mm + 1e-6)
        behind_mm = self._behind_spur_mm[self._column[pixels]]

        # The clear cornea is let into the sclera like a watch glass.
        limbus_mm = (
            -uniform(0.5, 1.1) + uniform(0.1, 0.6) * 4 * through * (1 - through) - uniform(0, 0.5) * through
        )
        scleral = sigmoid((behind_mm - limbus_mm) / uniform(0.12, 0.3))
        cornea_db = style.cornea_db + 5 * bell(incidence / 0.16) - uniform(0, 3) * through
        level_db = cornea_db * (1 - scleral) - style.obliquity_db * (incidence / 0.785) ** 2
        level_db += (0.4 + uniform(0.3, 1.3) * scleral) * self._texture(pixels, through, 0.6, 0.06)
        level_db += uniform(0.6, 1.6) * scleral * self._texture(pixels, depth_mm, 0.25, 0.12)
        conjunctiva_mm = uniform(0.08, 0.25) * sigmoid((behind_mm + 0.3) / 0.3) + 0.04
        level_db -= uniform(1, 6) * scleral * bell(depth_mm / conjunctiva_mm)
        vessels = np.maximum(self._texture(pixels, depth_mm, 0.2, 0.05), 0)
        level_db -= uniform(0, 5) * scleral * vessels * bell((depth_mm - conjunctiva_mm) / 0.05)

        # Clues to the spur, each of them sometimes absent: the meshwork, Schlemm's canal and a bright tip.
        meshwork_mm = uniform(0.35, 0.7)
        ahead = np.clip(-behind_mm / meshwork_mm, 0, 1)
        meshwork = bell(height_mm / (0.17 * (1 - ahead) + 0.01)) * sigmoid(-behind_mm / 0.03) * (ahead < 1)
        canal = bell((behind_mm + uniform(0.05, 0.15)) / 0.1) * bell((height_mm - uniform(0.1, 0.16)) / 0.025)
        level_db += max(uniform(-1, 3), 0) * bell(behind_mm / 0.12) * bell(height_mm / 0.12)
        level_db -= uniform(-1, 5) * meshwork + max(uniform(-8, 12), 0) * canal

        surfaces = self._mirror(depth_mm, incidence) + 0.4 * self._mirror(height_mm, inner_incidence)
        surfaces += 0.15 * self._mirror(depth_mm - 0.06, incidence)  # Bowman's layer
        echo = power(level_db) + surfaces * (1 - 0.85 * scleral)
        self._put(pixels, Label.WALL, echo, 0.25 + scleral * style.sclera_loss_per_mm)
        self.turbidity.ravel()[pixels] = 0.5 * sigmoid((behind_mm - 0.3) / 0.13)

    def _paint_ciliary_body(self, inner: np.ndarray, near: np.ndarray) -> None:
        style, eye, uniform = self._style, self._eye, self._rng.uniform
        back = eye.across(lambda half: half.ciliary.back)
        band = self._between(inner, eye.across(lambda half: half.wall.roof), near)
        pixels = np.concatenate(
            [band, self._between(eye.across(lambda half: half.ciliary.front), back, near)]
        )
        depth_mm, incidence = self._from_surface(inner, pixels)
        height_mm, _ = self._from_surface(back, pixels)
        level_db = style.muscle_db - 0.5 * style.obliquity_db * (incidence / 0.785) ** 2
        level_db += uniform(0.5, 1.6) * self._texture(pixels, depth_mm, 0.3, 0.08)
        level_db += uniform(0, 6) * sigmoid((depth_mm - 0.4) / 0.1)  # the muscle is darker than the processes
        level_db -= style.muscle_db * bell(depth_mm / uniform(0.01, 0.07))  # no sharp edge to the sclera
        if self._light:
            # Under the sclera the pigmented lining shows as a line. Light dies in the folds of the processes.
            behind_mm = self._behind_spur_mm[self._column[pixels]]
            level_db += uniform(2, 10) * bell(height_mm / 0.1) * sigmoid((behind_mm - 0.5) / 0.2)
            level_db -= 25 * np.maximum(depth_mm - 0.35, 0) * sigmoid((0.4 - behind_mm) / 0.2)
            level_db += max(uniform(-4, 14), 0) * self._epithelium(pixels)
        else:
            level_db -= uniform(8, 22) * bell(height_mm / uniform(0.1, 0.22))
            level_db += uniform(1, 3.5) * self._texture(pixels, height_mm, 0.22, 0.1) * bell(height_mm / 0.35)
        # OCT does not show enough of the ciliary body to label it.
        label = Label.BACKGROUND if self._light else Label.CILIARY_BODY
        self._put(pixels, label, power(level_db), style.sclera_loss_per_mm)
        self.turbidity.ravel()[pixels] = 1
        if self._light:
            self.mask.ravel()[band] = Label.WALL

    def _epithelium(self, pixels: np.ndarray) -> np.ndarray:
        """The pigment of the iris carries on from its heel and turns down, which can pass for a bent iris."""
        eye, slope, length_mm = self._eye, self._rng.uniform(0.5, 1.3), self._rng.uniform(0.6, 1.6)
        column = self._column[pixels]
        beyond_mm = eye.across(lambda half: R_MM - R_MM[half.heel])[column]
        heel_mm = eye.across(lambda half: np.full(len(R_MM), half.iris.back[half.heel]))[column]
        across = bell((self._z_mm[pixels] - heel_mm - slope * beyond_mm) / self._rng.uniform(0.06, 0.12))
        return across * bell(beyond_mm / length_mm) * (beyond_mm > -0.03)

    def _paint_iris(self, near: np.ndarray) -> None:
        style, eye, uniform = self._style, self._eye, self._rng.uniform
        front, back = eye.across(lambda half: half.iris.front), eye.across(lambda half: half.iris.back)
        pixels = self._between(front, back, near)
        depth_mm, front_incidence = self._from_surface(front, pixels)
        height_mm, incidence = self._from_surface(back, pixels)
        column = self._column[pixels]
        free = np.clip(eye.across(lambda half: R_MM[half.heel] - R_MM) / uniform(0.02, 0.2), 0, 1).astype(
            np.float32
        )[column]
        rootward = bell(np.minimum(self._behind_spur_mm[column], 0) / 0.35)
        level_db = style.iris_db + (style.muscle_db - style.iris_db + uniform(-2, 2)) * rootward
        level_db += uniform(0.5, 1.5) * self._texture(pixels, height_mm, 0.15, 0.09)
        lobe = 0.9 if self._light else 0.35
        border = self._skin(depth_mm, uniform(0.03, 0.06)) * bell(front_incidence / lobe) * (1 - rootward)
        pigment = self._skin(height_mm, uniform(0.045, 0.11)) * (0.05 + bell(incidence / lobe)) * free
        echo = power(level_db) + power(style.iris_front_db) * border + power(style.pigment_db) * pigment
        self._put(pixels, Label.IRIS, echo, style.iris_loss_per_mm)
        self.turbidity.ravel()[pixels] = 1
        if self._light:  # the pigment stops light
            hidden = self._between(back, back + 0.2, near)
            opacity = np.clip(-self._behind_spur_mm[self._column[hidden]] / 0.5, 0, 1) ** 2
            self.loss_per_mm.ravel()[hidden] += 45 * opacity

    def _paint_lens(self) -> None:
        style, lens, uniform = self._style, self._eye.lens, self._rng.uniform
        front, back = mirror_join(lens.front, lens.front), mirror_join(lens.back, lens.back)
        pixels = self._between(front, back)
        depth_mm, incidence = self._from_surface(front, pixels)
        height_mm, back_incidence = self._from_surface(back, pixels)
        echo = self._mirror(depth_mm, incidence * 0.8) + 0.2 * self._mirror(height_mm, back_incidence)
        if self._eye.implant:
            self._put(pixels, Label.BACKGROUND, echo, 0)
            return
        # Shells of cortex round a nucleus, which cataract brightens.
        shells_mm = [0, 0.06, 0.14, 0.3, uniform(0.45, 0.7), uniform(0.8, 1.1), 1.3, 1.6, 2.0, 2.6]
        shells_db = np.array([2, -3, -3, 2, 5, 0, -2, 0, -2, -3]) + self._rng.normal(0, 1.8, 10)
        shells = power(style.lens_db + np.interp(R_MM, shells_mm, shells_db))
        body = shells[(np.minimum(depth_mm, 0.8 * height_mm) / STEP_MM).astype(np.intp)]
        if not self._light:
            body *= 1 + uniform(20, 300) * bell(incidence / 0.07) * bell((depth_mm - 0.3) / 0.2)
            body += power(style.lens_db + 20) * bell(depth_mm / 0.12) * bell(incidence / 0.4)
        self._put(pixels, Label.LENS, 0.5 * echo + body, 0.1 if self._light else 0.6)


def _deepest(*curves: np.ndarray) -> np.ndarray:
    stacked = np.array(curves)
    return np.where(stacked < NOWHERE_MM, stacked, 0).max(axis=0)
