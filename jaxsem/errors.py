"""The one exception that users catch, checks that raise it, and warnings."""

import inspect
import math
import os
import warnings
from collections.abc import Collection
from numbers import Integral
from pathlib import Path
from types import UnionType
from typing import NoReturn, SupportsFloat, TypeVar

Choice = TypeVar("Choice", bound=str)


class JaxsemError(ValueError):
    """Bad input, or a computation that cannot be trusted. The message gives the cause and the remedy.

    It is a `ValueError`, and the only exception that jaxsem raises on purpose.

    Examples:
        >>> import jaxsem
        >>> try:
        ...     jaxsem.BinaryModel([0.5, 1.0])
        ... except jaxsem.JaxsemError as error:
        ...     print(error)
        A strength must be in [0, 1), since at 1 the PMI is infinite; got 1.
    """


class LostContact(JaxsemError):
    """Another process of a multi-host job is gone."""


class BadArgument(JaxsemError, TypeError):
    """An unknown keyword, or a value of the wrong type, for which Python itself would raise a TypeError."""


class UnknownWord(JaxsemError, KeyError):
    """A word that has no vector, for which a mapping would raise a KeyError."""

    __str__ = JaxsemError.__str__


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    package = str(Path(__file__).parent) + os.sep
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_back and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, stacklevel=level)


def refuse_unused(option: str, reason: str) -> NoReturn:
    raise JaxsemError(f"{option} has no effect {reason}. Leave it out.")


def refuse_type(value: object, expected: str) -> NoReturn:
    """Raise for a value of the wrong type. After `isinstance`, this lets a type checker narrow the value."""
    raise BadArgument(f"Got {type(value).__name__}, and expected {expected}")


def require_type(value: object, kind: type | UnionType, expected: str) -> None:
    if not isinstance(value, kind):
        refuse_type(value, expected)


def require(condition: object, message: str) -> None:
    if not condition:
        raise JaxsemError(message)


def one_of(name: str, value: object, choices: Collection[Choice]) -> Choice:
    """Return the choice that `value` names, in any letter case."""
    named = [choice for choice in choices if choice == str(value).strip().lower()]
    require(named, f"{name} must be one of {', '.join(choices)}; got {value!r}.")
    return named[0]


def whole(name: str, value: object, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return `value` as an int. Text and whole floats such as 1e8 are accepted."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        parsed: float = int(value)  # A float would round it beyond 2⁵³.
    else:
        parsed = number(name, value)
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    require(
        parsed == int(parsed) and minimum <= int(parsed) <= maximum,
        f"{name} must be a whole number {bounds}; got {value}.",
    )
    return int(parsed)


def number(name: str, value: object, minimum: float = -math.inf) -> float:
    """Return `value` as a finite float."""
    try:
        if isinstance(value, bool) or not isinstance(value, SupportsFloat | str):
            raise TypeError
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        raise JaxsemError(f"{name} must be a number; got {value!r}.") from None
    require(math.isfinite(parsed), f"{name} must be finite; got {value}.")
    require(parsed >= minimum, f"{name} must be at least {minimum:g}; got {value}.")
    return parsed


def positive(name: str, value: object) -> float:
    parsed = number(name, value)
    require(parsed > 0, f"{name} must be above 0; got {value}.")
    return parsed


def fraction(name: str, value: object) -> float:
    parsed = number(name, value)
    require(0 < parsed <= 1, f"{name} must be in (0, 1]; got {value}.")
    return parsed
