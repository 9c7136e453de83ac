"""Options that several commands share."""

from typing import Annotated

import typer

Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="DIR", help="Use this model for its task. Repeatable.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="At most this many processes. [default: one a core]")
]
