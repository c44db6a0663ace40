"""Options are the parameters of a function. Its annotations check them, and its docstring explains them.

A parameter whose type is a dataclass stands for that class's fields, so users give flat keywords and flags,
while the function holds the options that it shares with others as one value.
"""

import dataclasses
import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Annotated, NamedTuple, TypeGuard, TypeVar, get_args, get_origin

from ..errors import BadArgument, refuse_unused
from .parsing import parsed

Result = TypeVar("Result")
Record = dict[str, object]
# Options that the others leave without effect, each with the end of the sentence "It has no effect …".
UnusedOptions = dict[str, str]
REQUIRED = inspect.Parameter.empty
_UNRECORDED = object()
# For what cannot change a result, and for inputs that a result records by their content. Positional options
# are such inputs, and a dataclass says the same of all its fields with `is_recorded = False`.
Unrecorded = Annotated[Result, _UNRECORDED]
_ARGUMENTS = re.compile(r"\n\nArgs:\n(?:    .*\n?)+")


class Option(NamedTuple):
    """Describes one option. `group` names the function or the dataclass that declares it."""

    name: str
    annotation: object
    default: object
    help: str
    is_positional: bool
    group: str
    is_recorded: bool

    def parse(self, value: object) -> object:
        """Return the checked value, in its standard form. None means the default."""
        if value is None and self.default is REQUIRED:
            raise BadArgument(f"Give {self.name}. {self.help}")
        return self.default if value is None else parsed(self.name, value, self.annotation)

    def require_default(self, value: object, reason: str) -> None:
        """Refuse any other value of an option that has no effect, for this reason."""
        # A traced value compares as neither equal nor unequal.
        if (value == self.default) is not True:
            refuse_unused(self.name, reason)


def _metadata(annotation: object) -> tuple[object, ...]:
    return get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()


def declared(holder: Callable[..., object]) -> list[tuple[str, object, object, bool]]:
    """Return each parameter or field, with its annotation, its default, and whether it may go by position."""
    if dataclasses.is_dataclass(holder):
        return [(field.name, field.type, field.default, False) for field in dataclasses.fields(holder)]
    parameters = inspect.signature(holder).parameters.values()
    return [(p.name, p.annotation, p.default, p.kind is p.POSITIONAL_OR_KEYWORD) for p in parameters]


def is_group(annotation: object) -> TypeGuard[type]:
    return inspect.isclass(annotation) and dataclasses.is_dataclass(annotation)


@cache
def options_of(holder: Callable[..., object]) -> dict[str, Option]:
    """Return the options of a function or a dataclass, and of those that it holds.

    Its own override theirs.
    """
    holder = inspect.unwrap(holder)
    section = "".join(_ARGUMENTS.findall(inspect.cleandoc(holder.__doc__ or "")))
    entries = re.findall(r"^    (\w+): (.+(?:\n {8}.+)*)", section, re.MULTILINE)
    helps = {name: " ".join(text.split()) for name, text in entries}
    options = dict[str, Option]()
    for name, annotation, default, is_positional in declared(holder):
        if is_group(annotation):
            left_out = {*options, *getattr(annotation, "unshared_options", ())}
            shared = options_of(annotation)
            options |= {name: option for name, option in shared.items() if name not in left_out}
        elif getattr(annotation, "is_option", True) and not name.startswith("_"):
            # Without an entry in the docstring, the help is that of the annotation, or of a group's option.
            inherited = options[name].help if name in options else ""
            help = next((note for note in _metadata(annotation) if isinstance(note, str)), inherited)
            holder_records = getattr(holder, "is_recorded", not is_positional)
            is_recorded = holder_records and _UNRECORDED not in _metadata(annotation)
            group = options[name].group if name in options else holder.__name__
            options[name] = Option(name, annotation, default, help, is_positional, group, is_recorded)
    return {name: option._replace(help=helps.get(name, option.help)) for name, option in options.items()}


def parse_options(holder: Callable[..., object], given: Mapping[str, object]) -> Record:
    """Return all the options of a function or a dataclass, checked and in their standard forms."""
    options = options_of(holder)
    for name in given.keys() - options.keys():
        raise BadArgument(f"Unknown option {name!r}. {suggestion(name, options)}")
    return {name: option.parse(given.get(name)) for name, option in options.items()}


def built(group: Callable[..., Result], values: Mapping[str, object]) -> Result:
    """Make a dataclass from checked values by name. None leaves a default in place."""
    arguments: Record = {}
    for name, annotation, _, _ in declared(group):
        if is_group(annotation):
            arguments[name] = built(annotation, values)
        elif values.get(name) is not None:
            arguments[name] = values[name]
    return group(**arguments)


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(known)}."


def as_record(value: object) -> object:
    """Return a value as results record it. A user's function or object becomes its name in angle brackets."""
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
    function = vars(public).get("__init__", public)
    vars(function)["__signature__"] = inspect.Signature(parameters)
    text = _ARGUMENTS.sub("\n", inspect.cleandoc(public.__doc__ or ""))
    start, *sections = re.split(r"\n\n(?=Returns:|Examples:)", text)
    arguments = "\n".join(["Args:", *(f"    {option.name}: {option.help}" for option in options)])
    public.__doc__ = "\n\n".join([start, arguments, *sections])
    return public
