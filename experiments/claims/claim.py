"""A claim, and the rule that turns its measurement into a verdict."""

from dataclasses import dataclass
from typing import Any

SAME = "The same as in the row above."


@dataclass(frozen=True)
class Claim:
    """It holds if `measured` lies in [low, high]. NaN never does. `error` is its standard error."""

    text: str
    measure: str
    where: str
    predicted: str
    measured: float
    low: float
    high: float
    error: float | None = None

    @property
    def verdict(self) -> str:
        return "holds" if self.low <= self.measured <= self.high else "does not hold"

    def row(self) -> list[str]:
        shown = f"{self.measured:.4g}"
        if self.error is not None:
            shown += f" ± {self.error:.2g}"
        return [self.text, self.measure, self.where, self.predicted, shown, self.verdict]


def near(text: str, measure: str, where: str, measured: Any, predicted: float, tolerance: float) -> Claim:
    shown = f"{predicted:.4g} ± {tolerance:.2g}"
    return Claim(text, measure, where, shown, float(measured), predicted - tolerance, predicted + tolerance)


def at_least(
    text: str, measure: str, where: str, measured: Any, bound: float, error: float | None = None
) -> Claim:
    return Claim(text, measure, where, f"≥ {bound:.4g}", float(measured), bound, float("inf"), error)


def at_most(
    text: str, measure: str, where: str, measured: Any, bound: float, error: float | None = None
) -> Claim:
    return Claim(text, measure, where, f"≤ {bound:.4g}", float(measured), -float("inf"), bound, error)
