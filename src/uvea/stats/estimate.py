"""A figure with its 95% interval, or the reason why there is none."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

Z95 = 1.959963984540054
NO_CASES = "no cases"
NO_VARIANCE = "no variance"
ONE_CLASS = "one class only"
TOO_FEW = "too few cases"


@dataclass(frozen=True)
class Estimate:
    """What is undefined is None, never NaN, and `reason` then says why."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None  # two-sided, against zero
    reason: str = ""

    @classmethod
    def of(cls, value: float, low: float, high: float, *, p: float | None = None) -> Self:
        """From raw arithmetic. An interval of no width would claim certainty, so it is left blank."""
        if not math.isfinite(value):
            return cls(reason=NO_VARIANCE)
        p = float(p) if p is not None and math.isfinite(p) else None
        if not math.isfinite(high - low) or math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-14):
            return cls(float(value), p=p, reason=NO_VARIANCE)
        return cls(float(value), float(min(low, value)), float(max(high, value)), p)

    def map(self, increasing: Callable[[float], float]) -> Self:
        """The same estimate on another scale."""
        value, low, high = (None if x is None else increasing(x) for x in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high)

    def clip(self, least: float, most: float) -> Self:
        return self.map(lambda x: float(min(max(x, least), most)))

    def __format__(self, spec: str) -> str:
        """`f"{estimate:.2f}"` gives "0.92 (0.90 to 0.94)"."""
        spec = spec or ".3f"
        if self.value is None:
            return f"undefined: {self.reason}"
        interval = self.reason if self.low is None else f"{self.low:{spec}} to {self.high:{spec}}"
        return f"{self.value:{spec}} ({interval})"
