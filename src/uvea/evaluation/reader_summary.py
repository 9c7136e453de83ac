"""A reader study as the tables that its paper would print."""

from collections.abc import Iterator, Mapping

from uvea.evaluation.reader_result import Panel, QuestionFigures, ReaderEvaluation, ReaderFigures
from uvea.evaluation.summary import Outline, TextTable, cell
from uvea.evaluation.wording import p_value, rounded
from uvea.stats import ChiSquare, Estimate
from uvea.stats.estimate import NO_VARIANCE

_MEAN = "Mean of readers"
_HEADINGS = {
    "accuracy": "Accuracy",
    "accuracy_with_missing": "With missing as wrong",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "proportion": "Share of yes",
    "agreement": "Exact agreement",
    "kappa": "Kappa",
    "kappa_with_missing": "With missing as an answer",
}

_Line = tuple[str, dict[str, str]]  # a row's name, and its cells by heading


def reader_outline(evaluation: ReaderEvaluation) -> Outline:
    tiles: list[tuple[str, str, str]] = []
    tables: list[TextTable] = []
    people: list[tuple[str, ReaderFigures]] = []
    for name, question in evaluation.questions.items():
        for round, panel in question.rounds.items():
            title = f"{name}, {round}" if len(question.rounds) > 1 else name
            lead, words = ("accuracy", "mean accuracy") if question.has_truth else ("kappa", "kappa")
            tiles.append((f"{title}: {words}", *rounded(panel.metrics[lead])))
            tables += _panel_tables(title, evaluation, question, panel)
            people += panel.readers.items()
        for round, gain in question.gain.items():
            first = next(iter(question.rounds))
            tiles.append((f"{name}: gain", *rounded(gain.mean)))
            lines = [(reader, {"Gain in accuracy": cell(each)}) for reader, each in gain.readers.items()]
            tables += _table(
                f"{name}: {round} minus {first}", [*lines, (_MEAN, {"Gain in accuracy": cell(gain.mean)})]
            )
    tables += _time_tables(evaluation)
    answered, missing = (sum(getattr(each, count) for _, each in people) for count in ("answered", "missing"))
    notes = ["Intervals are 95%. Those of a mean of readers allow for other readers as well as other cases."]
    if missing:
        notes.append(
            "Accuracy and kappa rest on the answers given; the columns beside them count the missing."
        )
    cases = max(question.cases for question in evaluation.questions.values())
    subject = f"{_count(len(dict(people)), 'reader')}, {_count(cases, 'case')}"
    coverage = f"{_count(answered, 'answer')} given and {missing:,} missing."
    return Outline(evaluation.title, subject, coverage, tiles, tables, [*evaluation.notes, *notes])


def _panel_tables(
    title: str, evaluation: ReaderEvaluation, question: QuestionFigures, panel: Panel
) -> Iterator[TextTable]:
    readers: list[tuple[str, ReaderFigures]] = [*panel.readers.items()]
    if evaluation.model and question.model:
        readers.append((evaluation.model, question.model))
    complete = not any(reader.missing for _, reader in readers)

    def cells(metrics: Mapping[str, Estimate]) -> dict[str, str]:
        shown = (key for key in _HEADINGS if key in metrics and not (complete and key.endswith("_missing")))
        return {_HEADINGS[key]: cell(metrics[key]) for key in shown}

    lines = [
        (name, {"Answered": f"{r.answered:,} of {question.cases:,}"} | cells(r.metrics))
        for name, r in readers
    ]
    if question.has_truth:
        lines.append((_MEAN, {"Accuracy": cell(panel.metrics["accuracy"])}))
        lines.append(("These readers, pooled", {"Accuracy": cell(panel.metrics["pooled_accuracy"])}))
        lines.append(("Chi-square between readers", {"Accuracy": _test(panel.between_readers)}))
    yield from _table(title, lines)

    if "minus_model" in panel.metrics:
        lead = "Reader minus model, paired"
        lines = [
            (name, {lead: cell(reader.metrics["minus_model"]), "Chi-square": _test(reader.against_model)})
            for name, reader in panel.readers.items()
        ]
        lines.append((_MEAN, {lead: cell(panel.metrics["minus_model"])}))
        yield from _table(f"{title}: accuracy against the model", lines)

    lines = [
        (
            name,
            {group: cell(share) for group, share in r.groups.items()}
            | {"Chi-square": _test(r.between_groups)},
        )
        for name, r in readers
        if r.groups
    ]
    yield from _table(
        f"{title}: {'accuracy' if question.has_truth else 'share of yes'} by {evaluation.by}", lines
    )

    lines = [
        (
            " and ".join(pair.readers),
            {"Both answered": f"{pair.n:,} of {question.cases:,}"} | cells(pair.metrics),
        )
        for pair in panel.pairs
    ]
    if len(panel.readers) > 1:
        lines.append(("All readers (Fleiss)", {"Kappa": cell(panel.metrics["kappa"])}))
    yield from _table(f"{title}: agreement", lines)


def _time_tables(evaluation: ReaderEvaluation) -> Iterator[TextTable]:
    for round, timing in evaluation.seconds.items():
        lines = [
            (name, {"Mean": _seconds(mean), "Median": f"{timing.medians[name]:.1f}"})
            for name, mean in timing.readers.items()
        ]
        lines.append((_MEAN, {"Mean": _seconds(timing.mean)}))
        if timing.change:
            for name, cells in lines:
                change = timing.change.readers.get(name, timing.change.mean if name == _MEAN else None)
                cells[f"Minus {next(iter(evaluation.seconds))}"] = "" if change is None else _seconds(change)
        yield from _table("Seconds a case" + (f", {round}" if len(evaluation.seconds) > 1 else ""), lines)


def _table(title: str, lines: list[_Line]) -> Iterator[TextTable]:
    headings = list(dict.fromkeys(heading for _, cells in lines for heading in cells))
    if lines:
        rows = [[name, *(cells.get(heading, "") for heading in headings)] for name, cells in lines]
        yield TextTable(title, ["Reader", *headings], rows)


def _seconds(estimate: Estimate) -> str:
    return f"{estimate.value:.1f}" if estimate.reason == NO_VARIANCE and estimate.value else f"{estimate:.1f}"


def _test(test: ChiSquare | None) -> str:
    if test is None or test.p is None:
        return f"undefined ({test.reason})" if test else ""
    return f"{test.statistic:.2f}, P\N{NO-BREAK SPACE}{p_value(test.p)}" + (
        " (approximate)" if test.reason else ""
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
