"""A claim, and the rule that turns its measurement into a verdict."""

from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np

from .estimates import Estimate

SAME = "As above."
Measured = Estimate | SupportsFloat


@dataclass(frozen=True)
class Claim:
    """Holds a statement, which is true if `measured` lies in [low, high]. NaN never does."""

    text: str
    measure: str
    where: str
    predicted: str
    measured: Measured
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.measured.value if isinstance(self.measured, Estimate) else float(self.measured)

    @property
    def verdict(self) -> str:
        margin = min(abs(self.value - self.low), abs(self.value - self.high))
        if isinstance(self.measured, Estimate) and margin < self.measured.half_width:
            return "undecided"
        return "holds" if self.low <= self.value <= self.high else "fails"

    def row(self) -> list[str]:
        shown = f"{self.value:.4g}"
        if isinstance(self.measured, Estimate):
            shown += f" ± {self.measured.error:.2g}"
        return [self.text, self.measure, self.where, self.predicted, shown, self.verdict]


def near(
    text: str, measure: str, where: str, measured: Measured, predicted: float, tolerance: float
) -> Claim:
    shown = f"{predicted:.4g} ± {tolerance:.2g}"
    return Claim(text, measure, where, shown, measured, predicted - tolerance, predicted + tolerance)


def at_least(text: str, measure: str, where: str, measured: Measured, bound: float) -> Claim:
    return Claim(text, measure, where, f"≥ {bound:.4g}", measured, bound, np.inf)


def at_most(text: str, measure: str, where: str, measured: Measured, bound: float) -> Claim:
    return Claim(text, measure, where, f"≤ {bound:.4g}", measured, -np.inf, bound)
