"""The options of a Monte Carlo study."""

import dataclasses
import difflib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...analogy.protocols import PROTOCOLS
from ...core.errors import JaxsemError, number, one_of, require, whole
from ...core.parsing import dimensions, listed, switch
from ...core.spectrum import ORDERS
from ...files.output import PathLike
from ...files.streams import open_streams, reading
from ...linalg.eigen import SOLVERS
from ...linalg.targets import TARGETS
from ...model import MODELS
from ...model.base import check_size
from ...model.binary import check_asymmetry
from ...model.perturb import MAX_PAIRS
from ...model.priors import FixedPrior, NormalPrior, UniformPrior
from ...model.ternary import check_neutral

GRID_AXES = ("attributes", "keep", "pairs", "prune_attribute")
MAX_STUDY_FILE = 1 << 20
MAX_COUPLING = 0.5
# Each built-in model's second parameter, and its default.
SECOND_PARAMETER = {
    "binary": ("asymmetry", 1.0),
    "ternary": ("neutral", 0.1),
    "correlated": ("coupling", 0.02),
}


@dataclass(frozen=True)
class Study:
    """The options of a sweep, checked and put in a standard form. The flags and study files share its keys.

    Where several values are allowed, give a list or text such as "0,0.1,1" or "1..64". Several values of
    `attributes`, `keep`, `pairs` or `prune_attribute` add an axis to the result.

    Attributes:
        model: "binary", "ternary", "correlated", or a function (key, strengths) → `AttributeModel`.
        attributes: d. By default 8, or 5 for "ternary", or as many as there are fixed strengths.
        strengths: "uniform:LOW,HIGH", "normal:MEAN,SD", fixed values, or a function (key, d) → strengths.
        asymmetry: q of the binary model: one value, or one for each attribute. By default 1.
        neutral: f of the ternary model, likewise. By default 0.1.
        coupling: the standard deviation of the correlated model's couplings. By default 0.02.
        target: "ratio", "pmi", "ppmi" or "mstar".
        epsilon: "pmi" is log(M + ε).
        noise: σ of the symmetric noise on log M.
        keep: the fraction of the words that is kept.
        pairs: the size of a corpus drawn from the model. By default, the exact probabilities are used.
        prune_attribute: set M = 1 for pairs that differ only in this attribute: its number, counted from
            1, or "strongest" or "weakest".
        dims: the embedding dimensions to score, or "all".
        protocol: "nearest", "cosadd" or "cosmul".
        order: rank eigenvalues by "value" or by "magnitude".
        realizations: draws of the model's parameters.
        noise_seeds: draws of the perturbations, for each realization.
        seed: fixes every draw.
        solver: "auto" uses closed forms where they apply, and else chooses between "eigh" and "lanczos".
        questions_sample: ask at most this many questions in a trial.
        float64: compute in double precision.
        summary_only: keep just means, standard errors and counts.
        perturb: a function (key, log M, attributes) → log M, applied after the other perturbations.
        measure: a function `Trial` → dict of arrays, which become variables of the result.
    """

    model: Any = "binary"
    attributes: Any = None
    strengths: Any = "uniform:0,1"
    asymmetry: Any = None
    neutral: Any = None
    coupling: Any = None
    target: Any = ("ratio", "pmi")
    epsilon: float = 0.0
    noise: Any = (0.0, 0.1, 1.0)
    keep: Any = 1.0
    pairs: Any = None
    prune_attribute: Any = None
    dims: Any = "all"
    protocol: str = "nearest"
    order: str = "value"
    realizations: int = 50
    noise_seeds: int = 1
    seed: int = 0
    solver: str = "auto"
    questions_sample: int | None = None
    float64: bool = False
    summary_only: bool = False
    perturb: Callable[..., Any] | None = None
    measure: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        def put(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        if not callable(self.model):
            put("model", one_of("model", self.model, MODELS))
        put("strengths", _prior(self.strengths))
        fixed = self.strengths.values if isinstance(self.strengths, FixedPrior) else ()
        if self.attributes is None:
            put("attributes", len(fixed) if len(fixed) > 1 else 5 if self.model == "ternary" else 8)
        for kind, (name, default) in SECOND_PARAMETER.items():
            if self.model == kind and getattr(self, name) is None:
                put(name, default)
            require(self.model == kind or getattr(self, name) is None, f"{name} belongs to --model {kind}.")
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        for name, parse in _PARSERS.items():
            if getattr(self, name) is not None or defaults[name] is not None:
                put(name, parse(name, getattr(self, name)))

        check_asymmetry(np.array(self.asymmetry or 1.0))
        check_neutral(np.array(self.neutral or 0.0, np.float32))
        require((self.coupling or 0) <= MAX_COUPLING, f"coupling must be at most {MAX_COUPLING}.")
        require(all(0 < part <= 1 for part in self.keep), f"keep must be in (0, 1]; got {self.keep}.")
        require(
            self.realizations * self.noise_seeds < 2**31, "realizations × noise_seeds must be below 2^31."
        )
        for d in self.attributes:
            check_size(3 if self.model == "ternary" else 2, d)
            for name, values in (
                ("strengths", fixed),
                ("asymmetry", self.asymmetry),
                ("neutral", self.neutral),
            ):
                require(
                    not values or len(values) in (1, d),
                    f"Got {len(values or ())} values of {name} for {d} attributes. Give one, or one each.",
                )
            for pruned in self.prune_attribute or ():
                require(isinstance(pruned, str) or pruned <= d, f"Cannot prune attribute {pruned} of {d}.")
        for name in ("perturb", "measure"):
            require(
                getattr(self, name) is None or callable(getattr(self, name)), f"{name} must be a function."
            )

    @property
    def own_code(self) -> tuple[str, ...]:
        """The options that hold a user's function or module."""
        return tuple(
            name
            for name in ("model", "strengths", "perturb", "measure")
            if callable(value := getattr(self, name))
            and type(value) not in (UniformPrior, NormalPrior, FixedPrior)
        )

    def to_dict(self) -> dict[str, Any]:
        """The options as JSON can hold them. A user's function appears as its name in angle brackets."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        prior = self.strengths
        if isinstance(prior, UniformPrior | NormalPrior):
            kind = "uniform" if isinstance(prior, UniformPrior) else "normal"
            options["strengths"] = f"{kind}:" + ",".join(
                repr(float(value)) for value in dataclasses.astuple(prior)
            )
        elif isinstance(prior, FixedPrior):
            options["strengths"] = [float(value) for value in prior.values]
        for name in self.own_code:
            code = getattr(self, name)
            options[name] = f"<{getattr(code, '__name__', type(code).__name__)}>"
        return {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}


def _prior(value: Any) -> Any:
    if isinstance(value, FixedPrior):
        value = value.values
    if callable(value):
        return value
    if not (isinstance(value, str) and value.strip()[:1].isalpha()):
        return FixedPrior(listed("strengths", value, number, distinct=False))
    name, _, rest = value.partition(":")
    prior = (
        UniformPrior
        if one_of("The prior in strengths", name, ("uniform", "normal")) == "uniform"
        else NormalPrior
    )
    parameters = listed("strengths", rest, number, distinct=False) if rest.strip() else ()
    require(len(parameters) == 2, f"Write strengths as uniform:LOW,HIGH or normal:MEAN,SD; got {value!r}.")
    return prior(*parameters)


def _pruned(name: str, value: Any) -> int | str:
    is_word = isinstance(value, str) and value.isalpha()
    return one_of(name, value, ("strongest", "weakest")) if is_word else whole(name, value)


_at_least_zero = partial(number, minimum=0)
_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "attributes": partial(listed, parse=partial(whole, minimum=2)),
    "asymmetry": partial(listed, parse=number, distinct=False),
    "neutral": partial(listed, parse=number, distinct=False),
    "coupling": _at_least_zero,
    "target": partial(listed, parse=partial(one_of, choices=TARGETS)),
    "epsilon": _at_least_zero,
    "noise": partial(listed, parse=_at_least_zero),
    "keep": partial(listed, parse=number),
    "pairs": partial(listed, parse=partial(whole, maximum=MAX_PAIRS)),
    "prune_attribute": partial(listed, parse=_pruned),
    "dims": lambda _, value: dimensions(value),
    "protocol": partial(one_of, choices=PROTOCOLS),
    "order": partial(one_of, choices=ORDERS),
    "realizations": whole,
    "noise_seeds": whole,
    "seed": partial(whole, minimum=0, maximum=2**31 - 1),
    "solver": partial(one_of, choices=SOLVERS),
    "questions_sample": whole,
    "float64": switch,
    "summary_only": switch,
}


def read_study_file(path: PathLike) -> dict[str, Any]:
    """The keys of a TOML file, in any letter case, with dashes or underscores, optionally under one table."""
    with reading(path):
        text = "".join(stream.text().read(MAX_STUDY_FILE + 1) for stream in open_streams(path))
    require(len(text) <= MAX_STUDY_FILE, f"{path} is past the limit of {MAX_STUDY_FILE:,} characters.")
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise JaxsemError(f"{path} is not valid TOML: {error}.") from None
    require(table, f"{path} is empty: it sets no option.")
    if len(table) == 1 and isinstance(inner := next(iter(table.values())), dict):
        table = inner
    options = {
        key.strip().lower().lstrip("-").replace("-", "_").replace(" ", "_"): value
        for key, value in table.items()
    }
    require(len(options) == len(table), f"{path} gives one key twice, in different spellings.")
    return options


def make_study(base: Study | Mapping[str, Any] | PathLike | None, changes: Mapping[str, Any]) -> Study:
    """A study from another, from options or from a file, with `changes` taking precedence."""
    names = [field.name for field in dataclasses.fields(Study)]
    if isinstance(base, Study):
        base = {name: getattr(base, name) for name in names}
    options = {**(base if isinstance(base, Mapping) else read_study_file(base) if base else {}), **changes}
    for name in options:
        close = difflib.get_close_matches(name, names, 1)
        require(
            name in names,
            f"Unknown option {name!r}. "
            + (f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(names)}."),
        )
    return Study(**options)
