"""Where the table is in a sheet: its separator, header and footer, judged from the first and last rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

Row = Sequence[str]

_SEPARATORS = "\t;,|"  # a tie goes to the earlier: commas also occur in numbers and prose
_STATISTICS = frozenset(
    {
        "total",
        "totals",
        "subtotal",
        "sum",
        "mean",
        "average",
        "averages",
        "avg",
        "median",
        "stdev",
        "stddev",
        "std",
        "deviation",
        "variance",
        "minimum",
        "maximum",
        "count",
        "iqr",
        "summe",
        "gesamt",
        "gesamtergebnis",
        "mittelwert",
        "durchschnitt",
        "standardabweichung",
        "anzahl",
        "somme",
        "moyenne",
        "médiane",
        "écart",
        "suma",
        "promedio",
        "mediana",
        "desviación",
    }
)
# These could also be initials, a name or an answer.
_DOUBTFUL = frozenset(
    {"sd", "se", "sem", "n", "min", "max", "var", "ci", "cv", "range", "mode", "overall", "media"}
)
_QUALIFIERS = frozenset({"grand", "standard", "st", "dev", "s", "p", "type", "estándar", "95%"})


def column_key(name: object) -> str:
    """The spelling under which 'Spacing X mm' and 'spacing_x_mm' are one column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().rstrip("?: ").casefold())


def split_lines(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[Row]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def even_lines(separator: str) -> int:
        widths = Counter(len(row) for row in split_lines(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=even_lines)


def count_expected(row: Row, expected: Collection[str]) -> int:
    return len({column_key(cell) for cell in row}.intersection(expected))


def find_header(rows: Sequence[Row], expected: Collection[str]) -> int | None:
    """The position of the header among titles, notes and empty rows; None if all are empty."""
    filled = {at: {i for i, cell in enumerate(row) if cell.strip()} for at, row in enumerate(rows)}
    filled = {at: cells for at, cells in filled.items() if cells}
    if not filled:
        return None
    candidates = [at for at, cells in filled.items() if len(cells) > 1] or list(filled)
    named = max(candidates, key=lambda at: count_expected(rows[at], expected))
    if count_expected(rows[named], expected):
        return named
    # A header names every column in regular use, except the row numbers that R and pandas write first.
    uses = Counter(i for at in candidates for i in filled[at])
    regular = {i for i, count in uses.items() if i > 0 and 2 * count > len(candidates)}
    return next((at for at in candidates if regular <= filled[at]), candidates[0])


def find_footer(rows: Sequence[Row]) -> dict[int, str]:
    """The position and label of the summaries, and the notes under them, that end a table's last `rows`."""
    labels = [next((i, cell.strip()) for i, cell in enumerate(row) if cell.strip()) for row in rows]
    start = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        column, label = labels[at]
        if not (words := _summary_words(label)):
            if sum(bool(cell.strip()) for cell in rows[at]) > 1:
                break
            continue  # a note, if a summary turns up above it
        above = [row[column].strip().casefold() for row in rows[:at]]
        if label.casefold() in above and any(
            not _summary_words(c) for c in above[above.index(label.casefold()) :]
        ):
            break  # a value of its column, such as the grade 'average'
        # Under numbers or file names, SD is no case's name.
        if words & _STATISTICS or all(re.search(r"[\d.]|^$", c) or _summary_words(c) for c in above):
            start = at
    return {at: labels[at][1] for at in range(start, len(rows))}


def _summary_words(label: str) -> set[str]:
    """The statistics named by the likes of 'Mean ± SD' or 'Total (n=4):'; none if it says anything else."""
    words = set(re.split(r"[\s.:±/+-]+", re.sub(r"\(.*\)", "", label.casefold()))) - _QUALIFIERS - {""}
    return words if words <= _STATISTICS | _DOUBTFUL else set()
