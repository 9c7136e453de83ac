"""The totals that the terminal, run.json and the report all quote."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from uvea.export.eyes import Patient
from uvea.export.table import Row


@dataclass(frozen=True)
class Counts:
    """Rows by the value of a column, and patients by referral. A value that never occurs counts 0."""

    status: Counter[str] = field(default_factory=Counter)
    quality: Counter[str] = field(default_factory=Counter)
    risk: Counter[str] = field(default_factory=Counter)
    angles: Counter[str] = field(default_factory=Counter)  # closed, open or ungradable
    referral: Counter[str] = field(default_factory=Counter)

    @property
    def rows(self) -> int:
        return self.status.total()

    def counting_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            for name in ("status", "quality", "risk"):
                if name in row:
                    getattr(self, name)[row[name]] += 1
            for angle in row.get("angles", ()):
                self.angles[{1: "closed", 0: "open"}.get(angle.get("closed"), "ungradable")] += 1
            yield row

    def counting_patients(self, patients: Iterable[Patient]) -> Iterator[Patient]:
        for patient in patients:
            self.referral[patient.referral] += 1
            yield patient
