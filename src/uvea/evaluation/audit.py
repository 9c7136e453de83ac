"""Is a synthetic set like the real one, as varied, and free of copies?"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uvea import stats
from uvea.errors import UveaError
from uvea.evaluation.audit_biometry import compare_biometry
from uvea.evaluation.audit_sets import ImageSet, Seen, open_sets
from uvea.evaluation.findings import Findings, Picture, estimates_table
from uvea.evaluation.plots import draw_embedding, draw_likeness
from uvea.evaluation.wording import rounded
from uvea.images import ImageError
from uvea.output_folder import Progress
from uvea.stats.distributions import diversity, kid, precision_and_recall
from uvea.synthesis.copies import CopyFinder, Nearest, copy_threshold
from uvea.synthesis.features import FEATURES, standardised
from uvea.threads import in_threads

_MOST_DRAWN, _MOST_SHOWN, _LEAST_SHOWN = 600, 200, 6
_FEW = 200
_SHOWN_PX = 192
_LABELS = {
    "kid": "KID: 0 if the sets are alike",
    "precision": "Precision: synthetic images among the real",
    "recall": "Recall: real images among the synthetic",
    "diversity": "Diversity: 1 if as varied as the real",
    "copied": "Copies: their share",
}


@dataclass(frozen=True, eq=False)
class _Searched:
    """One synthetic image."""

    row: int
    nearest: Nearest | None = None
    features: np.ndarray | None = None
    reason: str | None = None  # why it could not be read


def audit(
    real: str | os.PathLike[str],
    synthetic: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    progress: Progress = lambda done, total: None,
) -> Findings:
    """Compare two folders or manifests, and write `report.html`, `audit.json` and `nearest.csv` to `out`."""
    ours, theirs, modality = open_sets(real, synthetic)
    done = count(1)

    def advance() -> None:
        progress(next(done), len(ours.rows) + len(theirs.rows))

    known = _see_all(ours, advance)
    if all(each.uncut for each in known):
        raise UveaError(f"{real}: no angle was found in these scans. Mark the spurs in a manifest.")
    finder = CopyFinder([each.evidence for each in known])
    patients = ours.rows["patient"].to_numpy()[[each.row for each in known]]
    by_chance = finder.between(patients, np.flatnonzero([not each.uncut for each in known]))
    threshold = copy_threshold(by_chance)
    searched = list(_search_all(theirs, finder, advance))
    table = pd.DataFrame([_row(each, theirs, ours, known, threshold) for each in searched])
    table = table.reindex(columns=["file", "nearest", "distance", "copy", "reason"]).astype({"copy": "Int64"})
    judged = table["copy"].dropna().astype(int)

    sets = standardised(
        np.array([each.features for each in known if each.features is not None]),
        np.array([each.features for each in searched if each.features is not None]),
    )
    figures = {"kid": kid(*sets), **precision_and_recall(*sets), "diversity": diversity(*sets)}
    figures["copied"] = stats.proportion(judged)
    readable = theirs.rows.loc[[each.row for each in searched if each.nearest]]
    biometry, biometry_tables = compare_biometry(ours.rows, readable, modality)
    facts = {
        "real": sum(not each.uncut for each in known),
        "synthetic": len(table),
        "failed": len(table) - len(judged),
    }
    facts |= {"copies": int(judged.sum())}
    findings = Findings(
        title="Audit",
        subject="synthetic images against real ones",
        summary=f"{judged.sum():,} of {len(judged):,} synthetic images copy one of "
        f"{len({each.row for each in known}):,} real ones.",
        figures={"": figures, **biometry},
        facts={**facts, "copy_distance": round(1 - threshold, 4), "features": FEATURES, "modality": modality},
        tiles=[
            ("Copies", f"{judged.sum():,}", ""),
            *((_LABELS[name].partition(":")[0], *rounded(figures[name])) for name in list(figures)[:-1]),
        ],
        tables=[estimates_table("The two sets", {"value": figures}, _LABELS), *biometry_tables],
        notes=list(_notes(facts, ours, sets, by_chance, threshold)),
        plots=[
            *draw_embedding(*(each[:_MOST_DRAWN] for each in sets)),
            *draw_likeness(1 - by_chance, table["distance"].dropna().to_numpy(), 1 - threshold),
        ],
        pictures=list(_side_by_side(table, searched, theirs, ours, known)),
        files={"nearest.csv": table},
    )
    findings.write(out, "audit", [real, synthetic])
    return findings


def _see_all(real: ImageSet, advance: Callable[[], None]) -> list[Seen]:
    known = []
    for seen in in_threads(real.see, real.rows.itertuples()):
        if isinstance(seen, ImageError):
            raise UveaError(
                f"{seen}. A copy of it would be missed, so mend it or take it out of the real set."
            )
        known += seen
        advance()
    return known


def _search_all(synthetic: ImageSet, finder: CopyFinder, advance: Callable[[], None]) -> Iterator[_Searched]:
    def search(row: Any) -> list[_Searched]:
        if isinstance(seen := synthetic.see(row), ImageError):
            return [_Searched(row.Index, reason=seen.reason)]
        return [_Searched(row.Index, finder.nearest(each.evidence), each.features) for each in seen]

    for searched in in_threads(search, synthetic.rows.itertuples()):
        yield from searched
        advance()


def _row(
    one: _Searched, synthetic: ImageSet, real: ImageSet, known: list[Seen], threshold: float
) -> dict[str, Any]:
    row = {"file": synthetic.rows["file"][one.row], "reason": one.reason}
    if one.nearest:
        row["nearest"] = real.rows["file"][known[one.nearest.index].row]
        row["distance"], row["copy"] = (
            round(1 - max(one.nearest.likeness, 0), 4),
            int(one.nearest.likeness >= threshold),
        )
    return row


def _side_by_side(
    table: pd.DataFrame, searched: list[_Searched], synthetic: ImageSet, real: ImageSet, known: list[Seen]
) -> Iterator[Picture]:
    """Every suspect, and if they are few, the nearest of the rest."""
    shown = int(np.clip(table["copy"].sum(), _LEAST_SHOWN, _MOST_SHOWN))
    for number in table["distance"].dropna().nsmallest(shown).index:
        row, nearest = table.loc[number], searched[number].nearest
        assert nearest is not None
        source = real.view(known[nearest.index].row, known[nearest.index].part, _SHOWN_PX)
        caption = (
            f"{'A copy' if row['copy'] else 'No copy'}, at {row['distance']:.2f}: {Path(row['file']).name}, "
            f"beside {Path(row['nearest']).name}{', mirrored' * nearest.mirrored}"
        )
        pair = synthetic.view(searched[number].row, 0, _SHOWN_PX), source[:, :: -1 if nearest.mirrored else 1]
        yield Picture(caption, np.hstack(pair))


def _notes(
    facts: dict[str, int],
    real: ImageSet,
    sets: tuple[np.ndarray, ...],
    by_chance: np.ndarray,
    threshold: float,
) -> Iterator[str]:
    yield (
        f"KID, precision, recall and diversity are of {len(sets[0]):,} real and {len(sets[1]):,} synthetic "
        f"pictures at {real.side_px} px. The features are {FEATURES}. Published KIDs use Inception's, and "
        "do not compare."
    )
    yield f"An image is a copy if its distance is at most {1 - threshold:.2f}. " + (
        f"Real patients lie a median of {1 - np.median(by_chance):.2f} from the nearest other."
        if len(by_chance)
        else "There are too few real patients to calibrate that by."
    )
    yield "Finding no copy does not prove that a set is anonymous."
    if real.cut:
        yield f"The real scans were cut into {facts['real']:,} angles, and also searched whole."
    if facts["real"] < _FEW:
        yield f"Only {facts['real']} real pictures: the figures are rough, and so few invite copying."
    if facts["failed"]:
        yield f"{facts['failed']:,} synthetic files could not be read. See `reason` in nearest.csv."
    if facts["copies"] > _MOST_SHOWN:
        yield f"The page shows the nearest {_MOST_SHOWN} suspects. All are in nearest.csv."
