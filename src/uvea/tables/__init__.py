"""The one reader of users' tables: cells come in as text, and are typed when a column is asked for."""

from uvea.tables.columns import choices, find_column, flags, has_column, numbers, paths, text
from uvea.tables.reader import TableSource, as_table, read_table

__all__ = [
    "TableSource",
    "as_table",
    "choices",
    "find_column",
    "flags",
    "has_column",
    "numbers",
    "paths",
    "read_table",
    "text",
]
