"""Sorts the options of a call into fixed values and axes.

`vary` makes an axis of an option, or of a parameter of a user's function. Some options are axes by
themselves, since they take several values.
"""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from ..core.options import Record, UnusedOptions, built, options_of, suggestion
from ..core.parsing import as_keyword, listed, number, one_of
from ..errors import JaxsemError, refuse_unused, require, require_type
from ..models import MODELS
from ..montecarlo.grid import Coordinates, Grid, distinct, with_floats
from ..montecarlo.user_code import UserFunction
from ..simulation.axes import AXES, MODEL_PARAMETERS, NUMBERS, PRIOR_PARTS
from ..simulation.ensemble import Ensemble, is_user_code, refuse_two_models
from .call import Call

# The options that take a user's function, and how many arguments a study gives it.
USER_FUNCTIONS = {"strengths": 2, "model": 2, "perturb": 3, "measure": 1}
RESERVED = (
    *("dim", "rank", "realization", "noise_seed", "attribute", "other_attribute", "statistic", "vocabulary"),
    *("accuracy", "attribute_accuracy", "eigenvalues", "answered", "emergence", "breakdown"),
    *("replicate", "stopped_at"),
)
TWICE = "vary names an axis twice. Give all its values in one list."
# Unlike the float 0, an array gives the words ranks, as the other points on an axis of exponents have.
ZERO_EXPONENT = np.float32(0)
Varied = dict[str, tuple[object, ...]]


def scalar(name: str, value: object) -> object:
    """Return a number, a truth value, a word or None. Text that spells a number is that number."""
    if getattr(value, "shape", None) == ():
        value = np.asarray(value).item()
    if isinstance(value, str):
        try:
            value = int(value) if value.lstrip("+-").isdecimal() else float(value)
        except ValueError:
            return value
    return value if isinstance(value, int | None) else number(f"Each value of {name}", value)


def as_varied(name: str, value: object) -> Varied | None:
    """Parse a mapping, or one or more texts such as "asymmetry=0.5,1"."""
    require_type(value, Iterable, f'a dict for {name}, such as {{"asymmetry": [0.5, 1]}}.')
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        texts = (
            list(map(str, value))
            if isinstance(value, Iterable) and not isinstance(value, str)
            else [str(value)]
        )
        for text in texts:
            require("=" in text, f"Write {name} as NAME=V1,V2,…; got {text!r}.")
        pairs = [text.partition("=")[::2] for text in texts]
    axes = {str(key).strip(): listed(str(key), values, scalar) for key, values in pairs}
    require(len(axes) == len(pairs), TWICE)
    return axes or None


Vary = Annotated[
    dict[str, tuple[object, ...]] | None,
    as_varied,
    "Make an axis of an option of the model or method, as NAME=V1,V2. Repeat it for a grid. NAME may "
    "also be strengths_mean, strengths_sd, strengths_low or strengths_high. In Python, it is a dict "
    'such as {"asymmetry": [0.5, 1]}, which may name a parameter of your own function.',
]


class Design(NamedTuple):
    """Holds the fixed values and the axes of a study.

    Attributes:
        fixed: the options that all points share.
        grid: the axes that `vary` adds, and then those of the options that take several values.
        lists: those options.
        varied: the axes that `vary` names, of either kind.
        parameters: for each option that holds a user's function, the axes that this function takes.
    """

    fixed: Record
    grid: Grid
    lists: Sequence[str]
    varied: Grid
    parameters: Mapping[str, Sequence[str]]

    def is_parameter(self, axis: str) -> bool:
        return any(axis in names for names in self.parameters.values())

    def options_at(self, at: Coordinates) -> Record:
        """Return all options at one point, each with a single value."""
        options = dict(self.fixed)
        prior_parts = {}
        for axis, value in at.items():
            if self.is_parameter(axis):
                continue
            if axis in PRIOR_PARTS:
                prior_parts[axis.removeprefix("strengths_")] = value
            elif axis in NUMBERS:  # Its label is one number, where the option has one for each attribute.
                options[axis] = options_of(Ensemble)[axis].parse(value)
            else:
                options[axis] = ZERO_EXPONENT if axis == "zipf" and not value else value
        if (
            prior_parts
            and dataclasses.is_dataclass(prior := options["strengths"])
            and not isinstance(prior, type)
        ):
            options["strengths"] = dataclasses.replace(prior, **prior_parts)
        for option, names in self.parameters.items():
            if callable(function := options[option]):
                options[option] = UserFunction(function, {name: at[name] for name in names})
        return options

    @property
    def model_axes(self) -> list[str]:
        """Return the axes along which a model's parameters may change."""
        of_options = [name for name in ("attributes", "model", *NUMBERS) if not self.is_parameter(name)]
        return [*of_options, *self.parameters.get("model", ()), *self.parameters.get("strengths", ())]


