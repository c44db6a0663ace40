"""Options are the parameters of a function. Its annotations check them, and its docstring explains them.

A parameter whose type is a dataclass stands for that class's fields, so users give flat keywords and flags,
while the function holds the options that it shares with others as one value.
"""

import dataclasses
import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from typing import Annotated, NamedTuple, TypeVar, get_args, get_origin

from ..errors import BadArgument, refuse_idle, require
from .parsing import parsed

Result = TypeVar("Result")
Record = dict[str, object]
# Options that the others leave without effect, each with the end of the sentence "It has no effect …".
Idle = dict[str, str]
REQUIRED = inspect.Parameter.empty
_UNRECORDED = object()
# For what cannot change a result, and for inputs that a result records by their content. Positional options
# are such inputs, and a dataclass says the same of all its fields with `is_recorded = False`.
Unrecorded = Annotated[Result, _UNRECORDED]
_ARGUMENTS = re.compile(r"\n\nArgs:\n(?:    .*\n?)+")


class Option(NamedTuple):
    """`group` names the function or the dataclass that declares it."""

    name: str
    annotation: object
    default: object
    help: str
    is_positional: bool
    group: str
    is_recorded: bool

    def parse(self, value: object) -> object:
        """The checked value, in its standard form. None means the default."""
        if value is None and self.default is REQUIRED:
            raise BadArgument(f"Give {self.name}. {self.help}")
        return self.default if value is None else parsed(self.name, value, self.annotation)


def _marks(annotation: object) -> tuple[object, ...]:
    return get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()


def _declared(holder: Callable[..., object]) -> list[tuple[str, object, object, bool]]:
    """Each parameter or field, with its annotation, its default, and whether it may go by position."""
    if dataclasses.is_dataclass(holder):
        return [(each.name, each.type, each.default, False) for each in dataclasses.fields(holder)]
    parameters = inspect.signature(holder).parameters.values()
    return [(p.name, p.annotation, p.default, p.kind is p.POSITIONAL_OR_KEYWORD) for p in parameters]


def _is_group(annotation: object) -> bool:
    return inspect.isclass(annotation) and dataclasses.is_dataclass(annotation)


@cache
def options_of(holder: Callable[..., object]) -> dict[str, Option]:
    """Those of a function or a dataclass, and of the dataclasses that it holds. Its own go before theirs."""
    holder = inspect.unwrap(holder)
    section = "".join(_ARGUMENTS.findall(inspect.cleandoc(holder.__doc__ or "")))
    entries = re.findall(r"^    (\w+): (.+(?:\n {8}.+)*)", section, re.MULTILINE)
    helps, found = {name: " ".join(text.split()) for name, text in entries}, dict[str, Option]()
    for name, annotation, default, is_positional in _declared(holder):
        if _is_group(annotation):
            found |= {name: each for name, each in options_of(annotation).items() if name not in found}
        elif annotation is not Call:
            # Without an entry in the docstring, the help is that of the annotation, or of a group's option.
            inherited = found[name].help if name in found else ""
            help = next((mark for mark in _marks(annotation) if isinstance(mark, str)), inherited)
            is_recorded = getattr(holder, "is_recorded", not is_positional) and _UNRECORDED not in _marks(
                annotation
            )
            group = found[name].group if name in found else holder.__name__
            found[name] = Option(name, annotation, default, help, is_positional, group, is_recorded)
    return {name: each._replace(help=helps.get(name, each.help)) for name, each in found.items()}


def built(holder: Callable[..., Result], values: Mapping[str, object], call: "Call | None" = None) -> Result:
    """Call a function or make a dataclass, from checked values by name. None leaves a default in place."""
    arguments: Record = {}
    for name, annotation, _, _ in _declared(holder):
        if annotation is Call:
            arguments[name] = call
        elif call and _is_group(annotation) and hasattr(annotation.__init__, "__signature__"):  # type: ignore[misc]
            # Its constructor takes flat keywords, and checks them itself.
            arguments[name] = annotation(**call.given_among(options_of(annotation)))  # type: ignore[operator]
        elif _is_group(annotation):
            arguments[name] = built(annotation, values)  # type: ignore[arg-type]
        elif values.get(name) is not None:
            arguments[name] = values[name]
    return holder(**arguments)


