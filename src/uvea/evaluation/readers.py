"""Several readers, and perhaps a model, on the same cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pandas as pd

from uvea import stats
from uvea.evaluation.cases import Options, compare_shares
from uvea.evaluation.reader_result import (
    Change,
    Pair,
    Panel,
    QuestionFigures,
    ReaderEvaluation,
    ReaderFigures,
    Timing,
)
from uvea.evaluation.readings import YES_NO, Columns, Question, Readings
from uvea.tables import TableSource

MAX_PAIRED_READERS = 20


def evaluate_readers(
    table: TableSource,
    *,
    reader: str | None = None,
    case: str | None = None,
    answer: str | None = None,
    truth: str | None = None,
    question: str | None = None,
    round: str | None = None,
    seconds: str | None = None,
    columns: Sequence[str] = (),
    model: str | None = None,
    **options: Unpack[Options],
) -> ReaderEvaluation:
    """Accuracy, agreement, time and the gain from assistance, for each question and round.

    The table has a row for each answer. `reader` to `seconds` name its columns, and each defaults to the
    column of its own name; only the first three must exist. A table with a row for each case instead lists
    its readers' `columns`. The reader called `model` is compared with the people, and is not one of them.
    Cases are split `by` a column called `source` unless another is named.
    """
    readings = Readings(
        table, Columns(reader, case, answer, truth, question, round, seconds), columns, model, options
    )
    seed = options.get("seed", 0)
    questions = {each.name: _Marker(each, readings.model, seed).mark() for each in readings.questions()}
    notes = readings.cases.notes
    if readings.rows["reader"].nunique() > MAX_PAIRED_READERS + bool(readings.model):
        notes.append(f"Pairs are not listed for more than {MAX_PAIRED_READERS} readers.")
    return ReaderEvaluation(
        questions,
        _timings(readings, seed),
        readings.model,
        readings.by,
        notes,
        sources=readings.cases.sources,
    )


@dataclass(frozen=True)
class _Marker:
    question: Question
    model_name: str | None
    seed: int

    def mark(self) -> QuestionFigures:
        question = self.question
        rounds = list(question.rounds.items())
        return QuestionFigures(
            cases=len(question.truth),
            has_truth=self._has_truth,
            rounds={name: self._panel(readers) for name, readers in rounds},
            model=None if question.model is None else self._reader(question.model),
            gain={name: self._gain(rounds[0][1], later) for name, later in rounds[1:] if self._has_truth},
        )

    @property
    def _has_truth(self) -> bool:
        return bool((self.question.truth >= 0).any())

    def _sampling(self, cases: np.ndarray) -> dict[str, Any]:
        return {"patients": self.question.patients[cases], "seed": self.seed}

    def _scores(self, answers: np.ndarray) -> np.ndarray:
        """1 for right, 0 for wrong, and NaN without an answer or a truth."""
        truth = self.question.truth
        return np.where((answers >= 0) & (truth >= 0), answers == truth, np.nan)

    def _share(self, scores: np.ndarray) -> stats.Estimate:
        known = ~np.isnan(scores)
        return stats.proportion(scores[known], **self._sampling(known))

    def _compare(self, samples: Sequence[np.ndarray]) -> stats.ChiSquare:
        patients = self.question.patients
        return compare_shares(
            [(each[~np.isnan(each)], patients[~np.isnan(each)]) for each in samples], self.seed
        )

    def _difference(self, first: np.ndarray, second: np.ndarray) -> stats.Estimate:
        both = ~np.isnan(first + second)
        return stats.mcnemar(first[both], second[both], **self._sampling(both))

    def _reader(self, answers: np.ndarray, model: np.ndarray | None = None) -> ReaderFigures:
        question, scores = self.question, self._scores(answers)
        figures = ReaderFigures(answered=int(np.sum(answers >= 0)), missing=int(np.sum(answers < 0)))
        metrics = figures.metrics
        if self._has_truth:
            metrics["accuracy"] = self._share(scores)
            metrics["accuracy_with_missing"] = self._share(np.where(question.truth >= 0, scores == 1, np.nan))
            if question.classes == YES_NO:
                for name, side in (("sensitivity", 1), ("specificity", 0)):
                    metrics[name] = self._share(np.where(question.truth == side, scores, np.nan))
            if model is not None:
                metrics["minus_model"] = self._difference(scores, self._scores(model))
                figures.against_model = self._compare([scores, self._scores(model)])
        elif question.classes == YES_NO:
            scores = np.where(answers >= 0, answers, np.nan)
            metrics["proportion"] = self._share(scores)
        if metrics and question.groups:
            samples = {name: np.where(cases, scores, np.nan) for name, cases in question.groups.items()}
            figures.groups = {name: self._share(sample) for name, sample in samples.items()}
            figures.between_groups = self._compare(list(samples.values()))
        return figures

    def _panel(self, readers: dict[str, np.ndarray]) -> Panel:
        question, grid = self.question, np.array(list(readers.values()))
        patients, metrics, between = question.patients, {}, None
        if self._has_truth:
            scores = self._scores(grid)
            known = ~np.isnan(scores)
            metrics["accuracy"] = stats.mean_of_readers(scores, patients=patients).clip(0, 1)
            metrics["pooled_accuracy"] = stats.proportion(
                scores[known], **self._sampling(np.nonzero(known)[1])
            )
            between = self._compare(list(scores))
            if question.model is not None:
                lead = scores - self._scores(question.model)
                metrics["minus_model"] = stats.mean_of_readers(lead, patients=patients, test=True).clip(-1, 1)
        metrics["kappa"] = stats.fleiss_kappa(grid, len(question.classes), patients=patients, seed=self.seed)
        paired = list(readers.items()) if len(readers) <= MAX_PAIRED_READERS else []
        if self.model_name and question.model is not None:
            paired.append((self.model_name, question.model))
        return Panel(
            {name: self._reader(answers, question.model) for name, answers in readers.items()},
            metrics,
            between,
            [
                self._pair((one, other), first, second)
                for (one, first), (other, second) in combinations(paired, 2)
            ],
        )

    def _pair(self, names: tuple[str, str], first: np.ndarray, second: np.ndarray) -> Pair:
        classes = max(len(self.question.classes), 2)
        both, either = (first >= 0) & (second >= 0), (first >= 0) | (second >= 0)
        found = counted = stats.kappas(first[both], second[both], classes, **self._sampling(both))
        if (either & ~both).any():  # no answer is then an answer of its own, which disagrees with any other
            counted = stats.kappas(
                first[either] + 1, second[either] + 1, classes + 1, **self._sampling(either)
            )
        metrics = {
            "agreement": found["agreement"],
            "kappa": found["kappa"],
            "kappa_with_missing": counted["kappa"],
        }
        return Pair(names, int(both.sum()), int(np.sum(~both)), metrics)

    def _gain(self, before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> Change:
        scores = {
            name: (self._scores(after[name]), self._scores(before[name])) for name in after if name in before
        }
        changes = np.reshape(
            [later - first for later, first in scores.values()], (-1, len(self.question.truth))
        )
        return Change(
            stats.mean_of_readers(changes, patients=self.question.patients, test=True).clip(-1, 1),
            {name: self._difference(*pair) for name, pair in scores.items()},
        )


def _timings(readings: Readings, seed: int) -> dict[str, Timing]:
    """A case's time is on each of its questions' rows."""
    timed = readings.rows.dropna(subset="seconds")
    patients = timed.groupby("case")["patient"].first()

    def means(grid: pd.DataFrame, *, skewed: bool) -> dict[str, stats.Estimate]:
        known = {str(name): column.dropna() for name, column in grid.items()}
        return {
            name: stats.mean(values, patients=patients[values.index], seed=seed, skewed=skewed)
            for name, values in known.items()
        }

    timings, first = {}, None
    for name, rows in readings.rounds(timed):
        grid = rows.pivot_table("seconds", "case", "reader", sort=False).reindex(patients.index)
        people, change = grid.loc[:, grid.columns != readings.model], None
        if first is None:
            first = people
        else:
            longer = (people - first).reindex(columns=people.columns)
            change = Change(
                stats.mean_of_readers(longer.T, patients=patients, test=True), means(longer, skewed=False)
            )
        medians = {str(reader): float(median) for reader, median in grid.median().items()}
        mean = stats.mean_of_readers(people.T, patients=patients).clip(0, np.inf)
        timings[name] = Timing(mean, means(grid, skewed=True), medians, change)
    return timings
