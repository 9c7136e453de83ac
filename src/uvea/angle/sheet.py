"""Where measurements are noted down, each with a value or the reason it has none."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Unmeasurable(Exception):
    """The scan does not show what a measure needs. The message says what."""


def need(value: T | None, reason: str) -> T:
    if value is None or (isinstance(value, float) and np.isnan(value)):
        raise Unmeasurable(reason)
    return value


@dataclass
class Sheet:
    values: dict[str, Any] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    drawings_mm: dict[str, np.ndarray] = field(default_factory=dict)

    def __setitem__(self, name: str, value: float | np.ndarray) -> None:
        self.values[name] = float(value)

    @contextmanager
    def attempt(self, *names: str) -> Iterator[None]:
        """If the block gives up, its reason goes to those of the names that it had not yet settled."""
        try:
            yield
        except Unmeasurable as error:
            self.withdraw([name for name in names if name not in self.values], str(error))

    def withdraw(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            self.values.pop(name, None)
            self.missing.setdefault(name, reason)


def summarise(missing: Mapping[str, str]) -> str:
    """Each reason once, after the first few values that it accounts for."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in missing.items():
        names_by_reason.setdefault(reason, []).append(name)
    return "; ".join(
        f"{', '.join(names)}: {reason}" if len(names) <= 4 else reason
        for reason, names in names_by_reason.items()
    )
