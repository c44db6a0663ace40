"""The one exception that users catch, and checks that raise it."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class JaxsemError(ValueError):
    """Bad input, or a computation that cannot be trusted. The message gives cause and remedy."""


class LostContact(JaxsemError):
    """Another process of a multi-host job is gone."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise JaxsemError(message)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Return the choice that `value` names, in any letter case."""
    choice = str(value).strip().lower()
    require(choice in choices, f"{name} must be one of {', '.join(choices)}; got {value!r}.")
    return choice


def whole(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return `value` as an int. Text and whole floats such as 1e8 are accepted."""
    parsed = value if isinstance(value, Integral) and not isinstance(value, bool) else number(name, value)
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    require(
        parsed == int(parsed) and minimum <= int(parsed) <= maximum,
        f"{name} must be a whole number {bounds}; got {value}.",
    )
    return int(parsed)


def number(name: str, value: Any, minimum: float = -math.inf) -> float:
    """Return `value` as a finite float."""
    try:
        if isinstance(value, bool) or not (isinstance(value, Real | str) or hasattr(value, "dtype")):
            raise TypeError
        parsed = float(value)
    except (TypeError, ValueError):
        raise JaxsemError(f"{name} must be a number; got {value!r}.") from None
    require(math.isfinite(parsed), f"{name} must be finite; got {value}.")
    require(parsed >= minimum, f"{name} must be at least {minimum:g}; got {value}.")
    return parsed


def positive(name: str, value: Any) -> float:
    parsed = number(name, value)
    require(parsed > 0, f"{name} must be above 0; got {value}.")
    return parsed