class Call:
    """The options of one call, by name.

    Attributes:
        given: those that were set, as they were given.
        values: all of them, checked and in their standard forms.
        idle: the names of those that have no effect.
    """

    def __init__(self, holder: Callable[..., object], given: Mapping[str, object]) -> None:
        self.name, self.options = holder.__name__, options_of(holder)
        for name in given.keys() - self.options.keys():
            raise BadArgument(f"Unknown option {name!r}. {suggestion(name, self.options)}")
        self.given = {name: value for name, value in given.items() if value is not None}
        self.values = {name: option.parse(given.get(name)) for name, option in self.options.items()}
        self.idle: set[str] = set()

    def given_among(self, names: Iterable[str]) -> Record:
        return {name: self.given[name] for name in names if name in self.given}

    def refuse(self, names: Iterable[str], reason: str) -> None:
        for name in self.given_among(names):
            require(False, f"{name} {reason}")

    def set_idle(self, idle: Idle) -> None:
        """Refuse these options unless they have their defaults, and record them as None."""
        for name, why in idle.items():
            # A traced value compares as neither equal nor unequal.
            if name in self.given and (self.values[name] == self.options[name].default) is not True:
                refuse_idle(name, why)
            self.idle.add(name)

    def record(self, settled: Record | None = None) -> Record:
        """The values that applied, as JSON can hold them. `settled` are those that the command chose."""
        values = self.values | (settled or {})
        names = [name for name, option in self.options.items() if option.is_recorded]
        return {name: None if name in self.idle else as_record(values[name]) for name in names}


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(known)}."


def as_record(value: object) -> object:
    """A user's function or object appears as its name in angle brackets."""
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) is tuple:
        return [as_record(part) for part in value]
    if type(value) is dict:
        return {name: as_record(part) for name, part in value.items()}
    if "_as_record" in vars(type(value)):  # not inherited: a subclass is a user's own
        return value._as_record()  # type: ignore[attr-defined]
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def show_options(public: Result, holder: Callable[..., object] | None = None) -> Result:
    """Give a class, or the wrapper of a function, a signature and a docstring that list all its options."""
    options = options_of(holder or public).values()
    kinds = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(o.name, kinds[o.is_positional], default=o.default) for o in options]
    if inspect.isclass(public):
        parameters.insert(0, inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY))
    vars(vars(public).get("__init__", public))["__signature__"] = inspect.Signature(parameters)
    text = _ARGUMENTS.sub("\n", inspect.cleandoc(public.__doc__ or ""))
    start, *sections = re.split(r"\n\n(?=Returns:|Examples:)", text)
    arguments = "\n".join(["Args:", *(f"    {each.name}: {each.help}" for each in options)])
    public.__doc__ = "\n\n".join([start, arguments, *sections])
    return public


def with_flat_options(
    function: Callable[..., Result], gather: Callable[[Record], Record] = dict
) -> Callable[..., Result]:
    """`function` as users call it. `gather` may add options from another source to those that they give."""
    positional = [name for name, option in options_of(function).items() if option.is_positional]

    @wraps(function)
    def public(*arguments: object, **keywords: object) -> Result:
        placed = dict(zip(positional, arguments, strict=False))
        if len(placed) < len(arguments) or placed.keys() & keywords.keys():
            but = f" but {', '.join(positional)}" * bool(positional)
            raise BadArgument(f"Give each option once, and all{but} by keyword.")
        call = Call(function, gather(placed | keywords))
        return built(function, call.values, call)

    return show_options(public, function)
