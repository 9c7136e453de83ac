"""`uvea models`."""

from typing import Annotated

import typer


def models(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Model folders or bundled names. Default: all bundled."),
    ] = None,
) -> None:
    """Show each model's version, training data, figures and limits.

    \b
    Examples:
      uvea models
      uvea models disc my-model/
    """
    from uvea.models import Model, bundled_names
    from uvea.models.describe import describe

    print("\n\n".join(describe(Model(name).card, name) for name in names or bundled_names()))
