"""A result with a person's marks in place of the model's. All that rests on them is measured again."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from uvea.analysis import Result
from uvea.angle.result import AngleResult, AnteriorResult, Tracing
from uvea.angle.scan import measure_tracing
from uvea.angle.views import HIDDEN
from uvea.errors import UveaError
from uvea.fundus.disc import window_round
from uvea.fundus.measure import with_outlines
from uvea.fundus.result import FundusResult
from uvea.fundus.risk import glaucoma_score, risk_band
from uvea.images import EyeImage
from uvea.images.margins import Content, find_content
from uvea.images.spacing import checked_spacing
from uvea.models import Model
from uvea.review.outlines import checked_outlines
from uvea.review.record import Marks
from uvea.translation.generate import generate

_OF_THE_PICTURE = (
    "modality",
    "note",
    "eye",
    "shown_eye",
    "p_gradable",
    "quality",
    "quality_problems",
    "field_box_px",
    "harmonized",
)  # and not of its outlines
_SAME_PX = 0.01  # processors differ in their last digits


@dataclass(frozen=True, eq=False)
class Analysed:
    """An image and the model's own result."""

    image: EyeImage
    automatic: Result
    models: Mapping[str, Model]

    @cached_property
    def marks(self) -> Marks:
        """What the model drew."""
        result = self.automatic
        marks = Marks(modality=result.modality or "")
        if result.disc_outline_px is not None and result.cup_outline_px is not None:
            marks |= Marks(disc=result.disc_outline_px.tolist(), cup=result.cup_outline_px.tolist())
        if tracing := result.tracing:
            png = cv2.imencode(".png", np.where(tracing.visible, tracing.mask, np.uint8(HIDDEN)))[1]
            marks |= Marks(
                spurs={side: None if xy is None else xy.tolist() for side, xy in tracing.spurs_px.items()},
                tissue_png=b64encode(png.tobytes()).decode(),
                tissue_box_px=tracing.box_px.ravel().tolist(),
                apparent_mm=tracing.apparent_mm.tolist(),
            )
        return marks

    def redrawn(self, marks: Marks, drawn: Marks) -> Marks:
        """`marks` with what a person has `drawn`, checked.

        Raises:
            UveaError: What is drawn cannot be an eye's.
        """
        marks = marks.copy()
        if marks["modality"] == "fundus":
            if "disc" in drawn and not _same_outlines(marks, drawn):
                disc, cup = checked_outlines(drawn["disc"], drawn.get("cup", []), self.image.size_px)
                marks |= Marks(disc=disc.tolist(), cup=cup.tolist())
            return marks
        if spurs := drawn.get("spurs"):
            seen = {side: xy for side, xy in spurs.items() if xy is not None}
            if any(
                not (0 <= at <= end - 1)
                for xy in seen.values()
                for at, end in zip(xy, self.image.size_px, strict=True)
            ):
                raise UveaError("The spur must lie in the picture.")
            # In a scan of one angle, a spur put on the other side moves the angle there.
            marks["spurs"] = spurs if len(self.marks["spurs"]) == 2 else {**seen} or spurs
        if "spacing_mm" in drawn:
            marks["spacing_mm"] = list(checked_spacing(tuple(drawn["spacing_mm"])))
        if "refraction" in drawn:
            marks["refraction"] = drawn["refraction"]
        return marks

    def reviewed(self, marks: Marks, *, rejected: bool = False) -> tuple[EyeImage, Result]:
        """The image with the facts that the marks state, and its result."""
        stated: dict[str, Any] = {
            "spacing_mm": tuple(marks.get("spacing_mm", ())),
            "refraction": marks.get("refraction"),
        }
        image = replace(self.image, **{name: value for name, value in stated.items() if value})
        if rejected:
            return image, self._withdrawn("rejected in review").with_scale_of(image)
        if "spurs" in marks:
            return image, self._scan(image, marks)
        if _same_outlines(marks, self.marks):
            return image, self.automatic
        return image, self._fundus(marks) if "disc" in marks else self._withdrawn("ungradable in review")

    def _withdrawn(self, reason: str) -> Result:
        measures = (each for kind in (FundusResult, AnteriorResult) for each in fields(kind))
        blank = Result(status="ungradable")
        cleared: dict[str, Any] = {
            each.name: getattr(blank, each.name) for each in measures if each.name not in _OF_THE_PICTURE
        }
        angles = tuple(
            AngleResult(side=angle.side, status="ungradable", reason=reason, clock_hour=angle.clock_hour)
            for angle in self.automatic.angles
        )
        cleared |= {"status": "ungradable", "reason": reason, "angles": angles}
        return replace(self.automatic, **cleared)

    def _fundus(self, marks: Marks) -> Result:
        disc, cup = np.array(marks["disc"]), np.array(marks["cup"])
        result = with_outlines(replace(self._withdrawn(""), status="ok"), disc, cup)
        if (p := self.automatic.p_glaucoma) is None:
            return replace(
                result, reason="outlined in review; no risk, since the model cannot read this disc"
            )
        model = self.models["glaucoma"]
        # It reads the view that the disc frames, and not the cup.
        if not _same(marks["disc"], self.marks["disc"]):
            # Only the change is new, so a disc that is barely moved keeps the risk that it had.
            odds_ratio = float(np.exp(model.settings["slope"] * (self._score(disc) - self._own_score)))
            p = p * odds_ratio / (p * odds_ratio + 1 - p)
        return replace(result, p_glaucoma=p, risk=risk_band(model, p))

    def _score(self, disc: np.ndarray) -> float:
        window = window_round(self.image.from_input_px(disc) - self._as_scored.origin_px)
        return glaucoma_score(self.models["glaucoma"], self._as_scored.pixels, window)

    @cached_property
    def _own_score(self) -> float:
        return self._score(np.array(self.marks["disc"]))

    @cached_property
    def _as_scored(self) -> Content:
        content = find_content(self.image.pixels)
        if self.automatic.harmonized:
            return content.of(generate(self.models["translation"], self.image.pixels, content))
        return content

    def _scan(self, image: EyeImage, marks: Marks) -> Result:
        own, modality = self.automatic.tracing, self.automatic.modality
        assert own is not None and (modality == "asoct" or modality == "ubm")
        tracing = tracing_of(marks)
        unmoved = {
            side: confidence
            for side, confidence in own.confidence.items()
            if _same(marks["spurs"].get(side), self.marks["spurs"][side])
        }
        left, right = (own.spurs_px.get(side) for side in ("left", "right"))
        span_px = None if left is None or right is None else right - left
        scan = measure_tracing(
            image, replace(tracing, confidence=unmoved, span_px=span_px), modality, self.models
        )
        return self.automatic.with_scan(scan).with_scale_of(image)


def tracing_of(marks: Marks) -> Tracing:
    mask, visible = _decoded(marks["tissue_png"])
    spurs: dict[Any, Any] = {side: xy and np.array(xy) for side, xy in sorted(marks["spurs"].items())}
    return Tracing(
        mask=mask,
        visible=visible,
        box_px=np.reshape(marks["tissue_box_px"], (2, 2)),
        apparent_mm=np.array(marks["apparent_mm"]),
        spurs_px=spurs,
    )


@lru_cache(maxsize=2)  # a drag measures the same tissue again and again
def _decoded(png: str) -> tuple[np.ndarray, np.ndarray]:
    labels = np.asarray(cv2.imdecode(np.frombuffer(b64decode(png), np.uint8), cv2.IMREAD_UNCHANGED))
    visible = labels != int(HIDDEN)
    return labels * visible, visible


def _same(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=0, atol=_SAME_PX)


def _same_outlines(first: Marks, second: Marks) -> bool:
    return _same(first.get("disc"), second.get("disc")) and _same(first.get("cup"), second.get("cup"))
