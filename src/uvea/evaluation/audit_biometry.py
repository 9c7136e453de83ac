"""The audit's biometry: what uvea measures in real images, beside what it measures in synthetic ones."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from uvea import stats
from uvea.analysis import Analyzer
from uvea.evaluation.findings import estimates_table
from uvea.evaluation.summary import TextTable
from uvea.images import read_image
from uvea.images.read import DECODE_SIDE_PX
from uvea.modality import is_flat_artwork
from uvea.synthesis.crops import SCANS
from uvea.threads import in_threads
from uvea.training.angle_labels import with_facts

_MOST_MEASURED = 200
_SHARES = {"disc_read": "Disc can be read", "spur_found": "Spur found", "closed": "Closed"}
_MEASURES = {
    "vcdr": "VCDR",
    "area_cdr": "Area ratio",
    "aod500_mm": "AOD500, mm",
    "tisa750_mm2": "TISA750, mm²",
    "it750_mm": "IT750, mm",
}


def compare_biometry(
    real: pd.DataFrame, synthetic: pd.DataFrame, modality: str
) -> tuple[dict[str, dict[str, stats.Estimate]], list[TextTable]]:
    """Of a sample of each. Millimetres are given only where a manifest or a header has the scale."""
    if modality not in ("fundus", *SCANS):
        return {}, []
    analyzer = Analyzer()

    def measure(row: Any) -> list[dict[str, Any]]:
        image = read_image(row.file, min_side_px=DECODE_SIDE_PX)
        if is_flat_artwork(image.pixels):
            return []
        result = analyzer(replace(with_facts(row, image), modality=modality))  # type: ignore[arg-type]
        if modality not in SCANS:
            return [{"disc_read": result.vcdr is not None, "vcdr": result.vcdr, "area_cdr": result.area_cdr}]
        angles = [angle.columns() | {"spur_found": angle.spur_x_px is not None} for angle in result.angles]
        return angles or [{"spur_found": False}]

    figures = {}
    for name, rows in {"real": real, "synthetic": synthetic}.items():
        sample = rows.sample(min(len(rows), _MOST_MEASURED), random_state=0)
        measured = pd.DataFrame(
            [each for found in in_threads(measure, sample.itertuples()) for each in found]
        )
        figures[name] = dict(_figures(measured))
    labels = _SHARES | {
        f"{name}{ending}": f"{label}: {words}"
        for name, label in _MEASURES.items()
        for ending, words in (("", "mean"), ("_sd", "standard deviation"))
    }
    table = estimates_table(f"Biometry, of up to {_MOST_MEASURED} images each", figures, labels)
    return {f"biometry_{name}": own for name, own in figures.items()}, [table]


def _figures(measured: pd.DataFrame) -> Iterator[tuple[str, stats.Estimate]]:
    for name in measured.columns.intersection([*_SHARES, *_MEASURES]):
        if len(known := measured[name].dropna().astype(float)):
            yield name, stats.proportion(known) if name in _SHARES else stats.mean(known)
        if name in _MEASURES and len(known) > 1:
            yield f"{name}_sd", stats.standard_deviation(known)
