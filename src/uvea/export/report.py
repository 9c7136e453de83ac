"""report.html: one compact line for each row, and a view, with its pictures, loaded when it is shown."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from uvea.export.counts import Counts
from uvea.export.eyes import ASYMMETRY_VCDR, Patient
from uvea.export.table import Row

VIEWS = "report_files"
MAX_EMBEDDED_ROWS = 500  # up to here the page holds its pictures too, and can be sent on alone

_LINE = (
    "file",
    "frame",
    "status",
    "view",
    "eye",
    "quality",
    "vcdr",
    "p_glaucoma",
    "risk",
    "patient",
    "reason",
    "angle",
    "p_closed",
)
_EYE = (
    "images",
    "vcdr",
    "p_glaucoma",
    "risk",
    "closed_quadrants",
    "graded_quadrants",
    "angles_closed",
    "high_risk_images",
    "outdated",
)
_MOST_RINGS = 200
_LINES_A_BLOCK = 2000


def view_file(view: str) -> str:
    """Where a view is kept, relative to the report."""
    return f"{VIEWS}/{view[:2]}/{view}.js"


def view_script(view: str, row: Row, pictures: Mapping[str, Any]) -> bytes:
    """A view is a script, because a page opened from disk may load scripts but not JSON."""
    values = {name: value for name, value in row.items() if name not in (*_LINE, "automatic", "labels")}
    return f"uvea.view({_json([view, values, pictures])});\n".encode()


def write_report(
    path: Path,
    out: Path,
    rows: Iterable[Row],
    patients: Iterable[Patient],
    counts: Counts,
    run: Mapping[str, Any],
    volumes: Iterable[tuple[str, Row]] = (),
) -> None:
    """Write the page for the results folder `out`. `rows` is read once, a block at a time."""
    from uvea.export.html import stream  # workers need the functions above, but not Jinja

    views: Iterable[str] = ()
    if counts.rows <= MAX_EMBEDDED_ROWS:
        rows = list(rows)
        scripts = ((out / view_file(row["view"])).read_bytes() for row in rows if "view" in row)
        views = (script.decode(errors="replace").replace("<", "\\u003c") for script in scripts)
    rings = list(islice(volumes, _MOST_RINGS))

    def flagged() -> Iterator[Patient]:
        """On its one pass over the patients, also gathers the rings, which the page takes after them."""
        for patient in patients:
            for side, eye in patient.eyes.items():
                if "ring" in eye and len(rings) < _MOST_RINGS:
                    rings.append((f"Patient {patient.name}, {'left' if side == 'L' else 'right'} eye", eye))
            if patient.referral != "none":
                yield patient

    page = stream(
        "analyze.html",
        counts=counts,
        run=run,
        layout={"line": _LINE, "eye": _EYE, "views": VIEWS, "asymmetry": ASYMMETRY_VCDR},
        lines=_blocks(_values(row, _LINE) for row in rows),
        referrals=_blocks(map(_referral, flagged())),
        rings=rings,
        views=views,
    )
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(page)


def _referral(patient: Patient) -> list[Any]:
    eyes = (patient.eyes.get(side) for side in ("R", "L", ""))
    return [
        patient.name,
        patient.referral,
        patient.vcdr_difference,
        *(eye and _values(eye, _EYE) for eye in eyes),
    ]


def _values(row: Row, names: Iterable[str]) -> list[Any]:
    values = [row.get(name) for name in names]
    while values[-1] is None:
        values.pop()
    return values


def _blocks(lines: Iterator[list[Any]]) -> Iterator[str]:
    while block := list(islice(lines, _LINES_A_BLOCK)):
        yield _json(block)


def _json(value: Any) -> str:
    """JSON in which no file name can end the script element around it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
