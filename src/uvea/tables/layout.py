"""Where the table is in a sheet: its separator and its header, judged from the first rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

Row = Sequence[str]

_SEPARATORS = "\t;,|"  # a tie goes to the earlier: commas also occur in numbers and prose


def column_key(name: object) -> str:
    """The spelling under which 'Spacing X mm' and 'spacing_x_mm' are one column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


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
