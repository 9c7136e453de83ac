"""The `uvea` command. Each subcommand parses, calls one library function and reports."""

import sys

import typer

from uvea.cli.analyze import analyze
from uvea.cli.evaluate import evaluate
from uvea.cli.experiment import experiment
from uvea.cli.models import models
from uvea.cli.register import register
from uvea.cli.serve import serve
from uvea.cli.simulate import simulate
from uvea.cli.study import study
from uvea.cli.synthesize import audit, synthesize
from uvea.cli.train import train
from uvea.cli.translate import translate
from uvea.errors import UveaError

app = typer.Typer(
    help="Glaucoma measurements from eye images. Research use only, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich doubles the time that --help takes
    pretty_exceptions_enable=False,
)
app.command()(analyze)
app.command()(serve)
app.add_typer(evaluate, name="evaluate")
app.add_typer(study, name="study")
app.command()(train)
app.command()(register)
app.command()(translate)
app.command()(synthesize)
app.command()(audit)
app.add_typer(experiment, name="experiment")
app.add_typer(simulate, name="simulate")
app.command()(models)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app()
    except UveaError as error:
        print(f"uvea: {error}", file=sys.stderr)
        sys.exit(2)
