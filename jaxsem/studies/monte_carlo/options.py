"""The options of `monte_carlo`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from ...core import parsing
from ...core.options import Option, argument
from ...core.parsing import whole_from
from ...errors import number, require, require_type
from ...simulation.options import Study
from ...simulation.vary import MAX_POINTS
from ..options import Arranging, Precision, Repeating, Seeded

if TYPE_CHECKING:
    from jax.typing import ArrayLike

TrialFunction = Callable[..., Mapping[str, "ArrayLike"]]
Grid = dict[str, tuple[object, ...]]
RESERVED = ("realization", "noise_seed", "statistic", "heatmap")


def require_name(name: object, what: str) -> None:
    is_free = isinstance(name, str) and name.isidentifier() and name not in RESERVED
    require(
        is_free, f"{what} cannot have the name {name!r}. Use an identifier other than {', '.join(RESERVED)}."
    )


def label(value: object) -> object:
    """What stands for a value on its axis. A function has its name."""
    return value if isinstance(value, str | int | float) else getattr(value, "__name__", None) or str(value)


def _axis(name: str, given: object) -> tuple[object, ...]:
    """Whole numbers among floats are floats too."""
    require_name(name, "An axis")
    is_several = (
        isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "shape", None) != ()
    )
    listed = cast(Iterable[object], given) if is_several else [given]
    values = [each.item() if getattr(each, "shape", None) == () else each for each in listed]  # type: ignore[attr-defined]
    require(values, f"The axis {name} is empty. Give at least one value.")
    if float in map(type, values) and all(type(value) in (int, float) for value in values):
        values = [number(f"Each value of {name}", value) for value in values]
    labels = [str(label(value)) for value in values]
    require(
        len(set(labels)) == len(labels) and not any(" at 0x" in each for each in labels),
        f"The values of {name} need labels that differ, and that last beyond this run; got {labels!s:.200}. "
        "Put names on the axis, and look the objects up in the trial.",
    )
    return tuple(values)


def _as_dict(name: str, given: object, example: str) -> Mapping[str, object]:
    given = {} if isinstance(given, tuple) and not given else given
    require_type(given, Mapping, f"a dict for {name}, such as {example}.")
    return cast(Mapping[str, object], given)


def _grid(name: str, given: object) -> Grid:
    named = _as_dict(name, given, '{"noise": [0.1, 1.0]}')
    grid = {axis: _axis(axis, values) for axis, values in named.items()}
    require(math.prod(map(len, grid.values())) <= MAX_POINTS, f"A study has at most {MAX_POINTS:,} points.")
    return grid


def _own_axes(name: str, given: object) -> dict[str, tuple[str, ...]]:
    named = cast(Mapping[str, str | Sequence[str]], _as_dict(name, given, '{"values": ["rank"]}'))
    return {output: (axes,) if isinstance(axes, str) else tuple(axes) for output, axes in named.items()}


class MonteCarloOptions(Repeating, Arranging, Precision, Seeded):
    trial: Option[TrialFunction, TrialFunction] = argument(
        parsing.function,
        "A function or an Equinox module that JAX can trace. It gets a key, and one value of each axis by "
        "name. It returns a dict of arrays, which have the same shapes at every point.",
        kw_only=False,
    )
    grid: Option[Mapping[str, object], Grid] = argument(
        _grid,
        "The values of each axis. Floats are traced, so their points share one compiled program. Other "
        "values, such as whole numbers and words, are static, and may set shapes or choose branches.",
        kw_only=False,
        default=(),
        shown="a single point",
    )
    realizations: Option[int, int] = Option(
        whole_from(1, 2**31 - 1), "How many keys to run at each point.", 50
    )
    axes: Option[Mapping[str, str | Sequence[str]], dict[str, tuple[str, ...]]] = Option(
        _own_axes,
        'Names for the axes of outputs that are arrays, such as {"values": ["rank"]}.',
        (),
        shown="NAME_0, NAME_1, …",
        recorded=False,
    )
    summary_only: Option[bool, bool] = Study.varied("summary_only")

    @property
    def shown_axes(self) -> Grid:
        return {axis: tuple(map(label, values)) for axis, values in self.grid.items()}
