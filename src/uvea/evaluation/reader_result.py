"""What a reader study finds, and its JSON form."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any

import pandas as pd

from uvea.evaluation.result import estimate_json
from uvea.stats import ChiSquare, Estimate


@dataclass
class ReaderFigures:
    """One reader's answers to one question in one round."""

    answered: int
    missing: int
    metrics: dict[str, Estimate] = field(default_factory=dict)
    against_model: ChiSquare | None = None
    groups: dict[str, Estimate] = field(default_factory=dict)  # accuracy, or without a truth the share of yes
    between_groups: ChiSquare | None = None


@dataclass
class Pair:
    """Two readers' agreement on the `n` cases that both answered."""

    readers: tuple[str, str]
    n: int
    missing: int
    metrics: dict[str, Estimate]


@dataclass
class Panel:
    """All the people who answered one question in one round. The model is not among them."""

    readers: dict[str, ReaderFigures]
    metrics: dict[str, Estimate]
    between_readers: ChiSquare | None
    pairs: list[Pair]


@dataclass
class Change:
    """A later round minus the first, on the cases that a reader answered in both."""

    mean: Estimate
    readers: dict[str, Estimate]


@dataclass
class QuestionFigures:
    cases: int
    has_truth: bool
    rounds: dict[str, Panel]
    model: ReaderFigures | None
    gain: dict[str, Change]  # in accuracy, by round


@dataclass
class Timing:
    """Seconds a case, in one round."""

    mean: Estimate  # of the people
    readers: dict[str, Estimate]
    medians: dict[str, float]
    change: Change | None


@dataclass(eq=False)
class ReaderEvaluation:
    """`found.questions["closed"].rounds["unaided"].metrics["accuracy"]` is the mean of the readers."""

    questions: dict[str, QuestionFigures]
    seconds: dict[str, Timing]  # by round
    model: str | None  # its name among the readers
    by: str | None
    notes: list[str]
    title: str = "Reader study"
    sources: list[str] = field(default_factory=list)
    answers: pd.DataFrame | None = field(default=None, repr=False)  # of a study that uvea ran

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: the fields as they nest, with each `metrics` merged into its owner."""
        return {
            name: _plain(getattr(self, name)) for name in ("questions", "seconds", "model", "by", "notes")
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def estimates(self) -> Iterator[tuple[str, str, str, Estimate]]:
        """Every estimate, after its question (or "seconds"), its place within that, and its name."""
        for group, figures in [*self.questions.items(), ("seconds", self.seconds)]:
            for (*part, name), estimate in _leaves(figures, ()):
                yield group, "/".join(part), name, estimate


def _members(value: Any) -> dict[str, Any]:
    members = dict(vars(value))
    return members.pop("metrics", {}) | members


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return estimate_json(value)
    if isinstance(value, ChiSquare):
        return asdict(value)
    if is_dataclass(value):
        value = _members(value)
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Estimate]]:
    if isinstance(value, Estimate):
        yield path, value
    elif isinstance(value, list):
        for pair in value:
            yield from _leaves(pair.metrics, (*path, " and ".join(pair.readers)))
    elif is_dataclass(value) or isinstance(value, dict):
        for name, each in (value if isinstance(value, dict) else _members(value)).items():
            yield from _leaves(each, (*path, name))
