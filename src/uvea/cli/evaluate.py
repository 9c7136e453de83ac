"""`uvea evaluate`."""

import shutil
import sys
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

if TYPE_CHECKING:
    from uvea.evaluation import Evaluation, Options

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
_Labels = Annotated[str | None, typer.Option(metavar="SHEET", help="A table with the truth, joined by file.")]
_Key = Annotated[str | None, _column("The column of --labels that names the files. [default: file]")]
_By = Annotated[str | None, _column("Also evaluate each camera, site or other group.")]
_Patient = Annotated[str | None, _column("Resample these patients for the intervals. [default: patient]")]
_Independent = Annotated[bool, typer.Option("--independent", help="Take every row as a different patient.")]
_Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Of the bootstrap.")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
_Out = Annotated[
    str | None, typer.Option("--out", "-o", metavar="OUT", help="Also write a report with plots here.")
]
_Categories = Annotated[str | None, typer.Option(metavar="A,B,C", help="Every class or grade, in order.")]


@evaluate.command()
def diagnostic(
    context: typer.Context,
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
    labels: _Labels = None,
    key: _Key = None,
    by: _By = None,
    patient: _Patient = None,
    independent: _Independent = False,
    seed: _Seed = 0,
    json: _Json = False,
    out: _Out = None,
) -> None:
    """Sensitivity, specificity, ROC and calibration against the true class.

    \b
    Examples:
      uvea evaluate diagnostic out/results.csv --labels labels.csv --truth glaucoma --score p_glaucoma
      uvea evaluate diagnostic study.xlsx --truth closed --score model --compare rival --by site -o report/
    """
    from uvea.evaluation import evaluate_diagnostic

    evaluation = evaluate_diagnostic(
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
        **_options(context),
    )
    _show(evaluation, context)


@evaluate.command()
def agreement(
    context: typer.Context,
    table: _Table,
    reference: Annotated[str, _column("The reference measurement or grade.")],
    measured: Annotated[str, _column("The one under test.")],
    categories: _Categories = None,
    labels: _Labels = None,
    key: _Key = None,
    by: _By = None,
    patient: _Patient = None,
    independent: _Independent = False,
    seed: _Seed = 0,
    json: _Json = False,
    out: _Out = None,
) -> None:
    """Bland-Altman, Pearson's r and ICC for numbers; kappa for grades.

    \b
    Examples:
      uvea evaluate agreement out/results.csv --labels labels.csv --reference vcdr --measured vcdr
      uvea evaluate agreement grades.csv --reference expert --measured risk --categories low,medium,high
    """
    from uvea.evaluation import evaluate_agreement

    _show(
        evaluate_agreement(table, reference, measured, categories=_items(categories), **_options(context)),
        context,
    )


@evaluate.command()
def segmentation(
    context: typer.Context,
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
    labels: _Labels = None,
    key: _Key = None,
    by: _By = None,
    patient: _Patient = None,
    independent: _Independent = False,
    seed: _Seed = 0,
    json: _Json = False,
    out: _Out = None,
) -> None:
    """Dice, IoU and boundary distance for each structure, or a landmark's error.

    \b
    Examples:
      uvea evaluate segmentation out/results.csv --labels index.csv
      uvea evaluate segmentation out/angles.csv --labels index.csv --landmark spur
    """
    from uvea.evaluation import evaluate_landmarks, evaluate_segmentation

    options = _options(context)
    if landmark and (measured or structures):
        raise typer.BadParameter("--landmark takes the place of --measured and --structures.")
    if landmark:
        _show(evaluate_landmarks(table, landmark, reference=reference, **options), context)
    else:
        _show(
            evaluate_segmentation(
                table, reference, measured, structures=structures, progress=_progress, **options
            ),
            context,
        )


@evaluate.command()
def images(
    context: typer.Context,
    table: _Table,
    reference: Annotated[str | None, _column("The true images. [default: reference, else fixed]")] = None,
    measured: Annotated[
        str | None, _column("The images under test. [default: measured, else moving]")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Also compare the black borders.")] = False,
    labels: _Labels = None,
    key: _Key = None,
    by: _By = None,
    patient: _Patient = None,
    independent: _Independent = False,
    seed: _Seed = 0,
    json: _Json = False,
    out: _Out = None,
) -> None:
    """MAE, MSE, RMSE, PSNR and SSIM where two aligned images both have content.

    \b
    Example:
      uvea evaluate images pairs.csv --reference tabletop --measured translated
    """
    from uvea.evaluation import evaluate_images

    _show(
        evaluate_images(table, reference, measured, whole=whole, progress=_progress, **_options(context)),
        context,
    )


@evaluate.command()
def proportions(
    context: typer.Context,
    table: _Table,
    column: Annotated[str, _column("A column of yes and no.")],
    labels: _Labels = None,
    key: _Key = None,
    by: _By = None,
    patient: _Patient = None,
    independent: _Independent = False,
    seed: _Seed = 0,
    json: _Json = False,
    out: _Out = None,
) -> None:
    """The share of yes in a column, and chi-square between groups.

    \b
    Example:
      uvea evaluate proportions grades.csv --column spur_visible --by source
    """
    from uvea.evaluation import evaluate_proportions

    _show(evaluate_proportions(table, column, **_options(context)), context)


def _items(listing: str | None) -> list[str]:
    return listing.split(",") if listing else []


def _options(context: typer.Context) -> "Options":
    from uvea.evaluation import Options

    return cast(Options, {name: context.params[name] for name in Options.__annotations__})


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\r{done:,} of {total:,} pairs", end="\n" if done == total else "", file=sys.stderr)


def _show(evaluation: "Evaluation", context: typer.Context) -> None:
    from uvea.evaluation import as_text, write_report
    from uvea.evaluation.summary import unmatched

    if context.params["json"]:
        print(evaluation.to_json())
        for sentence in unmatched(evaluation):
            print(sentence, file=sys.stderr)
    else:
        print(as_text(evaluation, width=shutil.get_terminal_size((200, 0)).columns))
    if out := context.params["out"]:
        print(f"Report: {write_report(evaluation, out)}", file=sys.stderr)
