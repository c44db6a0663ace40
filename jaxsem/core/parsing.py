"""Option values as people write them: "0,0.1,1", "1..64", a number or a list."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from .errors import require, whole

MAX_RANGE = 2**22


def listed(name: str, value: Any, parse: Callable[[str, Any], Any], distinct: bool = True) -> tuple[Any, ...]:
    if isinstance(value, str):
        items = [
            item for item in re.split(r"[,;\s]+", re.sub(r"\s*\.\.\s*", "..", value).strip("[]() ")) if item
        ]
    else:
        items = (
            list(value) if isinstance(value, Iterable) and getattr(value, "shape", None) != () else [value]
        )
    require(items, f"{name} is empty. Give at least one value.")
    parsed = [parse(name, each) for item in items for each in _expanded(name, item)]
    return tuple(dict.fromkeys(parsed) if distinct else parsed)


def _expanded(name: str, item: Any) -> Iterable[Any]:
    if not (isinstance(item, str) and ".." in item):
        return [item]
    first, last = (whole(f"Each end of a range in {name}", end, 0, MAX_RANGE) for end in item.split("..", 1))
    require(first <= last, f"The range {item} in {name} is empty. Write it from low to high.")
    return range(first, last + 1)


def dimensions(value: Any) -> tuple[int, ...] | str:
    if isinstance(value, str) and value.strip().lower() == "all":
        return "all"
    return tuple(sorted(listed("dims", value, whole)))


def dimensions_up_to(value: Any, size: int) -> tuple[int, ...]:
    dims = dimensions(value)
    if isinstance(dims, str):
        return tuple(range(1, size + 1))
    require(
        dims[-1] <= size,
        f"The dimension {dims[-1]:,} is above the vocabulary of {size:,} words. Lower --dims.",
    )
    return dims


def switch(name: str, value: Any) -> bool:
    text = str(value).strip().lower()
    require(text in ("true", "false"), f"{name} must be true or false; got {value!r}.")
    return text == "true"