def design_of(call: Call, scalars: Collection[str] = (), lists: Sequence[str] = ()) -> Design:
    """Sort the options of a call.

    Args:
        scalars: the options that can be varied.
        lists: those of them that take several values themselves.
    """
    given = as_varied("vary", call.values.get("vary") or {}) or {}
    named = {as_keyword(name) if as_keyword(name) in scalars else name: given[name] for name in given}
    require(len(named) == len(given), TWICE)
    parameters = _user_parameters(call, named, scalars)

    fixed = dict(call.values)
    varied = {}
    for name, values in named.items():
        takers = [option for option, names in parameters.items() if name in names]
        if takers:
            is_free = name.isidentifier() and name not in (*RESERVED, *call.options, *scalars)
            # A model of the user's takes none of the options of jaxsem's own.
            is_unused = name in MODEL_PARAMETERS and "model" in parameters
            require(
                is_free or is_unused,
                f"Your {takers[0]} function has a parameter {name}, a name that studies use. Rename it.",
            )
            varied[name] = tuple(with_floats(values))
        else:
            varied[name] = _option_values(call, name, values, scalars, lists)
    for name, values in varied.items():
        if name in lists:
            is_free = fixed[name] in (call.options[name].default, values)
            require(is_free, f"{name} has values of its own, and others in vary. Drop one.")
            fixed[name] = values
    if varied.keys() & PRIOR_PARTS.keys():
        fixed["strengths"] = _varied_prior(call, varied)

    grid = {name: values for name, values in varied.items() if name not in lists}
    for name in lists:
        own_values = fixed[name]
        grid[name] = own_values if isinstance(own_values, tuple) else (None,)
    grid = {name: tuple(distinct(values)) for name, values in grid.items()}
    return Design(fixed, grid, lists, {name: grid[name] for name in varied}, parameters)


def _keywords(function: Callable[..., object], positional: int) -> list[str]:
    """Return the keywords that a function takes beyond so many arguments. ** stands for any."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []
    keywords = []
    for place, parameter in enumerate(parameters):
        is_spare = parameter.kind is parameter.POSITIONAL_OR_KEYWORD and place >= positional
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords.append("**")
        elif parameter.kind is parameter.KEYWORD_ONLY or is_spare:
            keywords.append(parameter.name)
    return keywords


def _user_parameters(call: Call, varied: Iterable[str], scalars: Collection[str]) -> dict[str, list[str]]:
    """Return the varied names that each of the user's functions takes, keyed by its option."""
    keywords = {
        option: _keywords(function, positional)
        for option, positional in USER_FUNCTIONS.items()
        if callable(function := call.values.get(option)) and is_user_code(function)
    }
    parameters: dict[str, list[str]] = {option: [] for option in keywords}
    for name in varied:
        takers = [option for option in keywords if name in keywords[option]]
        if not takers and name not in (*call.options, *scalars):
            takers = [option for option in keywords if "**" in keywords[option]]
        for option in takers:
            parameters[option].append(name)
    return parameters


def _option_values(
    call: Call, name: str, values: tuple[object, ...], scalars: Collection[str], lists: Collection[str]
) -> tuple[object, ...]:
    """Return the values for an option, checked and in their standard form."""
    if name not in scalars:
        cause = (
            "all points share it" if name in call.options else "it is no option, and no parameter of yours"
        )
        raise JaxsemError(f"{name} cannot be varied, since {cause}. {suggestion(name, scalars)}")
    require(None not in values, f"Each value of {name} must be a number or a word; got None.")
    if name == "model":
        return listed(name, values, partial(one_of, choices=MODELS))
    if name in NUMBERS:
        return listed(name, values, number)
    parsed = [call.options[name].parse(value) for value in values]
    return tuple(value[0] if name in lists and isinstance(value, tuple) else value for value in parsed)


def _varied_prior(call: Call, varied: Collection[str]) -> object:
    """Return the prior whose numbers are varied. Unless it is given, they say which kind it is."""
    parse = call.options["strengths"].parse
    parts = [name for name in varied if name in PRIOR_PARTS]
    require("strengths" not in varied, f"Vary either strengths or {parts[0]}, not both.")
    prior = parse(call.given.get("strengths", PRIOR_PARTS[parts[0]]))
    for name in parts:
        fits = type(prior) is type(parse(PRIOR_PARTS[name]))
        require(fits, f"{name} belongs to a prior such as --strengths {PRIOR_PARTS[name]}.")
    return prior


def refuse_unused_options(call: Call, design: Design, unused_at_points: Sequence[UnusedOptions]) -> None:
    """Refuse the options, and the axes, that have no effect at any point."""
    first, *others = unused_at_points
    unused = {name: reason for name, reason in first.items() if all(name in other for other in others)}
    for name in unused:
        if name in design.varied and not design.is_parameter(name):
            refuse_unused(f"Varying {name}", unused[name])
    call.mark_unused(unused | dict.fromkeys(_replaced(call, design), "beside vary, which sets it"))


def _replaced(call: Call, design: Design) -> list[str]:
    """Return the options with a single value that `vary` sets."""
    return [name for name in design.varied if name in call.options and name not in design.lists]


def check_models(call: Call, design: Design, ensembles: Sequence[Ensemble]) -> None:
    """Refuse the models at the points of a study, unless each is sound and they can share a result."""
    refuse_two_models(built(Ensemble, call.values), "model" in call.given or "model" in design.varied)
    for ensemble in ensembles:
        ensemble.check()
    require(
        design.fixed["attributes"] or len({ensemble.d for ensemble in ensembles}) == 1,
        "These models differ in their usual number of attributes. Give --attributes.",
    )


def settled_options(call: Call, design: Design, ensembles: Sequence[Ensemble]) -> Record:
    """Return the options of a study, with the defaults that its models chose. A varied one has no value."""
    options = design.fixed | {name: design.grid[name] for name in design.lists if design.fixed[name]}
    for ensemble in ensembles:
        options |= {
            name: value
            for name, value in ensemble.settled().items()
            if name == "model" or options[name] is None
        }
    # A result records these as axes, also where its command takes only one value.
    options |= {name: (options[name],) for name in AXES if not isinstance(options.get(name), tuple | None)}
    options |= dict.fromkeys(_replaced(call, design))
    options["vary"] = dict(design.varied) or None
    return {name: options[name] for name in call.options}
