"""The plots of an evaluation, as SVG."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from uvea.evaluation.reader_result import QuestionFigures, ReaderEvaluation
from uvea.evaluation.result import Evaluation
from uvea.evaluation.summary import name_of
from uvea.evaluation.wording import rounded
from uvea.stats import Estimate, Roc

_INK, _MUTED, _ACCENT = "#1b2430", "#8a94a1", "#0f6478"
_COLOURS = ["0f6478", "d55e00", "7b5aa6", "e69f00", "009e73", "cc79a7", "56b4e9"]
_SHADES = LinearSegmentedColormap.from_list("uvea", ["#eef6f8", _ACCENT])
_STYLE = {
    "axes.edgecolor": _MUTED,
    "axes.prop_cycle": f"cycler('color', {_COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, to be edited for a journal
    "svg.hashsalt": "uvea",  # the same input gives the same file
    "text.parse_math": False,  # a $ in a user's label is a $
}
_MAX_DOTS = 3000  # beyond it a density shows more, in a file of bounded size


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    svg: bytes


def draw_plots(evaluation: Evaluation, spread: float = 0) -> list[Plot]:
    """A Bland-Altman plot reaches at least `spread` either way, so that two can be compared."""
    extra = {"bland_altman": {"spread": spread}}
    return _drawn(
        (name, caption, partial(draw, evaluation=evaluation, **extra.get(name, {})))
        for name, caption, draw in _planned(evaluation)
    )


def draw_reader_plots(evaluation: ReaderEvaluation) -> list[Plot]:
    return _drawn(
        (f"question_{number}", f"{name}: each reader, with the 95% interval.", partial(_readers, question))
        for number, (name, question) in enumerate(evaluation.questions.items(), start=1)
        if question.has_truth or any(r.groups for p in question.rounds.values() for r in p.readers.values())
    )


def draw_curves(curves: Mapping[str, tuple[Roc, Estimate]]) -> list[Plot]:
    named = [(name, roc, auc) for name, (roc, auc) in curves.items()]
    return _drawn([("roc", "ROC curves, with each AUC and its 95% interval.", partial(_curves, named))])


def draw_embedding(real: np.ndarray, synthetic: np.ndarray) -> list[Plot]:
    from sklearn.manifold import TSNE

    if len(both := np.concatenate([real, synthetic])) < 5 or not np.ptp(both, axis=0).any():
        return []
    points = TSNE(perplexity=min(30, (len(both) - 1) / 3), max_iter=500, random_state=0).fit_transform(both)

    def draw(axes: Axes) -> None:
        for name, own in (("Real", points[: len(real)]), ("Synthetic", points[len(real) :])):
            axes.scatter(own[:, 0], own[:, 1], s=9, alpha=0.6, linewidths=0, label=name)
        axes.figure.legend(loc="outside upper center", ncols=2, markerscale=2)
        axes.set_axis_off()

    return _drawn([("tsne", "t-SNE of the features. Sets that are alike mingle.", draw)])


def draw_likeness(real: np.ndarray, synthetic: np.ndarray, threshold: float) -> list[Plot]:
    def draw(axes: Axes) -> None:
        for name, own in (("Real, to other patients", real), ("Synthetic", synthetic)):
            axes.hist(
                own, 40, range=(0, 1), weights=np.ones(len(own)) / max(len(own), 1), alpha=0.65, label=name
            )
        axes.axvline(threshold, color=_INK, linewidth=0.9, linestyle="--")
        axes.legend()
        axes.set(xlabel="Distance to the nearest real image", ylabel="Share")

    return _drawn([("nearest", "Images left of the line count as copies.", draw)])


def _drawn(planned: Iterable[tuple[str, str, Callable[[Axes], None]]]) -> list[Plot]:
    plots = []
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        for name, caption, draw in planned:
            figure = Figure(figsize=(4.3, 3.9), layout="constrained")
            draw(figure.add_subplot())
            figure.savefig(
                svg := BytesIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
            plots.append(Plot(name, caption, svg.getvalue()))
    return plots


def _planned(evaluation: Evaluation) -> Iterator[tuple[str, str, Callable[..., None]]]:
    overall = evaluation.overall
    if overall.n == 0:
        return
    if overall.curves:
        yield "roc", "ROC curve, with the AUC and its 95% interval.", _roc
    if overall.confusion is not None:
        yield "confusion", "Confusion matrix, shaded by the share of each row.", _confusion
    if overall.calibration:
        yield (
            "calibration",
            "Calibration in ten bins, with 95% intervals. The diagonal is ideal.",
            _calibration,
        )
    if overall.pairs is not None:
        yield "bland_altman", "Bland-Altman plot. Bands are the lines' 95% intervals.", _bland_altman
        yield "scatter", "Measured against reference, with the line of equality.", _scatter
    keys = [key for name in evaluation.headline for key in overall.flat() if key[1] == name]
    if keys:
        lead = [key for key in keys if key[1] == keys[0][1]]
        if evaluation.per_case is not None:
            yield "cases", "How the cases are spread.", partial(_spread, lead)
        if evaluation.groups:
            yield (
                "groups",
                "Each group with its 95% interval. The line is all cases.",
                partial(_forest, lead[0]),
            )


def _unit_square(axes: Axes, x_label: str, y_label: str) -> None:
    axes.plot([0, 1], [0, 1], color=_MUTED, linewidth=0.8, linestyle="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal", xlabel=x_label, ylabel=y_label)


def _roc(axes: Axes, evaluation: Evaluation) -> None:
    overall = evaluation.overall
    if overall.parts:
        curves = [(name, roc, overall.parts[name]["auc"]) for name, roc in overall.curves.items()]
    else:
        areas = zip(overall.curves.items(), ("auc", "auc_other"), strict=False)
        curves = [(name, roc, overall[key]) for (name, roc), key in areas]
    if len(curves) == 1 and len(evaluation.groups) < len(_COLOURS):
        curves += [
            (name, roc, g["auc"]) for name, g in evaluation.groups.items() for roc in g.curves.values()
        ]
    _curves(curves, axes)


def _curves(curves: list[tuple[str, Roc, Estimate]], axes: Axes) -> None:
    lines = [axes.plot(1 - roc.specificity, roc.sensitivity, linewidth=1.6)[0] for _, roc, _ in curves]
    axes.legend(
        lines, ["{}: {} ({})".format(name, *rounded(auc)) for name, _, auc in curves], loc="lower right"
    )
    _unit_square(axes, "1 - specificity", "Sensitivity")


def _confusion(axes: Axes, evaluation: Evaluation) -> None:
    counts, names = evaluation.overall.confusion, evaluation.classes
    assert counts is not None
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.6 else _INK
        axes.text(
            column + 0.5,
            row + 0.5,
            f"{count:,}",
            color=ink,
            ha="center",
            va="center",
            size=min(14, 70 / len(names)),
        )
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90 if len(names) > 4 else 0)
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.set(xlabel=f"Measured: {evaluation.measured}", ylabel=f"Reference: {evaluation.reference}")
    axes.set(aspect="equal", ylim=(len(names), 0), frame_on=False)
    axes.tick_params(length=0)


def _calibration(axes: Axes, evaluation: Evaluation) -> None:
    points = [(x, n, e.value, e.low, e.high) for x, n, e in evaluation.overall.calibration]
    predicted, cases, observed, low, high = np.array(points, float).T
    _unit_square(axes, f"Mean {evaluation.measured}", "Share positive")
    axes.vlines(predicted, low, high, color=_ACCENT, linewidth=1, alpha=0.5)
    axes.plot(predicted, observed, linewidth=1.2)
    axes.scatter(predicted, observed, s=12 + 90 * cases / cases.max(), color=_ACCENT, zorder=3, clip_on=False)


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    if len(x) > _MAX_DOTS:
        axes.hexbin(x, y, gridsize=50, mincnt=1, bins="log", cmap=_SHADES, linewidths=0.1)
    else:
        axes.scatter(x, y, s=14, color=_ACCENT, alpha=0.55, linewidths=0)


def _bland_altman(axes: Axes, evaluation: Evaluation, spread: float) -> None:
    assert evaluation.overall.pairs is not None
    reference, measured = evaluation.overall.pairs
    _dots(axes, (reference + measured) / 2, measured - reference)
    for key, name in {"loa_high": "+1.96 SD", "bias": "Bias", "loa_low": "-1.96 SD"}.items():
        line = evaluation[key]
        if line.value is not None:
            axes.axhline(line.value, color=_INK, linewidth=0.9, linestyle="-" if key == "bias" else "--")
            place = axes.get_yaxis_transform()
            axes.text(1.01, line.value, f"{name}\n{rounded(line)[0]}", transform=place, va="center", size=9)
        if line.low is not None and line.high is not None:
            axes.axhspan(line.low, line.high, color=_MUTED, alpha=0.18, linewidth=0)
    if spread:
        bottom, top = axes.get_ylim()
        axes.set_ylim(min(bottom, -1.2 * spread), max(top, 1.2 * spread))
    axes.set(xlabel=f"Mean of {evaluation.measured} and its reference", ylabel="Measured - reference")


def _scatter(axes: Axes, evaluation: Evaluation) -> None:
    assert evaluation.overall.pairs is not None
    _dots(axes, *evaluation.overall.pairs)
    span = np.min(evaluation.overall.pairs), np.max(evaluation.overall.pairs)
    axes.plot(span, span, color=_MUTED, linewidth=0.8, linestyle="--")
    axes.set(
        xlabel=f"Reference: {evaluation.reference}", ylabel=f"Measured: {evaluation.measured}", aspect="equal"
    )


def _spread(keys: list[tuple[str, str]], axes: Axes, evaluation: Evaluation) -> None:
    assert evaluation.per_case is not None
    columns = [evaluation.per_case["_".join(filter(None, key))].dropna() for key in keys]
    edges = np.histogram_bin_edges(np.concatenate(columns).round(9), bins=25).tolist()
    for (part, _), column in zip(keys, columns, strict=True):
        axes.hist(column.round(9), edges, alpha=0.65, label=part)
    if len(keys) > 1:
        axes.legend()
    axes.set(xlabel=name_of(evaluation, "", keys[0][1]), ylabel="Cases")


def _forest(key: tuple[str, str], axes: Axes, evaluation: Evaluation) -> None:
    estimates = [figures.flat()[key] for figures in evaluation.groups.values()]
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], float).T
    rows = np.arange(len(estimates))
    axes.figure.set(figheight=max(3.9, 0.22 * len(rows)))
    if (whole := evaluation.overall.flat()[key].value) is not None:
        axes.axvline(whole, color=_MUTED, linewidth=0.8, linestyle="--")
    axes.hlines(rows, low, high, color=_ACCENT)
    axes.plot(value, rows, "s")
    axes.set_yticks(rows, [f"{name} ({figures.n:,})" for name, figures in evaluation.groups.items()])
    axes.set(
        xlabel=name_of(evaluation, *key), ylabel=f"{evaluation.by} (cases)", ylim=(len(rows) - 0.5, -0.5)
    )


def _readers(question: QuestionFigures, axes: Axes) -> None:
    """Accuracy in each round, or without a truth the share of yes in each group."""
    series: dict[str, dict[str, Estimate]] = {}
    for round, panel in question.rounds.items():
        if question.has_truth:
            series[round] = {name: reader.metrics["accuracy"] for name, reader in panel.readers.items()}
            series[round]["Mean of readers"] = panel.metrics["accuracy"]
            continue
        for name, reader in panel.readers.items():
            for group, share in reader.groups.items():
                series.setdefault(f"{group}, {round}" if len(question.rounds) > 1 else group, {})[name] = (
                    share
                )
    names = list(dict.fromkeys(name for estimates in series.values() for name in estimates))
    axes.figure.set(figheight=max(2.6, 1.3 + 0.2 * len(names) * max(len(series), 1)))
    marks, labels = [], list(series)
    for at, estimates in enumerate(series.values()):
        value, low, high = np.array([(e.value, e.low, e.high) for e in estimates.values()], float).T
        rows = np.array([names.index(name) for name in estimates]) + 0.6 * ((at + 0.5) / len(series) - 0.5)
        marks += axes.plot(value, rows, "s", markersize=5)
        axes.hlines(rows, low, high, color=marks[-1].get_color())
    if (
        question.has_truth
        and question.model
        and (model := question.model.metrics["accuracy"].value) is not None
    ):
        marks.append(axes.axvline(model, color=_INK, linewidth=0.8, linestyle="--"))
        labels.append("model")
    axes.figure.legend(marks, labels, loc="outside upper center", ncols=3)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Accuracy" if question.has_truth else "Share of yes", xlim=(-0.02, 1.02))
    axes.set(ylim=(max(len(names), 1) - 0.5, -0.5))
