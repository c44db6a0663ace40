"""Frozen, typed options. One declaration gives the Python keyword, the flag and the key of a study file."""

import copy
import dataclasses
import difflib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar, cast, dataclass_transform

from ..errors import BadArgument, require

Given = TypeVar("Given")
Parsed = TypeVar("Parsed")
Record = dict[str, object]
REQUIRED = inspect.Parameter.empty


@dataclasses.dataclass(eq=False)
class Option(Generic[Given, Parsed]):
    """Takes a value as people give it, and holds it in a standard form. Giving None means the default.

    Attributes:
        parse: checks a value, given with the option's name, and returns its standard form.
        help: for `--help` and the docstring. `in_python` adds to the docstring alone.
        shown: the default as `--help` shows it, where the value does not speak for itself.
        panel: the heading in `--help`.
        flag: its spelling, for a switch such as "--bias/--no-bias" or an option that Python takes by
            position. False if there is no flag.
        flag_default: the command line's default, where it is not Python's.
        words: how many words the flag takes; -1 for any number.
        repeats: whether the flag may be given several times, which gives a list.
        recorded: False for what cannot change a result, and for inputs that are recorded by their content.
        kw_only: False for a positional argument.
    """

    parse: Callable[[str, object], object]
    help: str
    default: object = None
    _: dataclasses.KW_ONLY
    in_python: str = ""
    shown: str | None = None
    panel: str | None = None
    flag: str | bool = True
    flag_default: str | None = None
    metavar: str | None = None
    words: int = 1
    repeats: bool = False
    recorded: bool = True
    kw_only: bool = True

    def __get__(self, options: object, owner: type | None = None) -> Parsed:
        # An instance holds its own value, so only `dataclasses` comes here, for the default.
        return cast(Parsed, self.default)

    if TYPE_CHECKING:
        # Type checkers take the type of the keyword from this.
        def __set__(self, options: object, value: Given | None) -> None: ...

    def parsed(self, name: str, value: object) -> object:
        value = self.default if value is None else value
        if value is REQUIRED:
            raise BadArgument(f"Give {name}. {self.help}")
        return None if value is None else self.parse(name, value)


def argument(
    parse: Callable[[str, object], object],
    help: str,
    *,
    kw_only: bool,
    default: object = REQUIRED,
    **more: object,
) -> Option[Given, Parsed]:
    """A positional option. Type checkers read `kw_only` and `default` from the call."""
    option: Option[Given, Parsed] = Option(parse, help, default, recorded=False, kw_only=kw_only)
    vars(option).update(more)
    return option


# Told that these are frozen, mypy would give an inherited option the type that it takes, not that it holds.
@dataclass_transform(kw_only_default=True, field_specifiers=(argument,))
class Options:
    """A frozen dataclass of `Option`s. Subclasses combine by inheritance, and extend the three hooks."""

    declared: ClassVar[dict[str, Option[object, object]]] = {}
    positional: ClassVar[tuple[str, ...]] = ()
    if TYPE_CHECKING:

        @property
        def given(self) -> frozenset[str]:
            """The options that were set, rather than left to their defaults."""

    def __init_subclass__(cls, panel: str | None = None) -> None:
        """`panel` heads the class's own options in `--help`."""
        for option in vars(cls).values():
            if isinstance(option, Option):
                option.panel = option.panel or panel
        dataclasses.dataclass(frozen=True, init=False, kw_only=True)(cls)
        fields = vars(cls)["__dataclass_fields__"]
        found = {name: inspect.getattr_static(cls, name) for name in fields}
        cls.declared = {name: option for name, option in found.items() if isinstance(option, Option)}
        cls.positional = tuple(name for name, option in cls.declared.items() if not option.kw_only)
        cls.__signature__ = cls.signature()  # type: ignore[attr-defined]

    def __init__(self, *arguments: object, **keywords: object) -> None:
        given = self.gathered(self.named(arguments, keywords))
        for name in given.keys() - self.declared.keys():
            close = difflib.get_close_matches(name, self.declared, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(self.declared)}."
            raise BadArgument(f"Unknown option {name!r}. {hint}")
        values = {name: option.parsed(name, given.get(name)) for name, option in self.declared.items()}
        vars(self).update(values, given=frozenset(name for name in given if given[name] is not None))
        self.validate()

    @classmethod
    def named(cls, arguments: tuple[object, ...], keywords: Record) -> Record:
        placed = dict(zip(cls.positional, arguments, strict=False))
        if len(placed) < len(arguments) or placed.keys() & keywords.keys():
            but = f" but {', '.join(cls.positional)}" * bool(cls.positional)
            raise BadArgument(f"Give each option once, and all{but} by keyword.")
        return placed | keywords

    @classmethod
    def signature(cls) -> inspect.Signature:
        kinds = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature(
            [
                inspect.Parameter(name, kinds[name in cls.positional], default=cls.declared[name].default)
                for name in dict.fromkeys([*cls.positional, *cls.declared])
            ]
        )

    @classmethod
    def documented(cls, summary: str | None) -> str:
        """A docstring with a section on the options, ahead of its other sections."""
        text, *sections = re.split(r"\n\n(?=Returns:|Examples:)", inspect.cleandoc(summary or ""))
        lines = [
            f"    {name}: {cls.declared[name].help} {cls.declared[name].in_python}".rstrip()
            + (f" Default: {cls.declared[name].shown}." if cls.declared[name].shown else "")
            for name in cls.signature().parameters
        ]
        return "\n\n".join([text, "\n".join(["Args:", *lines]), *sections])

    @classmethod
    def varied(cls, name: str, **changes: object) -> Option[Given, Parsed]:
        """One of this class's options, for a subclass in which it has another default or help."""
        option = copy.copy(cls.declared[name])
        vars(option).update({"shown": None} if "default" in changes else {}, **changes)
        return cast(Option[Given, Parsed], option)

    @classmethod
    def gathered(cls, given: Record) -> Record:
        """Hook: the keywords, with those from any other source added."""
        return given

    def validate(self) -> None:
        """Hook: refuse bad combinations, and `settle` the defaults that depend on other options."""

    def idle(self) -> Iterator[tuple[str, str]]:
        """Hook: the options that the others leave without effect, each with the end of "has no effect …"."""
        yield from ()

    def settle(self, **defaults: object) -> None:
        """Within `validate`, give these values to the options that were not set."""
        for name in defaults.keys() - self.given:
            vars(self)[name] = self.declared[name].parsed(name, defaults[name])

    def refuse(self, names: Mapping[str, object] | tuple[str, ...], reason: str) -> None:
        for name in names:
            require(name not in self.given, f"{name} {reason}")

    def set_among(self, part: type["Options"]) -> Record:
        """Those of the options of `part` that were set."""
        return {name: vars(self)[name] for name in part.declared if name in self.given}

    def record(self) -> Record:
        """The values that applied, as JSON can hold them. An option that had no effect is None."""
        idle = dict(self.idle())
        return {
            name: None if name in idle else as_record(vars(self)[name])
            for name, option in self.declared.items()
            if option.recorded
        }

    @classmethod
    def default_record(cls) -> Record:
        return {
            name: as_record(option.parsed(name, None))
            for name, option in cls.declared.items()
            if option.recorded
        }


def as_record(value: object) -> object:
    """A user's function or object appears as its name in angle brackets."""
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) is tuple:
        return [as_record(part) for part in value]
    if "_as_record" in vars(type(value)):  # not inherited: a subclass is a user's own
        return value._as_record()  # type: ignore[attr-defined]
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
