"""Which results most need a person's look. These are rules of thumb for an order, and change no value."""

from collections.abc import Iterator

from uvea.export.table import Row

_WIDE_VCDR_SD = 0.07
_UNSURE_SPUR = 0.6


def doubt(row: Row) -> tuple[float, str]:
    """A score, highest for the most doubtful and below 0 where there is nothing to review; and its reason."""
    if row["status"] not in ("ok", "ungradable"):
        return -1, ""
    if row["status"] == "ungradable":
        return 10, "Ungradable"
    signs = sorted(_scan_signs(row) if "angles" in row else _fundus_signs(row))
    return sum(weight for weight, _ in signs), signs[-1][1] if signs else ""


def _fundus_signs(row: Row) -> Iterator[tuple[float, str]]:
    vcdr, risk, spread = row.get("vcdr", 0.5), row.get("risk"), row.get("vcdr_sd", 0)
    yield (1 + spread, "Uncertain cup") if spread >= _WIDE_VCDR_SD else (spread, "")
    if (risk == "low" and vcdr >= 0.7) or (risk == "high" and vcdr <= 0.45):
        yield 2, "Cup and risk disagree"
    if row.get("quality", "good") != "good":
        yield (1.5, "Poor quality") if row["quality"] == "reject" else (0.4, "Fair quality")
    if risk == "medium":
        yield 0.5, "Borderline risk"


def _scan_signs(row: Row) -> Iterator[tuple[float, str]]:
    for angle in row["angles"]:
        confidence = angle.get("spur_confidence", 1)
        if angle["status"] != "ok":
            yield 2, "An angle is ungradable"
        elif confidence < _UNSURE_SPUR:
            yield 2 - confidence, "Uncertain spur"
        elif angle.get("borderline") or 0.2 < angle.get("p_closed", 0) < 0.8:
            yield 1, "Borderline closure"
        else:
            yield (1 - confidence) / 10, ""
    if "spacing_x_mm" not in row:
        yield 0.5, "No scale"
