"""Defines the one exception that users catch, and the helpers that raise it or warn."""

import inspect
import os
import warnings
from pathlib import Path
from types import UnionType
from typing import NoReturn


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
