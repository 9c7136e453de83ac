"""What review adds to a results folder: the values that it changed, and manifests to train on."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from uvea.export.table import REVIEW_COLUMNS, Row
from uvea.review.record import FOLDER

CHANGES, DISC, ANTERIOR = (f"{FOLDER}/{name}.csv" for name in ("corrections", "disc", "anterior"))

_LABELLED = ("file", "mask", "patient", "eye", "modality")
_SCAN = (
    "spacing_x_mm",
    "spacing_y_mm",
    "refraction",
    "spur_left_x",
    "spur_left_y",
    "spur_right_x",
    "spur_right_y",
)
_NO_MEASURES = {*REVIEW_COLUMNS, "automatic", "labels", "angles", "angle", "view", "mask", "dicom", "side"}

_Reviewed = Iterable[tuple[str, Row]]  # each row after its file's absolute path


def review_tables(reviewed: Callable[[], _Reviewed]) -> dict[str, tuple[Sequence[str], Iterator[Row]]]:
    """The columns and rows of each, by its path in the results folder."""
    return {
        CHANGES: (
            ("file", "frame", "side", "column", "automatic", "reviewed", *REVIEW_COLUMNS),
            _changes(reviewed),
        ),
        DISC: ((*_LABELLED, *REVIEW_COLUMNS), _manifest(reviewed, fundus=True)),
        ANTERIOR: ((*_LABELLED, *_SCAN, *REVIEW_COLUMNS), _manifest(reviewed, fundus=False)),
    }


def _changes(reviewed: Callable[[], _Reviewed]) -> Iterator[Row]:
    for _, row in reviewed():
        if "automatic" not in row:
            continue
        before, after = (
            {None: each | {"p_closed": None}} | {angle["side"]: angle for angle in each.get("angles", ())}
            for each in (row["automatic"], row)
        )
        for side in before | after:
            old, new = before.get(side, {}), after.get(side, {})
            for column in old | new:
                if column not in _NO_MEASURES and old.get(column) != new.get(column):
                    yield row | {
                        "side": side,
                        "column": column,
                        "automatic": old.get(column),
                        "reviewed": new.get(column),
                    }


def _manifest(reviewed: Callable[[], _Reviewed], *, fundus: bool) -> Iterator[Row]:
    for path, row in reviewed():
        if row.get("labels") and (row["modality"] == "fundus") == fundus:
            spurs = {
                f"spur_{angle['side']}_{axis}": angle.get(f"spur_{axis}_px")
                for angle in row.get("angles", ())
                for axis in "xy"
            }
            if not any("contact_gap_mm" in angle for angle in row.get("angles", ())):
                row = row | {"spacing_x_mm": None, "spacing_y_mm": None}  # measuring did not trust them
            # The frames of one file must stay on one side of training's split.
            yield {"patient": path} | row | spurs | {"file": path} | row["labels"]
