"""The options of a sweep, from keywords and from study files."""

import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, cast

from jax.typing import ArrayLike

from ..core.options import Call, Record, as_record, built, options_of, show_options
from ..core.parsing import Count, Fraction, NotNegative, PathLike, Positive, Seed, Target, as_keyword
from ..errors import JaxsemError, require, require_type
from ..io.streams import open_streams, reading
from ..models.priors import NormalPrior, UniformPrior
from ..simulation.axes import AXES, TRIAL_SCALARS
from ..simulation.ensemble import attribute_count, is_own
from ..simulation.sample import Pruned, pair_count, pruned_attribute
from ..simulation.sobol import MOST_ATTRIBUTES
from ..simulation.solving import Scoring
from ..simulation.trial import AnalogyTrial
from ..simulation.vary import OptionGrid, Vary, as_varied
from .command import MOST_REALIZATIONS, SummaryOnly

SCALARS = (*TRIAL_SCALARS, "order", "solver")
MAX_STUDY_FILE = 1 << 20
Measure = Callable[..., Mapping[str, ArrayLike]] | None
NoiseSeeds = Annotated[
    Count, "How many times to draw the noise, the kept words and the pairs for each realization."
]


@show_options
@dataclass(frozen=True, init=False, eq=False, repr=False)
class Study:
    """The options of a sweep, checked and frozen. `sweep` and `rebuild_trial` take it.

    Where several values are allowed, give a list, or text such as "0,0.1,1" or "1..64". Several values of
    `target`, `noise`, `attributes`, `keep`, `pairs` or `prune_attribute` make an axis of the result, and
    `vary` makes an axis of another option of the model or of the scoring.

    Args:
        realizations: How many times to draw the model's parameters. With --until-error, it is the most that a
            point may take. Default: 50, or 1,000,000 with --until-error.
        until_error: Add trials at each point until the standard error of every mean accuracy is at most this.
        sampler: How the strengths are drawn. plain draws them independently. sobol spreads them evenly, which
            gives the same means with a smaller error. Default: sobol with --until-error, if the prior is
            uniform or normal, else plain.
        float64: Whether to compute in double precision. Default: at the points that need it, which have
            little or no noise.
        measure: A function `Trial` → dict of arrays, which become variables of the result. If it also has a
            parameter named key, that gets a random key of its own.
        emergence_level: Analogies emerge at the first K that reaches this share of the peak accuracy.
        breakdown_level: Analogies break down at the first K past the peak that falls below this share of it.

    Examples:
        >>> import jaxsem
        >>> study = jaxsem.Study(attributes=4, noise="0,0.5", dims="2..4")
        >>> study.noise, study.dims
        ((0.0, 0.5), (2, 3, 4))
    """

    _trial: AnalogyTrial  # It has all options of the trial, and takes several values of the next six.
    attributes: tuple[Annotated[int, attribute_count], ...] | None = None
    keep: tuple[Fraction, ...] = (1.0,)
    pairs: tuple[Annotated[float, pair_count], ...] | None = None
    prune_attribute: tuple[Annotated[Pruned, pruned_attribute], ...] | None = None
    target: tuple[Target, ...] = ("ratio", "pmi")
    noise: tuple[NotNegative, ...] = (0.0, 0.1, 1.0)
    vary: Vary = None
    realizations: Count = 50
    until_error: Positive | None = None
    sampler: Literal["plain", "sobol"] | None = None
    noise_seeds: NoiseSeeds = 1
    seed: Seed = 0
    float64: bool | None = None
    summary_only: SummaryOnly = False
    measure: Measure = None
    emergence_level: Fraction = 0.9
    breakdown_level: Fraction = 0.5

    if TYPE_CHECKING:

        @property
        def _grid(self) -> OptionGrid: ...

    def __init__(self, **options: object) -> None:
        grid = OptionGrid(Call(Study, options), SCALARS, AXES)
        for _, values, ensemble, damage in grid.settings:
            built(Scoring, values).check(ensemble, damage)
        values, ensembles = grid.values, [each.ensemble for each in grid.settings]
        suits = all(
            type(each.strengths) in (UniformPrior, NormalPrior) and each.d <= MOST_ATTRIBUTES
            for each in ensembles
        )
        values["sampler"] = values["sampler"] or ("sobol" if values["until_error"] and suits else "plain")
        require(
            suits or values["sampler"] == "plain",
            f"sobol needs a uniform or normal prior on up to {MOST_ATTRIBUTES} attributes. Use plain.",
        )
        if values["until_error"] and "realizations" not in grid.call.given:
            values["realizations"] = MOST_REALIZATIONS
        vars(self).update(grid.whole(), _grid=grid)

    def _options(self) -> Record:
        return {name: vars(self)[name] for name in options_of(Study)}

    @property
    def own_code(self) -> tuple[str, ...]:
        """The options that hold a user's function or module."""
        return tuple(name for name, value in self._options().items() if is_own(value))

    def to_dict(self) -> Record:
        """The options as JSON can hold them. A user's function appears as its name in angle brackets."""
        return cast(Record, as_record(self._options()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Study) and self._options() == other._options()

    def __hash__(self) -> int:
        return hash((self.noise, self.realizations, self.seed))

    def __repr__(self) -> str:
        return f"Study({', '.join(f'{name}={value!r}' for name, value in self._options().items())})"

    def __reduce__(self) -> tuple[Callable[[], "Study"], tuple[()]]:
        return partial(Study, **options_in(self)), ()


def options_in(study: object) -> Record:
    if isinstance(study, Study):
        call = study._grid.call
        return {name: call.values[name] for name in call.given}
    if study is None or isinstance(study, Mapping):
        return dict(study or {})
    expected = "a Study or a TOML file. For a model, pass model=lambda key, strengths: your_model."
    require_type(study, str | os.PathLike, expected)
    return _read_study_file(cast(PathLike, study))


def with_stored_options(given: Record) -> Record:
    """The options of the `study` among them, where no others are given."""
    changes = {name: value for name, value in given.items() if name != "study"}
    stored = options_in(given.get("study"))
    if stored.get("vary") and changes.get("vary"):
        axes = {**(as_varied("vary", stored["vary"]) or {}), **(as_varied("vary", changes["vary"]) or {})}
        changes["vary"] = {
            as_keyword(name) if as_keyword(name) in SCALARS else name: axes[name] for name in axes
        }
    return stored | changes


def _read_study_file(path: PathLike) -> Record:
    """The keys of a TOML file, in any letter case, with dashes or underscores, optionally under one table.

    The table [vary] is an option, and may stand beside that one.
    """
    with reading(path):
        content = "".join(stream.text().read(MAX_STUDY_FILE + 1) for stream in open_streams(path))
    require(len(content) <= MAX_STUDY_FILE, f"{path} is past the limit of {MAX_STUDY_FILE:,} characters.")
    try:
        table = tomllib.loads(content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise JaxsemError(f"{path} is not valid TOML: {error}.") from None
    require(table, f"{path} is empty: it sets no option.")
    items = list(table.items())
    others = [item for item in items if as_keyword(item[0]) != "vary"]
    if len(others) == 1 and isinstance(inner := others[0][1], dict):
        items = [*inner.items(), *(item for item in items if item not in others)]
    options = {as_keyword(key): value for key, value in items}
    require(len(options) == len(items), f"{path} gives one key twice, in different spellings.")
    require("study" not in options, f"{path} names another study file. Put all its keys in one.")
    return options
