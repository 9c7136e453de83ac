"""Which of an eye's images are from its latest visit, by the dates that a manifest gives as text."""

import re
from contextlib import suppress
from datetime import datetime

from uvea.export.table import Row

_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %m", "%Y")


def latest_visit(images: list[Row]) -> tuple[list[Row], str | None]:
    """Its images and date. If the order of the dates would be a guess, all the images and no date."""
    if not all("date" in row for row in images):
        return images, None
    days = {row["date"]: _day(row["date"]) for row in images}
    latest = set(days.values())
    if len(latest) > 1:
        # 03/04/2024 has two readings: every reading that fits all the dates must pick the same ones.
        picks = set()
        for form in _FORMATS:
            with suppress(ValueError):
                read = {day: datetime.strptime(day, form) for day in latest}
                picks.add(frozenset(day for day in read if read[day] == max(read.values())))
        if len(picks) != 1:
            return images, None
        latest = set(picks.pop())
    visit = [row for row in images if days[row["date"]] in latest]
    return visit, visit[0]["date"] if visit else None


def _day(date: str) -> str:
    """Without the time of day, and with a space between its parts."""
    day = re.sub(r"[T ]\d\d?:\d\d.*", "", date)
    day = re.sub(r"^((?:19|20)\d\d)([01]\d)([0-3]\d)$", r"\1 \2 \3", day)
    return " ".join(re.findall(r"\w+", day))
