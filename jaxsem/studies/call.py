"""Checks and records the options of one call of a command."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps

from ..core.options import (
    Record,
    Result,
    UnusedOptions,
    as_record,
    built,
    declared,
    is_group,
    options_of,
    parse_options,
    show_options,
)
from ..errors import BadArgument, JaxsemError


class Call:
    """Holds the options of one call, by name. A command gets it through a parameter of this type.

    Attributes:
        given: those that were set, as they were given.
        values: all of them, checked and in their standard forms.
        unused: the names of those that have no effect.
    """

    is_option = False

    def __init__(self, holder: Callable[..., object], given: Mapping[str, object]) -> None:
        self.name = holder.__name__
        self.options = options_of(holder)
        self.values = parse_options(holder, given)
        self.given = {name: value for name, value in given.items() if value is not None}
        self.unused: set[str] = set()

    def given_among(self, names: Iterable[str]) -> Record:
        return {name: self.given[name] for name in names if name in self.given}

    def refuse(self, names: Iterable[str], reason: str) -> None:
        for name in self.given_among(names):
            raise JaxsemError(f"{name} {reason}")

    def mark_unused(self, unused: UnusedOptions) -> None:
        """Refuse these options unless they have their defaults, and record them as None."""
        for name, reason in unused.items():
            if name in self.given:
                self.options[name].require_default(self.values[name], reason)
            self.unused.add(name)

    def record(self, settled: Record | None = None) -> Record:
        """Return the values that applied, as JSON can hold them. The command chose those in `settled`."""
        values = self.values | (settled or {})
        names = [name for name, option in self.options.items() if option.is_recorded]
        return {name: None if name in self.unused else as_record(values[name]) for name in names}


def _arguments(function: Callable[..., object], call: Call) -> Record:
    """Return the arguments of a command, in which each group of options is one value."""
    arguments: Record = {}
    for name, annotation, _, _ in declared(function):
        if annotation is Call:
            arguments[name] = call
        elif is_group(annotation) and hasattr(vars(annotation).get("__init__"), "__signature__"):
            # Its constructor takes flat keywords, and checks them itself.
            arguments[name] = annotation(**call.given_among(options_of(annotation)))
        elif is_group(annotation):
            arguments[name] = built(annotation, call.values)
        elif call.values[name] is not None:
            arguments[name] = call.values[name]
    return arguments


def with_flat_options(
    function: Callable[..., Result], gather: Callable[[Record], Record] = dict
) -> Callable[..., Result]:
    """Return `function` as users call it. `gather` may add options from another source to those given."""
    positional = [name for name, option in options_of(function).items() if option.is_positional]

    @wraps(function)
    def public(*arguments: object, **keywords: object) -> Result:
        placed = dict(zip(positional, arguments, strict=False))
        if len(placed) < len(arguments) or placed.keys() & keywords.keys():
            others = f"all but {', '.join(positional)}" if positional else "all"
            raise BadArgument(f"Give each option once, and {others} by keyword.")
        call = Call(function, gather(placed | keywords))
        return function(**_arguments(function, call))

    return show_options(public, function)
