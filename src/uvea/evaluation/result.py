"""What an evaluation finds, and its JSON form."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from uvea.stats import ChiSquare, Estimate, Roc


@dataclass(eq=False)
class Figures:
    """The findings for one set of rows: all of them, or one group."""

    metrics: dict[str, Estimate] = field(default_factory=dict)
    parts: dict[str, dict[str, Estimate]] = field(default_factory=dict)  # by class, or by structure
    confusion: np.ndarray | None = None  # rows are the truth
    rows: int = 0
    with_truth: int = 0
    n: int = 0  # rows with both a truth and an answer: the metrics rest on these
    patients: int | None = None
    coverage: Estimate = field(default_factory=Estimate)  # n over with_truth
    # For the plots.
    curves: dict[str, Roc] = field(default_factory=dict, repr=False)
    calibration: list[tuple[float, int, Estimate]] = field(default_factory=list, repr=False)
    pairs: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)  # reference, measured

    def __getitem__(self, metric: str) -> Estimate:
        return self.metrics[metric]

    def flat(self) -> dict[tuple[str, str], Estimate]:
        """Every estimate by (part, metric). The part is empty for those of the whole."""
        parts = [("", self.metrics), *self.parts.items()]
        return {(part, name): estimate for part, metrics in parts for name, estimate in metrics.items()}


@dataclass(eq=False, kw_only=True)
class Evaluation:
    """`evaluation["auc"]` is the estimate over all rows; `evaluation.groups["A"]["auc"]` that of a group."""

    kind: str
    reference: str
    measured: str
    overall: Figures
    headline: tuple[str, ...]  # the metrics that a summary shows
    sources: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # of the confusion matrix
    by: str | None = None
    groups: dict[str, Figures] = field(default_factory=dict)
    between_groups: dict[str, ChiSquare] = field(default_factory=dict)
    unmatched_results: list[str] = field(default_factory=list)
    unmatched_labels: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    per_case: pd.DataFrame | None = field(default=None, repr=False)

    def __getitem__(self, metric: str) -> Estimate:
        return self.overall[metric]

    def estimates(self) -> Iterator[tuple[str, str, str, Estimate]]:
        """Every estimate, after its group, part and name."""
        for group, figures in [("", self.overall), *self.groups.items()]:
            for (part, name), estimate in (figures.flat() | {("", "coverage"): figures.coverage}).items():
                yield group, part, name, estimate

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. The undefined is None."""
        content = self._figures(self.overall)
        if self.by:
            content["by"] = self.by
            content["groups"] = {name: self._figures(figures) for name, figures in self.groups.items()}
            content["between_groups"] = {name: asdict(test) for name, test in self.between_groups.items()}
        return content | {
            "unmatched": {"results": self.unmatched_results, "labels": self.unmatched_labels},
            "settings": {"kind": self.kind, "reference": self.reference, "measured": self.measured}
            | self.settings,
            "notes": self.notes,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def _figures(self, figures: Figures) -> dict[str, Any]:
        content: dict[str, Any] = _estimates({**figures.metrics, "coverage": figures.coverage})
        content |= {
            "n": figures.n,
            "rows": figures.rows,
            "without_truth": figures.rows - figures.with_truth,
            "unanswered": figures.with_truth - figures.n,
            "patients": figures.patients,
        }
        if figures.confusion is not None:
            content["confusion"] = {"classes": self.classes, "counts": figures.confusion.tolist()}
        if figures.parts:
            parts = {name: _estimates(metrics) for name, metrics in figures.parts.items()}
            content["classes" if self.classes else "structures"] = parts
        return content


def _estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate_json(each) for name, each in estimates.items()}


def estimate_json(estimate: Estimate) -> dict[str, Any]:
    return (
        {"value": estimate.value, "low": estimate.low, "high": estimate.high}
        | ({} if estimate.p is None else {"p": estimate.p})
        | ({"reason": estimate.reason} if estimate.reason else {})
    )
