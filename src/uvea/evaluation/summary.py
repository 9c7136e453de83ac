"""An evaluation as sentences and small tables of text, which the terminal and the report both show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from uvea.evaluation.result import Evaluation, Figures
from uvea.evaluation.wording import TITLES, label, p_value, rounded
from uvea.stats import Estimate

_COLUMNS_A_TABLE = 4
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Outline:
    """All that is said of an evaluation, in the order in which it is shown."""

    title: str
    subject: str
    coverage: str
    tiles: list[tuple[str, str, str]]  # a name, a value and its interval
    tables: list[TextTable]
    notes: list[str]


def outline(evaluation: Evaluation, *, plotted: bool) -> Outline:
    """The confusion matrix is a table only where it is not `plotted`."""
    flat = evaluation.overall.flat()
    headline = [key for name in evaluation.headline for key in flat if key[1] == name]
    headline = [key for key in headline if not key[0]] or headline
    return Outline(
        TITLES[evaluation.kind],
        subject(evaluation),
        coverage(evaluation.overall),
        [(name_of(evaluation, *key), *rounded(flat[key])) for key in headline],
        [
            *overall_table(evaluation),
            *(() if plotted else confusion_table(evaluation)),
            *detail_tables(evaluation),
        ],
        [*unmatched(evaluation), *evaluation.notes],
    )


def subject(evaluation: Evaluation) -> str:
    return " against ".join(filter(None, [evaluation.measured, evaluation.reference]))


def coverage(figures: Figures) -> str:
    sentence = f"{figures.n:,} of {figures.rows:,} rows evaluated"
    if figures.patients is not None:
        sentence += f", from {figures.patients:,} patients"
    if figures.rows > figures.with_truth:
        sentence += f"; {figures.rows - figures.with_truth:,} without a reference"
    if figures.with_truth:
        share = 1000 * figures.n // figures.with_truth / 1000  # down, so that 100% means all
        sentence += f". Coverage {share:.1%}: {figures.with_truth - figures.n:,} without an answer"
    return sentence + "."


def unmatched(evaluation: Evaluation) -> Iterator[str]:
    lists = {"Results": evaluation.unmatched_results, "Labels": evaluation.unmatched_labels}
    for side, names in lists.items():
        if names:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            yield f"{side} that matched nothing ({len(names):,}): {', '.join(names[:_NAMES_SHOWN])}{more}."


def name_of(evaluation: Evaluation, part: str, metric: str) -> str:
    name = label(part, metric).replace("other test", evaluation.settings.get("compare") or "")
    if metric == "sensitivity_at_specificity":
        return name.replace("fixed", f"{100 * evaluation.settings['fixed_specificity']:g}%")
    is_mean = len(evaluation.classes) > 2 and metric in {
        "sensitivity",
        "specificity",
        "ppv",
        "npv",
        "f1",
        "auc",
    }
    return f"{name}, mean of classes" if is_mean and not part else name


def overall_table(evaluation: Evaluation) -> Iterator[TextTable]:
    metrics = evaluation.overall.metrics
    columns = 4 if any(estimate.p is not None for estimate in metrics.values()) else 3
    rows = [
        [name_of(evaluation, "", name), *rounded(e), p_value(e.p)][:columns] for name, e in metrics.items()
    ]
    if rows:
        yield TextTable("All cases", ["Figure", "Value", "95% interval", "P"][:columns], rows)


def confusion_table(evaluation: Evaluation) -> Iterator[TextTable]:
    if (counts := evaluation.overall.confusion) is not None:
        rows = [
            [name, *(f"{n:,}" for n in row)] for name, row in zip(evaluation.classes, counts, strict=True)
        ]
        yield TextTable("Confusion matrix: rows are the reference", ["", *evaluation.classes], rows)


def detail_tables(evaluation: Evaluation) -> Iterator[TextTable]:
    """The figures of each class or structure, and of each group."""
    parts = {
        part: {label("", name): cell(estimate) for name, estimate in metrics.items()}
        for part, metrics in evaluation.overall.parts.items()
    }
    yield from _side_by_side("Each class against the rest" if evaluation.classes else "Structures", parts)

    groups = {
        group: {"Evaluated": f"{figures.n:,} of {figures.rows:,}", "Coverage": cell(figures.coverage)}
        | {name_of(evaluation, *key): cell(estimate) for key, estimate in figures.flat().items()}
        for group, figures in evaluation.groups.items()
    }
    yield from _side_by_side(f"By {evaluation.by}", groups)

    tests = [
        [label("", name), "undefined", "", "", test.reason]
        if test.p is None
        else [label("", name), f"{test.statistic:.2f}", str(test.df), p_value(test.p), test.reason]
        for name, test in evaluation.between_groups.items()
    ]
    if tests:
        yield TextTable(f"Difference by {evaluation.by}", ["Figure", "Chi-square", "df", "P", "Note"], tests)


def cell(estimate: Estimate) -> str:
    value, interval = rounded(estimate)
    return f"{value} ({interval})" + (
        "" if estimate.p is None else f", P\N{NO-BREAK SPACE}{p_value(estimate.p)}"
    )


def _side_by_side(title: str, columns: Mapping[str, Mapping[str, str]]) -> Iterator[TextTable]:
    names = list(columns)
    for start in range(0, len(names), _COLUMNS_A_TABLE):
        shown = names[start : start + _COLUMNS_A_TABLE]
        rows = [[figure, *(columns[name][figure] for name in shown)] for figure in columns[shown[0]]]
        yield TextTable(title, ["Figure (95% interval)", *shown], rows)
