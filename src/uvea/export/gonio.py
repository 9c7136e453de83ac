"""From the angles of one eye's scans to a verdict, as gonioscopy gives one: by quadrant."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from uvea.export.table import Row

GONIO_COLUMNS = (
    *("graded_quadrants", "angle_closure", "plateau_quadrants", "closed_extent_deg"),
    *("angles_graded", "angles_closed", "clock_hours"),
)
_RADIAL_FRAMES = 8
_WIDEST_GAP_H = 1.5  # between graded angles, for the extent to be given


def scan_summary(angles: list[Row]) -> Row:
    """For the report's list: `angle`, the worse call, and its `p_closed`."""
    graded = [angle for angle in angles if "closed" in angle]
    if not graded:
        return {}
    worse = max(graded, key=lambda angle: angle["p_closed"])
    return {"angle": "closed" if worse["closed"] else "open", "p_closed": worse["p_closed"]}


def combine_angles(rows: list[Row], *, one_eye: bool = True) -> Row:
    """The verdict on rows of results.csv that show one eye. `ring` has (hour, closed, AOD500) to plot."""
    angles = [angle for row in rows for angle in row.get("angles", ())]
    if not angles:
        return {}
    graded = [angle for angle in angles if "closed" in angle]
    located, source = _located(rows) if one_eye else ([], "")
    # Scans that do not say where they lie may all show the same place, so only one of them can count.
    candidates = [
        _by_quadrant(located),
        *([[a] for a in row.get("angles", ()) if "closed" in a] for row in rows),
    ]
    quadrants = max(candidates, key=lambda found: (_count(found, "closed"), len(found)))
    closed = _count(quadrants, "closed")
    eye: Row = {"angles_graded": len(graded), "angles_closed": sum(angle["closed"] for angle in graded)}
    if not graded:
        return eye
    eye |= {"closed_quadrants": closed, "graded_quadrants": len(quadrants), "mechanism": _mechanism(graded)}
    if closed >= 2 or len(quadrants) - closed >= 3:
        eye["angle_closure"] = int(closed >= 2)
    if any("plateau" in angle for angle in graded):
        eye["plateau_quadrants"] = _count(quadrants, "plateau")
    if located:
        eye |= {"clock_hours": source, "closed_extent_deg": _extent_deg(located)}
        eye["ring"] = [[round(hour, 2), angle["closed"], angle.get("aod500_mm")] for hour, angle in located]
    return eye


def lone_volumes(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    """The verdict on each radial volume that belongs to no known eye."""
    unknown = (row for row in rows if "angles" in row and not ("patient" in row and "eye" in row))
    for file, frames in groupby(unknown, lambda row: row["file"]):
        if (eye := combine_angles(list(frames))).get("closed_extent_deg") is not None:
            yield file, eye


def _located(rows: list[Row]) -> tuple[list[tuple[float, Row]], str]:
    """Graded angles in order of clock hour, and whether those hours are stated or assumed."""
    angles = [angle for row in rows for angle in row.get("angles", ())]
    found, source = [(angle["clock_hour"], angle) for angle in angles if "clock_hour" in angle], "stated"
    if not found:
        source = "assumed"
        for _, group in groupby(rows, lambda row: row["file"]):
            frames = list(group)
            whole = [row for row in frames if len(row.get("angles", ())) == 2]
            if len(frames) >= _RADIAL_FRAMES and len(whole) >= 0.9 * len(frames):
                found += [
                    ((first - 6 * row["frame"] / len(frames)) % 12, angle)
                    for row in whole
                    for first, angle in zip((9, 3), row["angles"], strict=True)
                ]
    graded = [(round(hour, 3) % 12, angle) for hour, angle in found if "closed" in angle]
    return sorted(graded, key=lambda pair: pair[0]), source


def _by_quadrant(located: list[tuple[float, Row]]) -> list[list[Row]]:
    quadrants: dict[int, list[Row]] = {}
    for hour, angle in located:
        quadrants.setdefault(int((hour + 1.5) % 12 // 3), []).append(angle)
    return list(quadrants.values())


def _count(quadrants: list[list[Row]], call: str) -> int:
    """Quadrants in which the call holds for at least half of the angles."""
    return sum(2 * sum(angle.get(call, 0) for angle in angles) >= len(angles) for angles in quadrants)


def _extent_deg(located: list[tuple[float, Row]]) -> float | None:
    """Each hour stands for the arc halfway to its neighbours."""
    shares = {}
    for hour, group in groupby(located, lambda pair: pair[0]):
        calls = [angle["closed"] for _, angle in group]
        shares[hour] = sum(calls) / len(calls)
    hours = list(shares)
    arcs = list(zip(hours, [*hours[1:], hours[0] + 12], strict=True))
    if max(end - start for start, end in arcs) > _WIDEST_GAP_H + 0.01:
        return None
    closed = list(shares.values())
    return round(
        sum(
            15 * (end - start) * (closed[n] + closed[(n + 1) % len(closed)])
            for n, (start, end) in enumerate(arcs)
        ),
        1,
    )


def _mechanism(graded: list[Row]) -> str | None:
    """The commonest among the closed angles. A tie between block and something else is `multiple`."""
    votes = Counter(angle["mechanism"] for angle in graded if "mechanism" in angle)
    first = {name for name, count in votes.items() if count == max(votes.values())}
    named = first - {"other"} or first
    return "multiple" if len(named) > 1 else next(iter(named), None)
