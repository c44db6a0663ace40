"""A claim, and the rule that turns its measurement into a verdict."""

from dataclasses import dataclass
from typing import Any

SAME = "The same as in the row above."


@dataclass(frozen=True)
class Claim:
    """It holds if `measured` lies in [low, high]. NaN never does."""

    text: str
    measure: str
    where: str
    predicted: str
    measured: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "holds" if self.low <= self.measured <= self.high else "does not hold"

    def row(self) -> list[str]:
        return [self.text, self.measure, self.where, self.predicted, f"{self.measured:.4g}", self.verdict]


def near(text: str, measure: str, where: str, measured: Any, predicted: float, tolerance: float) -> Claim:
    shown = f"{predicted:.4g} ± {tolerance:.2g}"
    return Claim(text, measure, where, shown, float(measured), predicted - tolerance, predicted + tolerance)


def at_least(text: str, measure: str, where: str, measured: Any, bound: float) -> Claim:
    return Claim(text, measure, where, f"≥ {bound:.4g}", float(measured), bound, float("inf"))


def at_most(text: str, measure: str, where: str, measured: Any, bound: float) -> Claim:
    return Claim(text, measure, where, f"≤ {bound:.4g}", float(measured), -float("inf"), bound)
