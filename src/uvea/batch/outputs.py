"""The tables and the report, written from the store."""

import json
from dataclasses import dataclass
from typing import Any

from uvea import __version__
from uvea.batch.folder import ANGLES, EYES, REPORT, RESULTS, RUN, ResultsFolder
from uvea.csv_text import write_csv
from uvea.export.counts import Counts
from uvea.export.eyes import EYE_COLUMNS, patients
from uvea.export.gonio import lone_volumes
from uvea.export.report import write_report
from uvea.export.table import ANGLE_KEYS, angle_rows, result_columns
from uvea.review import record
from uvea.review.tables import review_tables

FORMAT = 1  # of the files in a results folder
# Notes in the store: the last run, unless it is unfinished; and whether a row is newer than the outputs.
RUN_NOTE, STALE_NOTE = "run", "stale"
_FILE_OPTIONS = {"mask": "masks", "vessel_mask": "vessels", "dicom": "dicom"}  # by the column that each fills


@dataclass(frozen=True)
class Run:
    """What it takes to measure a run's images again, and to write its outputs, from any current folder."""

    versions: dict[str, Any]
    inputs: list[str]
    options: dict[str, Any]
    measured: list[list[str]]  # the names of the measures of an image, and of an angle
    models: list[str]
    extras: list[str]


def versions_with(models: dict[str, Any]) -> dict[str, Any]:
    """Of everything that makes a result."""
    return {"format": FORMAT, "uvea": __version__, "models": models}


def write_outputs(folder: ResultsFolder, last: Run) -> Counts:
    """Write every output afresh from the store, and remove those that would now be out of date."""
    store, counts, measured = folder.store, Counts(), last.measured
    run: dict[str, Any] = last.versions | {"inputs": last.inputs, "options": last.options}
    rows = counts.counting_rows(store.rows())
    # A row may be from a run that wrote more files.
    unasked = {name: None for name, key in _FILE_OPTIONS.items() if not run["options"].get(key)}
    rows = (row | unasked for row in rows)
    with folder.writing(RESULTS) as path:
        write_csv(path, result_columns(measured[0]), rows)
    if counts.angles:
        with folder.writing(ANGLES) as path:
            write_csv(path, [*ANGLE_KEYS, *measured[1]], angle_rows(store.rows()))
    else:
        folder.remove(ANGLES)
    if any(patients(store.rows_by_patient())):
        known = counts.counting_patients(patients(store.rows_by_patient()))
        with folder.writing(EYES) as path:
            write_csv(path, EYE_COLUMNS, (row for patient in known for row in patient.eye_rows()))
    else:
        folder.remove(EYES)
    if run["options"]["report"]:
        with folder.writing(REPORT) as path:
            volumes = lone_volumes(store.rows()) if counts.angles else ()
            write_report(
                path, folder.path, store.rows(), patients(store.rows_by_patient()), counts, run, volumes
            )
    else:
        folder.remove(REPORT)
    if (folder.path / record.FILE).exists():
        for name, (columns, lines) in review_tables(store.reviewed_rows).items():
            with folder.writing(name) as path:
                write_csv(path, columns, lines)
    folder.write(RUN, json.dumps(run | {"counts": vars(counts)}, indent=2).encode() + b"\n")
    store.set_note(RUN_NOTE, vars(last))
    store.set_note(STALE_NOTE, False)
    return counts
