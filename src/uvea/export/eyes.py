"""From images to eyes, and from a patient's two eyes to a place on the referral list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import Literal

from uvea.export.gonio import GONIO_COLUMNS, combine_angles
from uvea.export.table import Row, rounded

EYE_COLUMNS = (
    *("patient", "eye", "images", "vcdr", "risk", "closed_quadrants", "mechanism"),
    *("measured", "p_glaucoma", "vcdr_difference", "referral"),
    *GONIO_COLUMNS,
)
ASYMMETRY_VCDR = 0.2  # the customary threshold for a suspicious difference between the eyes
RISKS = ("low", "medium", "high")

Referral = Literal["refer", "review", "retake", "none"]


@dataclass(frozen=True)
class Patient:
    name: str
    eyes: dict[str, Row]  # by side: L, R, and "" for the images whose side is unknown
    vcdr_difference: float | None
    referral: Referral

    def eye_rows(self) -> Iterator[Row]:
        shared = {"patient": self.name, "vcdr_difference": self.vcdr_difference, "referral": self.referral}
        return (shared | self.eyes[side] | {"eye": side} for side in "LR" if side in self.eyes)


def patients(rows: Iterable[Row]) -> Iterator[Patient]:
    """Combine rows of results.csv, which must have a patient and be in order of patient."""
    for name, group in groupby(
        (row for row in rows if row["status"] != "skipped"), lambda row: row["patient"]
    ):
        images: dict[str, list[Row]] = {}
        for row in group:
            images.setdefault(row.get("eye", ""), []).append(row)
        eyes = {side: _combine(rows, one_eye=bool(side)) for side, rows in images.items()}
        left, right = (eyes.get(side, {}).get("vcdr") for side in "LR")
        difference = None if left is None or right is None else round(abs(left - right), 4)
        yield Patient(name, eyes, difference, _referral(eyes, difference))


def _combine(images: list[Row], *, one_eye: bool) -> Row:
    ratios = [row["vcdr"] for row in images if "vcdr" in row]
    rated = sorted(
        (row for row in images if "risk" in row),
        key=lambda row: (RISKS.index(row["risk"]), row["p_glaucoma"]),
    )
    eye: Row = {"images": len(images), "measured": len(ratios), "vcdr": median(ratios) if ratios else None}
    if rated:
        # The upper median, so that of two photographs the worse counts. Those of unknown side may show
        # either eye, and a healthy eye must not outvote the other: there the worst counts.
        typical = rated[len(rated) // 2 if one_eye else -1]
        eye |= {name: typical[name] for name in ("p_glaucoma", "risk")}
        eye["vcdr"] = eye["vcdr"] if one_eye else typical.get("vcdr")
    # Scans of unknown side may show both eyes, so their clock hours do not make one ring.
    return rounded(eye | combine_angles(images, one_eye=one_eye))


def _referral(eyes: dict[str, Row], vcdr_difference: float | None) -> Referral:
    risks = [eye.get("risk") for eye in eyes.values()]
    if "high" in risks or any(eye.get("angle_closure") for eye in eyes.values()):
        return "refer"
    closed = any(eye.get("angles_closed") for eye in eyes.values())
    if closed or "medium" in risks or (vcdr_difference or 0) >= ASYMMETRY_VCDR:
        return "review"
    rated = {side for side, eye in eyes.items() if "risk" in eye or eye.get("angles_graded")}
    return "none" if rated >= {"L", "R"} or rated == eyes.keys() else "retake"
