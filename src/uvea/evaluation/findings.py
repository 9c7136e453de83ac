"""What an experiment or an audit finds, for the terminal, for programs and as a page."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uvea.evaluation.plots import Plot
from uvea.evaluation.report import frame_bytes, page_files
from uvea.evaluation.result import estimate_json
from uvea.evaluation.summary import Outline, TextTable
from uvea.evaluation.text import outline_text
from uvea.evaluation.wording import rounded
from uvea.output_folder import write_files
from uvea.stats import Estimate


@dataclass(frozen=True, eq=False)
class Picture:
    caption: str
    pixels: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """`findings.figures[group][name]` is an estimate with its 95% interval. The main group is ""."""

    title: str
    subject: str
    summary: str
    figures: dict[str, dict[str, Estimate]]
    facts: dict[str, Any] = field(default_factory=dict)  # plain values for the JSON
    tiles: list[tuple[str, str, str]] = field(default_factory=list, repr=False)
    tables: list[TextTable] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list, repr=False)
    pictures: list[Picture] = field(default_factory=list, repr=False)
    files: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    def to_json(self) -> str:
        groups = {
            group: {name: estimate_json(each) for name, each in own.items()}
            for group, own in self.figures.items()
        }
        return json.dumps(
            self.facts | groups.pop("", {}) | groups | {"notes": self.notes}, indent=2, allow_nan=False
        )

    def as_text(self, width: int = 200) -> str:
        return outline_text(self._outline(), width)

    def write(
        self, out: str | os.PathLike[str], command: str, inputs: Iterable[str | os.PathLike[str]]
    ) -> None:
        """`report.html`, its plots, the tables, and a JSON file named after the command."""
        sources = list(map(os.fsdecode, inputs))
        data = {f"{command}.json": self.to_json().encode() + b"\n"}
        data |= {name: frame_bytes(table) for name, table in self.files.items()}
        pictures = [(each.caption, each.pixels) for each in self.pictures]
        page = page_files(
            self._outline(), self.plots, [Path(each).name for each in sources], list(data), pictures
        )
        write_files(out, command, page | data, sources)

    def _outline(self) -> Outline:
        return Outline(self.title, self.subject, self.summary, self.tiles, self.tables, self.notes)


def estimates_table(
    title: str, columns: Mapping[str, Mapping[str, Estimate]], labels: Mapping[str, str]
) -> TextTable:
    """A line for each of `labels` that some column has."""
    lines = [
        [label, *("{} ({})".format(*rounded(own[name])) if name in own else "" for own in columns.values())]
        for name, label in labels.items()
        if any(name in own for own in columns.values())
    ]
    return TextTable(title, ["", *(name.replace("_", " ").capitalize() for name in columns)], lines)
