"""An evaluation for the terminal."""

from io import StringIO

from uvea.evaluation.reader_result import ReaderEvaluation
from uvea.evaluation.reader_summary import reader_outline
from uvea.evaluation.result import Evaluation
from uvea.evaluation.summary import Outline, outline


def as_text(evaluation: Evaluation | ReaderEvaluation, *, width: int = 200) -> str:
    """Readable tables, at most `width` characters wide."""
    said = (
        outline(evaluation, plotted=False)
        if isinstance(evaluation, Evaluation)
        else reader_outline(evaluation)
    )
    return outline_text(said, width)


def outline_text(said: Outline, width: int) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(file=(out := StringIO()), width=width, markup=False, emoji=False, color_system=None)
    console.out(f"{said.title}: {said.subject}\n{said.coverage}")
    for table in said.tables:
        columns = (Column(name, overflow="fold") for name in table.header)
        drawn = Table(*columns, box=box.MARKDOWN, show_edge=False, pad_edge=False)
        for row in table.rows:
            drawn.add_row(*row)
        console.out(f"\n{table.title}")
        console.print(drawn)
    console.out("", *said.notes, sep="\n")
    return "\n".join(line.rstrip() for line in out.getvalue().strip().splitlines())
