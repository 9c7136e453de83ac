"""`uvea evaluate`."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from uvea.evaluation import Evaluation, Options, ReaderEvaluation

evaluate = typer.Typer(
    no_args_is_help=True,
    help="""Statistics for a validation paper, each with its 95% interval.

    \b
    Example:
      uvea evaluate diagnostic out/results.csv --labels labels.csv --truth glaucoma --score p_glaucoma
    """,
)


def _column(help: str) -> Any:
    return typer.Option(metavar="COL", help=help)


_Table = Annotated[str, typer.Argument(metavar="TABLE", help="A CSV or xlsx file, such as results.csv.")]
_Categories = Annotated[str | None, typer.Option(metavar="A,B,C", help="Every class or grade, in order.")]


def _run(
    evaluation_with: Callable[["Options"], "Evaluation | ReaderEvaluation"],
    labels: Annotated[
        str | None, typer.Option(metavar="SHEET", help="A table with the truth, joined by file or patient.")
    ] = None,
    key: Annotated[
        str | None, _column("The column of --labels that names the files or patients. [default: file]")
    ] = None,
    by: Annotated[str | None, _column("Also evaluate each camera, site or other group.")] = None,
    patient: Annotated[
        str | None, _column("Resample these patients for the intervals. [default: patient]")
    ] = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="Take every row as a different patient.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of the bootstrap.")] = 0,
    json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="OUT", help="Also write a report with plots here.")
    ] = None,
) -> None:
    from uvea.evaluation import Options

    options = Options(labels=labels, key=key, by=by, patient=patient, independent=independent, seed=seed)
    present(evaluation_with(options), json=json, out=out)


def present(evaluation: "Evaluation | ReaderEvaluation", *, json: bool, out: str | None) -> None:
    from uvea.evaluation import Evaluation, as_text, write_report
    from uvea.evaluation.summary import unmatched

    report = write_report(evaluation, out) if out else None  # first, as the folder may be refused
    if json:
        print(evaluation.to_json())
        for sentence in unmatched(evaluation) if isinstance(evaluation, Evaluation) else ():
            print(sentence, file=sys.stderr)
    else:
        print(as_text(evaluation, width=shutil.get_terminal_size((200, 0)).columns))
    if report:
        print(f"Report: {report}", file=sys.stderr)


def _command(build: Callable[..., "Evaluation | ReaderEvaluation"]) -> None:
    """Register a subcommand that takes the options of `_run` after its own."""
    own, shared = (list(signature(function).parameters.values())[1:] for function in (build, _run))

    def command(**given: Any) -> None:
        _run(partial(build, **{each.name: given.pop(each.name) for each in own}), **given)

    command.__signature__ = Signature(own + shared)  # type: ignore[attr-defined]
    evaluate.command(build.__name__, help=build.__doc__)(command)


@_command
def diagnostic(
    options: "Options",
    table: _Table,
    truth: Annotated[str, _column("The true class.")],
    prediction: Annotated[str | None, _column("The class that was called.")] = None,
    score: Annotated[
        list[str] | None, _column("A probability or measurement. Repeat for one a class.")
    ] = None,
    compare: Annotated[str | None, _column("A second score or prediction, for DeLong and McNemar.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="A[,B]", help="The labels that mean yes.")] = None,
    categories: _Categories = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="The cut-off. [default: 0.5 for scores from 0 to 1, else the best one]"
        ),
    ] = None,
    lower_is_positive: Annotated[
        bool, typer.Option("--lower-is-positive", help="Low scores mean yes.")
    ] = False,
    specificity: Annotated[float, typer.Option(metavar="X", help="Give the sensitivity at this one.")] = 0.95,
) -> "Evaluation":
    """Sensitivity, specificity, ROC and calibration.

    \b
    Examples:
      uvea evaluate diagnostic out/results.csv --labels labels.csv --truth glaucoma --score p_glaucoma
      uvea evaluate diagnostic study.xlsx --truth closed --score model --compare rival --by site -o report/
    """
    from uvea.evaluation import evaluate_diagnostic

    return evaluate_diagnostic(
        table,
        truth,
        prediction=prediction,
        score=score or (),
        compare=compare,
        positive=_items(positive),
        categories=_items(categories),
        threshold=threshold,
        lower_is_positive=lower_is_positive,
        specificity=specificity,
        **options,
    )


@_command
def agreement(
    options: "Options",
    table: _Table,
    reference: Annotated[str, _column("The reference measurement or grade.")],
    measured: Annotated[str, _column("The one under test.")],
    categories: _Categories = None,
) -> "Evaluation":
    """Bland-Altman, r and ICC for numbers; kappa for grades.

    \b
    Examples:
      uvea evaluate agreement out/results.csv --labels labels.csv --reference vcdr --measured vcdr
      uvea evaluate agreement grades.csv --reference expert --measured risk --categories low,medium,high
    """
    from uvea.evaluation import evaluate_agreement

    return evaluate_agreement(table, reference, measured, categories=_items(categories), **options)


@_command
def segmentation(
    options: "Options",
    table: _Table,
    reference: Annotated[
        str | None, _column("The true masks. [default: mask in --labels, else reference]")
    ] = None,
    measured: Annotated[str | None, _column("The masks under test. [default: mask, else measured]")] = None,
    structures: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="fundus, anterior, vessels or binary. [default: by value]"),
    ] = None,
    landmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare the point NAME_x, NAME_y in place of masks.")
    ] = None,
) -> "Evaluation":
    """Dice, IoU and boundary distance, or landmark error.

    \b
    Examples:
      uvea evaluate segmentation out/results.csv --labels index.csv
      uvea evaluate segmentation out/angles.csv --labels index.csv --landmark spur
    """
    from uvea.evaluation import evaluate_landmarks, evaluate_segmentation

    if landmark and (measured or structures):
        raise typer.BadParameter("--landmark takes the place of --measured and --structures.")
    if landmark:
        return evaluate_landmarks(table, landmark, reference=reference, **options)
    return evaluate_segmentation(
        table, reference, measured, structures=structures, progress=_progress, **options
    )


@_command
def images(
    options: "Options",
    table: _Table,
    reference: Annotated[str | None, _column("The true images. [default: reference, else fixed]")] = None,
    measured: Annotated[
        str | None, _column("The images under test. [default: measured, else moving]")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Also compare the black borders.")] = False,
) -> "Evaluation":
    """MAE, MSE, RMSE, PSNR and SSIM of aligned images.

    \b
    Example:
      uvea evaluate images pairs.csv --reference tabletop --measured translated
    """
    from uvea.evaluation import evaluate_images

    return evaluate_images(table, reference, measured, whole=whole, progress=_progress, **options)


@_command
def proportions(
    options: "Options",
    table: _Table,
    column: Annotated[str, _column("A column of yes and no.")],
) -> "Evaluation":
    """The share of yes in a column, and chi-square between groups.

    \b
    Example:
      uvea evaluate proportions grades.csv --column spur_visible --by source
    """
    from uvea.evaluation import evaluate_proportions

    return evaluate_proportions(table, column, **options)


@_command
def readers(
    options: "Options",
    table: _Table,
    reader: Annotated[str | None, _column("Who answered. [default: reader]")] = None,
    case: Annotated[str | None, _column("What was read. [default: case, else file]")] = None,
    answer: Annotated[str | None, _column("The answer; empty if there was none. [default: answer]")] = None,
    truth: Annotated[str | None, _column("The right answer. [default: truth, if present]")] = None,
    question: Annotated[str | None, _column("What was asked. [default: question, if present]")] = None,
    round: Annotated[str | None, _column("Unaided or aided. [default: round, if present]")] = None,
    seconds: Annotated[str | None, _column("The time taken. [default: seconds, if present]")] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The readers' columns, in a table with a row a case.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The reader that is the model. [default: model]")
    ] = None,
) -> "ReaderEvaluation":
    """Readers' accuracy, agreement, time and gain from assistance.

    \b
    Examples:
      uvea evaluate readers answers.csv
      uvea evaluate readers sheet.xlsx --columns ana,ben,ai --model ai --truth closed
    """
    from uvea.evaluation import evaluate_readers

    return evaluate_readers(
        table,
        reader=reader,
        case=case,
        answer=answer,
        truth=truth,
        question=question,
        round=round,
        seconds=seconds,
        columns=_items(columns),
        model=model,
        **options,
    )


def _items(listing: str | None) -> list[str]:
    return listing.split(",") if listing else []


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\r{done:,} of {total:,} pairs", end="\n" if done == total else "", file=sys.stderr)
