"""Calls or scores against the true class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from uvea import stats
from uvea.errors import UveaError
from uvea.evaluation import classes
from uvea.evaluation.cases import Cases, Measure, Options
from uvea.evaluation.result import Evaluation, Figures
from uvea.stats import Estimate
from uvea.stats.arrays import subset
from uvea.tables import TableSource, numbers

SAME_DATA = "chosen on the same data"


@dataclass(eq=False)
class _Test:
    """One diagnostic test: its call for each row, and its score if it has one, higher for positive."""

    name: str
    calls: np.ndarray | None = None
    score: np.ndarray | None = None
    sign: int = 1  # -1 if the column's own values are lower for positive
    is_probability: bool = False


def evaluate_diagnostic(
    table: TableSource,
    truth: str,
    *,
    prediction: str | None = None,
    score: str | Sequence[str] = (),
    compare: str | None = None,
    positive: str | Sequence[str] = (),
    categories: Sequence[str] = (),
    threshold: float | None = None,
    lower_is_positive: bool = False,
    specificity: float = 0.95,
    **options: Unpack[Options],
) -> Evaluation:
    """Accuracy, sensitivity, specificity, PPV, NPV, F1 and MCC; with a score also ROC and calibration.

    Args:
        table: A CSV or xlsx file, or a DataFrame.
        truth: The column of true classes.
        prediction: The column of called classes.
        score: The column of scores, or one column for each of `categories`.
        compare: A second score, or else a second prediction, to test against the first.
        positive: The labels that count as positive, where they are not yes and no.
        categories: Every class, in order. Of two, the second is positive.
        threshold: Scores at or past it are positive. By default 0.5 for scores from 0 to 1,
            and for others the best cut-off.
        lower_is_positive: Low scores point to disease, as with TISA750.
        specificity: The specificity at which to give the sensitivity.
    """
    scores, positive = ([names] if isinstance(names, str) else list(names) for names in (score, positive))
    _check_call(prediction, scores, compare, positive, categories, threshold, specificity)
    cases = Cases(table, [truth, prediction, compare, *scores], options)
    for name in filter(None, [prediction, compare, *scores]):
        cases.require_two(truth, name)
    cases.blank_abstentions(
        [truth, prediction, compare, *scores], [*positive, *(categories or _classes_of(scores))]
    )

    called = [name for name in (prediction, None if scores else compare) if name]
    if categories or len(scores) > 1:
        coding = classes.listed(categories or _classes_of(scores))
    else:
        columns = [(cases.truth_table(truth), truth), *((cases.answer_table(name), name) for name in called)]
        coding = classes.infer(columns, positive, scored=bool(scores))
    count = len(coding.names)
    if scores and len(scores) != count and (count, len(scores)) != (2, 1):
        raise UveaError(f"there are {count} classes. Give --score for each, in order, or use --positive.")
    cases.notes += [coding.note] if coding.note else []

    true = cases.truth(truth, coding.read).to_numpy(float)
    calls = {name: cases.answer(name, coding.read).to_numpy(float) for name in called}
    tests = [_Test(name, calls[name]) for name in called]
    sign = -1 if lower_is_positive else 1
    scored = [*scores, compare] if scores and compare else scores
    values = {name: sign * cases.answer(name, numbers).to_numpy() for name in scored}
    has_truth = ~np.isnan(true)
    answered = np.asarray(~np.isnan([*calls.values(), *values.values()]).any(axis=0))
    usable = has_truth & answered

    settings: dict[str, Any] = {"compare": compare}
    if len(scores) > 1:
        matrix = np.stack(list(values.values()), axis=1)
        tests = tests or [_Test(", ".join(scores), calls=matrix.argmax(axis=1))]
        measure = _several_classes(true, tests, coding.names, matrix)
    elif count > 2:
        measure = _several_classes(true, tests, coding.names, None)
    else:
        if scores:
            given = tests[0].calls if tests else None
            tests = [_Test(name, given if name == scores[0] else None, values[name], sign) for name in scored]
            found = [_apply_cutoff(test, true, usable, threshold, cases.notes) for test in tests]
            settings |= found[0] | {"lower_is_positive": lower_is_positive, "fixed_specificity": specificity}
        if missed := np.sum(true[~answered] == 1):
            cases.notes.append(
                f"Positive cases without an answer, and so not in the sensitivity: {missed:,}."
            )
        measure = _two_classes(true, tests, specificity)
    if compare:
        cases.notes.append(f"A difference is {tests[0].name} minus {compare}, on the rows that both answer.")

    right = true == tests[0].calls
    shares = {"accuracy": (right, usable)}
    if count == 2:
        shares |= {"sensitivity": (right, true == 1), "specificity": (right, true == 0)}
    evaluation = cases.evaluate(
        measure,
        has_truth=has_truth,
        answered=answered,
        shares=None if tests[0].calls is None else shares,
        settings=settings,
        kind="diagnostic",
        reference=truth,
        measured=tests[0].name,
        headline=("auc", "sensitivity", "specificity", "accuracy"),
        classes=coding.names,
    )
    if (evaluation.overall.metrics.get("auc", Estimate()).high or 1) < 0.5:
        evaluation.notes.append(
            "The AUC is below 0.5: the score runs the other way. See --lower-is-positive."
        )
    return evaluation


def _classes_of(scores: list[str]) -> list[str]:
    """Several scores are named after their classes."""
    return [name.removeprefix("p_") for name in scores] if len(scores) > 1 else []


def _check_call(
    prediction: str | None,
    scores: list[str],
    compare: str | None,
    positive: list[str],
    categories: Sequence[str],
    threshold: float | None,
    specificity: float,
) -> None:
    mistakes = {
        "give --prediction or --score, the column to evaluate.": not (prediction or scores),
        "give --positive or --categories, not both.": positive and categories,
        "--positive and --compare take one --score. Give only one.": len(scores) > 1
        and (positive or compare),
        "each --score must be another column.": len(set(scores)) < len(scores),
        "--threshold is a finite cut-off for a single --score, in place of --prediction.": threshold
        is not None
        and (len(scores) != 1 or prediction or not np.isfinite(threshold)),
        "give --specificity between 0 and 1, such as 0.95.": not 0 < specificity < 1,
    }
    for message, made in mistakes.items():
        if made:
            raise UveaError(message)


def _apply_cutoff(
    test: _Test, true: np.ndarray, usable: np.ndarray, threshold: float | None, notes: list[str]
) -> dict[str, Any]:
    """Give the test its calls, unless it has some. Every group gets this one cut-off."""
    assert test.score is not None
    score = test.score[usable]
    test.is_probability = test.sign > 0 and bool(np.all((score >= 0) & (score <= 1)))
    if test.calls is not None:
        return {}
    from_data = threshold is None and not test.is_probability
    if from_data:
        roc = stats.roc_curve(true[usable], score)
        if roc is None:
            return {}
        threshold = test.sign * roc.best_cutoff()
    cutoff = 0.5 if threshold is None else threshold
    test.calls = test.score >= test.sign * cutoff
    caution = f" This cut-off was {SAME_DATA}, which flatters its figures." if from_data else ""
    notes.append(f"Positive means {test.name} {'>=' if test.sign > 0 else '<='} {cutoff:g}.{caution}")
    return {"threshold": cutoff, "threshold_chosen_on_same_data": from_data}


def _two_classes(true: np.ndarray, tests: list[_Test], specificity: float) -> Measure:
    def measure(rows: np.ndarray, sampling: dict[str, Any]) -> Figures:
        truth, first = true[rows] == 1, tests[0]
        figures = Figures()
        if first.calls is None:
            reason = "no cut-off: give --threshold"
            figures.metrics = dict.fromkeys(stats.binary_metrics([], []), Estimate(reason=reason))
        else:
            figures.metrics = stats.binary_metrics(truth, first.calls[rows], **sampling)
            figures.confusion = stats.confusion_matrix(truth, first.calls[rows])
        if first.score is not None:
            score = first.score[rows]
            curves = {t.name: stats.roc_curve(truth, t.score[rows]) for t in tests if t.score is not None}
            figures.curves = {name: roc for name, roc in curves.items() if roc}
            figures.metrics |= {
                "auc": stats.auc(truth, score, **sampling),
                "sensitivity_at_specificity": stats.sensitivity_at_specificity(
                    truth, score, specificity, **sampling
                ),
            }
            figures.metrics |= _best_cutoff(curves[first.name], first.sign, figures["auc"].reason)
            if first.is_probability:
                figures.metrics |= stats.calibration(truth, score, **sampling)
                figures.calibration = stats.calibration_curve(truth, score, **sampling)
        among = {"accuracy": np.ones_like(truth), "sensitivity": truth, "specificity": ~truth}
        figures.metrics |= _comparison(true[rows], tests, rows, among, sampling)
        return figures

    return measure


def _best_cutoff(roc: stats.Roc | None, sign: int, why_none: str) -> dict[str, Estimate]:
    names = ("best_cutoff", "best_cutoff_sensitivity", "best_cutoff_specificity")
    if roc is None:
        return dict.fromkeys(names, Estimate(reason=why_none))
    cutoff = roc.best_cutoff()
    at = np.argmax(roc.cutoffs == cutoff)
    values = sign * cutoff, roc.sensitivity[at], roc.specificity[at]
    return {name: Estimate(float(value), reason=SAME_DATA) for name, value in zip(names, values, strict=True)}


def _comparison(
    truth: np.ndarray,
    tests: list[_Test],
    rows: np.ndarray,
    among: dict[str, np.ndarray],
    sampling: dict[str, Any],
) -> dict[str, Estimate]:
    """The second test's figures and its distance from the first. `among` has the rows of each proportion."""
    if len(tests) < 2:
        return {}
    first, second = tests
    metrics = {}
    if first.score is not None and second.score is not None:
        metrics["auc_other"] = stats.auc(truth, second.score[rows], **sampling)
        metrics["auc_difference"] = stats.compare_auc(
            truth, first.score[rows], second.score[rows], **sampling
        )
    if first.calls is not None and second.calls is not None:
        right, rival = first.calls[rows] == truth, second.calls[rows] == truth
        for name, kept in among.items():
            within: dict[str, Any] = sampling | {"patients": subset(sampling["patients"], kept)}
            metrics[f"{name}_other"] = stats.proportion(rival[kept], **within)
            metrics[f"{name}_difference"] = stats.mcnemar(right[kept], rival[kept], **within)
    return metrics


def _several_classes(
    true: np.ndarray, tests: list[_Test], names: list[str], scores: np.ndarray | None
) -> Measure:
    def measure(rows: np.ndarray, sampling: dict[str, Any]) -> Figures:
        assert tests[0].calls is not None
        truth, calls = true[rows], tests[0].calls[rows]
        figures = Figures(confusion=stats.confusion_matrix(truth, calls, len(names)))
        if len(names) == 2:
            figures.metrics = stats.binary_metrics(truth, calls, **sampling)
        else:
            figures.metrics = stats.multiclass_metrics(truth, calls, len(names), **sampling)
        for at, name in enumerate(names):
            figures.parts[name] = stats.binary_metrics(truth == at, calls == at, **sampling)
            if scores is not None:
                figures.parts[name]["auc"] = stats.auc(truth == at, scores[rows, at], **sampling)
                if roc := stats.roc_curve(truth == at, scores[rows, at]):
                    figures.curves[name] = roc
        if scores is not None:
            figures.metrics["auc"] = stats.macro_auc(truth, scores[rows], **sampling)
        figures.metrics |= _comparison(truth, tests, rows, {"accuracy": np.ones(len(rows), bool)}, sampling)
        return figures

    return measure
