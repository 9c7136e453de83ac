"""An evaluation for the terminal."""

from io import StringIO

from uvea.evaluation import summary
from uvea.evaluation.result import Evaluation
from uvea.evaluation.wording import TITLES


def as_text(evaluation: Evaluation, *, width: int = 200) -> str:
    """Readable tables, at most `width` characters wide."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(file=(out := StringIO()), width=width, markup=False, emoji=False, color_system=None)
    console.out(
        f"{TITLES[evaluation.kind]}: {summary.subject(evaluation)}\n{summary.coverage(evaluation.overall)}"
    )
    for tables in (summary.overall_table, summary.confusion_table, summary.detail_tables):
        for table in tables(evaluation):
            columns = (Column(name, overflow="fold") for name in table.header)
            drawn = Table(*columns, box=box.MARKDOWN, show_edge=False, pad_edge=False)
            for row in table.rows:
                drawn.add_row(*row)
            console.out(f"\n{table.title}")
            console.print(drawn)
    console.out("", *summary.unmatched(evaluation), *evaluation.notes, sep="\n")
    return "\n".join(line.rstrip() for line in out.getvalue().strip().splitlines())
