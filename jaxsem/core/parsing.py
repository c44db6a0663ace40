"""Parses and checks values as people write them: "0,0.1,1", "1..64", a number or a list."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from numbers import Integral
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, SupportsFloat, TypeAlias, TypeVar, Union, get_args, get_origin

from ..errors import JaxsemError, refuse_type, require, require_type

MAX_RANGE = 2**22
Value = TypeVar("Value")
Choice = TypeVar("Choice", bound=str)
Parser: TypeAlias = Callable[[str, object], Value]
# What an option with several values takes: one value, a list, or text such as "0,0.1,1".
Several: TypeAlias = Value | Iterable[Value] | str
PathLike: TypeAlias = str | os.PathLike[str]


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


def listed(name: str, value: object, parse: Parser[Value], distinct: bool = True) -> tuple[Value, ...]:
    items: list[object] = [value]
    if isinstance(value, str):
        compact = re.sub(r"\s*\.\.\s*", "..", value).strip("[]() ")
        items = [*filter(None, re.split(r"[,;\s]+", compact))]
    elif isinstance(value, Iterable) and getattr(value, "shape", None) != ():
        items = list(value)
    require(items, f"{name} is empty. Give at least one value.")
    parsed = [parse(name, part) for item in items for part in _expanded(name, item)]
    return tuple(dict.fromkeys(parsed) if distinct else parsed)


def _expanded(name: str, item: object) -> Iterable[object]:
    if not (isinstance(item, str) and ".." in item):
        return [item]
    first, last = (whole(f"Each end of a range in {name}", end, 0, MAX_RANGE) for end in item.split("..", 1))
    require(first <= last, f"The range {item} in {name} is empty. Write it from low to high.")
    return range(first, last + 1)


def several(parse: Parser[Value], distinct: bool = True) -> Parser[tuple[Value, ...]]:
    return partial(listed, parse=parse, distinct=distinct)


def whole_from(minimum: int, maximum: float) -> Parser[int]:
    return partial(whole, minimum=minimum, maximum=maximum)


def not_negative(name: str, value: object) -> float:
    return number(name, value, 0)


def _is_all(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() == "all"


def dimensions(name: str, value: object) -> "Dims":
    return "all" if _is_all(value) else tuple(sorted(listed(name, value, whole)))


def dimensions_as_given(name: str, value: object, most: int) -> tuple[int, ...]:
    """Return the dimensions in the order in which they were given, and with any repeats."""
    wanted = range(1, most + 1) if _is_all(value) else value
    return listed(name, wanted, whole_from(1, most), distinct=False)


def dimensions_up_to(
    dims: "Dims", size: int, flag: str = "--dims", limit: str = "the vocabulary of {:,} words"
) -> tuple[int, ...]:
    if dims == "all":
        return tuple(range(1, size + 1))
    require(
        dims[-1] <= size,
        f"The dimension {dims[-1]:,} is above {limit.format(size)}. Lower {flag}.",
    )
    return dims


def one_of_parts(name: str, value: object) -> tuple[int, int] | None:
    """Parse I/N, which is the I-th of N parts. The only part is the whole, for which it returns None."""
    parts = value if isinstance(value, tuple | list) else str(value).split("/")
    require(len(parts) == 2, f"Write {name} as I/N, such as 0/10; got {value!r}.")
    count = whole(f"N in {name}", parts[1])
    index = whole(f"I in {name}, counted from 0,", parts[0], 0, count - 1)
    return (index, count) if count > 1 else None


def corpus_size(name: str, value: object) -> int | Literal["all"]:
    """Parse "all", or a number of tokens, which may be written as tables show it, such as 2M."""
    if _is_all(value):
        return "all"
    text = str(value).strip().lower()
    require(text != "000", f"Commas part the values of {name}. Write a million as 1e6 or 1M.")
    exponent = {"k": "e3", "m": "e6", "g": "e9"}.get(text[-1:])
    if exponent and re.fullmatch(r"[\d.]+.", text):
        return whole(name, text[:-1] + exponent)
    return whole(name, value)


def switch(name: str, value: object) -> bool:
    text = str(value).strip().lower()
    require(text in ("true", "false", "1", "0"), f"{name} must be true or false; got {value!r}.")
    return text in ("true", "1")


def as_keyword(name: object) -> str:
    """Return an option's name, from any letter case, with dashes, spaces or underscores."""
    return str(name).strip().lower().lstrip("-").replace("-", "_").replace(" ", "_")


def text(name: str, value: object) -> str:
    require_type(value, str, f"text for {name}.")
    return str(value)


def function(name: str, value: object) -> object:
    require(callable(value), f"{name} must be a function.")
    return value


def path(name: str, value: object) -> Path:
    """Return the path, with a leading ~ taken for the home folder."""
    if not isinstance(value, str | os.PathLike):
        refuse_type(value, f"a path for {name}.")
    return Path(os.path.expanduser(value))


def paths(name: str, value: object) -> tuple[Path, ...]:
    """Parse one path or several, each of them once."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str | os.PathLike)
    return tuple(dict.fromkeys(path(name, item) for item in (value if is_several else [value])))  # type: ignore[attr-defined]


def encoding(name: str, value: object) -> str:
    try:
        # Unlike a look-up, this also refuses codecs such as hex, which make no text.
        "a".encode(text(name, value))
        is_known = True
    except (LookupError, UnicodeError):
        is_known = False
    require(is_known, f"Unknown encoding {value!r}. Try utf-8, cp1252 or latin-1.")
    return str(value)


Count = Annotated[int, whole]
Positive = Annotated[float, positive]
Fraction = Annotated[float, fraction]
Float64 = Annotated[bool, "Compute in double precision."]
NotNegative = Annotated[float, not_negative]
Dims = Annotated[tuple[int, ...] | Literal["all"], dimensions]
Seed = Annotated[int, whole_from(0, 2**31 - 1), "The seed that fixes every random draw."]
OneOfParts = Annotated[tuple[int, int] | None, one_of_parts]
CorpusSize = Annotated[int | Literal["all"], corpus_size]
Encoding = Annotated[str, encoding]


def parsed(name: str, value: object, annotation: object) -> object:
    """Return `value`, checked by its annotation's parser or else by its type. Inputs are left as they are."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin is Annotated and callable(parts[1]):
        return parts[1](name, value)
    if origin is Annotated or (origin in (Union, UnionType) and parts[1:] == (type(None),)):
        return parsed(name, value, parts[0])
    if origin is Literal:
        return one_of(name, value, parts)
    if origin is tuple:
        return listed(name, value, partial(parsed, annotation=parts[0]))
    parsers: dict[object, Parser[object]] = {bool: switch, str: text, Path: path, Callable: function}
    parser = parsers.get(origin or annotation)
    return value if parser is None else parser(name, value)
