"""Points, such as the scleral spur, against reference points."""

from typing import Unpack

import numpy as np

from uvea.errors import UveaError
from uvea.evaluation.cases import Cases, Options
from uvea.evaluation.per_case import SPACING_COLUMNS, evaluate_means, spacing
from uvea.evaluation.result import Evaluation
from uvea.tables import TableSource, choices, has_column, numbers

_SIDES = ("left", "right")


def evaluate_landmarks(
    table: TableSource, landmark: str, *, reference: str | None = None, **options: Unpack[Options]
) -> Evaluation:
    """The mean distance between two points of each case: in mm if the rows give their spacing.

    A point NAME is the columns NAME_x and NAME_y, with or without `_px`. `reference` names the true point
    if it is not `landmark` in `labels`. Rows with a `side` also find a manifest's NAME_left_x and the like.
    """
    if not reference and options.get("labels") is None:
        raise UveaError(
            "the true point is not given. Pass a sheet with --labels, or name it with --reference."
        )
    reference = reference or landmark
    points = [landmark, reference, *(f"{reference}_{side}" for side in _SIDES)]
    columns = [name for point in points for axis in "xy" for name in _spellings(point, axis)]
    cases = Cases(table, [*columns, *SPACING_COLUMNS], options)

    def column(point: str, axis: str, *, true: bool) -> str | None:
        """A column of the results cannot be the truth for itself."""
        names = [name for name in _spellings(point, axis) if cases.has(name)]
        if true and point == landmark:
            names = [name for name in names if cases.truth_table(name) is not cases.results]
        elif not true:
            names = [name for name in names if has_column(cases.results, name)]
        return names[0] if names else None

    def true_coordinate(axis: str) -> np.ndarray:
        sided = [column(f"{reference}_{side}", axis, true=True) for side in _SIDES]
        if (name := column(reference, axis, true=True)) or not any(sided):
            if name is None:
                cases.require_two(f"{reference}_{axis}", f"{landmark}_{axis}")
            return cases.truth(name or f"{reference}_{axis}", numbers).to_numpy()
        side = cases.answer("side", lambda t, n: choices(t, n, {"left": 0, "right": 1})).to_numpy(float)
        known = [cases.truth(name, numbers) if name else np.nan for name in sided]
        return np.select([side == 0, side == 1], known, np.nan)

    found = np.stack(
        [cases.answer(column(landmark, a, true=False) or f"{landmark}_{a}", numbers) for a in "xy"], 1
    )
    true = np.stack([true_coordinate(axis) for axis in "xy"], axis=1)
    has_truth, answered = (~np.isnan(xy).any(axis=1) for xy in (true, found))
    pixel_size, unit = spacing(cases, has_truth & answered)
    offset = (found - true) * pixel_size
    return evaluate_means(
        cases,
        {
            ("", f"error_{unit}"): np.hypot(*offset.T),
            ("", f"offset_x_{unit}"): offset[:, 0],
            ("", f"offset_y_{unit}"): offset[:, 1],
        },
        has_truth=has_truth,
        answered=answered,
        kind="landmarks",
        reference=reference,
        measured=landmark,
        headline=(f"error_{unit}",),
    )


def _spellings(point: str, axis: str) -> tuple[str, str]:
    return f"{point}_{axis}_px", f"{point}_{axis}"
