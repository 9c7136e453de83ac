"""From images to eyes, and from a patient's two eyes to a place on the referral list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import Literal

from uvea.export.gonio import GONIO_COLUMNS, combine_angles
from uvea.export.table import Row, rounded
from uvea.export.visits import latest_visit

EYE_COLUMNS = (
    *("patient", "eye", "images", "vcdr", "risk", "closed_quadrants", "mechanism"),
    *("measured", "p_glaucoma", "vcdr_difference", "referral"),
    *GONIO_COLUMNS,
    *("high_risk_images", "date"),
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
    def latest(rows: list[Row]) -> tuple[list[Row], str | None]:
        return latest_visit(rows) if one_eye else (rows, None)  # an earlier one may show the other eye

    # Photographs and scans each have a latest visit: the last at which any could be read.
    photos, photo_date = latest([row for row in images if "vcdr" in row or "risk" in row])
    graded = [row for row in images if any("closed" in angle for angle in row.get("angles", ()))]
    scans, scan_date = latest(graded)
    ratios = [row["vcdr"] for row in photos if "vcdr" in row]
    rated = sorted(
        (row for row in photos if "risk" in row),
        key=lambda row: (RISKS.index(row["risk"]), row["p_glaucoma"]),
    )
    eye: Row = {"images": len(images), "measured": len(ratios), "vcdr": median(ratios) if ratios else None}
    eye["date"] = photo_date if photos else scan_date
    newest, newest_date = latest(images)
    if newest_date and (photos or scans) and not any(row["status"] == "ok" for row in newest):
        eye["outdated"] = 1
    # What an outvoted or earlier image showed still needs a person's look.
    if any("risk" in row for row in images):
        eye["high_risk_images"] = sum(row.get("risk") == "high" for row in images)
    if rated:
        # The upper median, so that of two photographs the worse counts. Those of unknown side may show
        # either eye, and a healthy eye must not outvote the other: there the worst counts.
        typical = rated[len(rated) // 2 if one_eye else -1]
        eye |= {name: typical[name] for name in ("p_glaucoma", "risk")}
        eye["vcdr"] = eye["vcdr"] if one_eye else typical.get("vcdr")
    # Scans of unknown side may show both eyes, so their clock hours do not make one ring.
    eye |= combine_angles(images, one_eye=one_eye) if not scan_date else _angles_at(images, scans)
    return rounded(eye)


def _angles_at(images: list[Row], scans: list[Row]) -> Row:
    """The verdict of the visit at which `scans` were taken, with the angles of all `images` counted."""
    dates, pooled = {row["date"] for row in scans}, combine_angles(images)
    visit = [row for row in images if row.get("date") in dates]  # a volume needs its ungraded frames too
    return combine_angles(visit) | {name: pooled[name] for name in ("angles_graded", "angles_closed")}


def _referral(eyes: dict[str, Row], vcdr_difference: float | None) -> Referral:
    risks = [eye.get("risk") for eye in eyes.values()]
    if "high" in risks or any(eye.get("angle_closure") for eye in eyes.values()):
        return "refer"
    seen = any(eye.get("angles_closed") or eye.get("high_risk_images") for eye in eyes.values())
    if seen or "medium" in risks or (vcdr_difference or 0) >= ASYMMETRY_VCDR:
        return "review"
    if any("outdated" in eye for eye in eyes.values()):
        return "retake"
    rated = {side for side, eye in eyes.items() if "risk" in eye or eye.get("angles_graded")}
    return "none" if rated >= {"L", "R"} or rated == eyes.keys() else "retake"
