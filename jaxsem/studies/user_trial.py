"""Makes a user's function the trial of a study, traced or on the host."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NoReturn

import equinox as eqx
from jaxtyping import Array, ArrayLike

from ..core.arrays import full_precision
from ..core.choices import RunLength
from ..errors import JaxsemError, require
from ..montecarlo.grid import Coordinates, Grid, at_point, label_of
from ..montecarlo.jaxprs import cost_of
from ..montecarlo.outputs import output_array
from ..montecarlo.points import Point, make_points
from ..montecarlo.programs import CostEstimate, abstract_key
from ..montecarlo.replay import Replay
from ..montecarlo.table import ArrayShape
from ..montecarlo.user_code import Traces, UserCall, UserFunction
from .user_axes import require_name

# What fingerprints and messages call the function.
NAME = "the trial"
REMEDY = "Make the trial's arrays smaller."
TrialFunction = Callable[..., Mapping[str, ArrayLike]]
Shapes = tuple[tuple[str, ArrayShape], ...]


class UserTrial(eqx.Module):
    """Runs a user's function at one point.

    Attributes:
        shapes: those that a trial on the host must return, once they are known.
    """

    function: UserFunction
    x64: bool
    on_host: bool
    shapes: Shapes = eqx.field(static=True, default=())

    @property
    def static_floats(self) -> Collection[str]:
        return self.function.keywords.keys() if self.on_host else ()

    def user_calls(self) -> dict[str, UserCall]:
        return {} if self.on_host else {NAME: UserCall(_traced_outputs, (self, abstract_key()))}

    @full_precision()
    def record(
        self, key: Array, noise_seed: ArrayLike = 0, run_length: RunLength = "long"
    ) -> dict[str, ArrayLike]:
        outputs = self.function(key)
        require(
            isinstance(outputs, Mapping) and outputs, 'A trial returns a dict of arrays, such as {"x": x}.'
        )
        arrays = {}
        for name, output in outputs.items():
            require_name(name, "An output")
            arrays[name] = output_array(name, output, self.on_host)
        shapes = {name: array.shape for name, array in arrays.items()}
        if self.shapes and shapes != dict(self.shapes):
            _refuse_shapes(dict(self.shapes), " in one trial", shapes, at_point(self.function.labels()))
        return {**arrays}


def _traced_outputs(trial: UserTrial, key: Array) -> list[tuple[str, ArrayLike]]:
    """Return a list, which keeps the order of the outputs where JAX would sort a dict."""
    try:
        return list(trial.record(key).items())
    except JaxsemError:
        raise
    except Exception as error:  # A branch, a shape or a NumPy call each fail in their own way.
        first_line = str(error).partition("\n")[0]
        where = at_point(trial.function.labels())
        arguments = ", ".join(["key", *(f"{axis}=…" for axis in trial.function.keywords)])
        raise JaxsemError(
            f"The trial cannot be traced{where} ({type(error).__name__}: {first_line:.300}). It is called "
            f"as trial({arguments}), where the key is traced. Compute with jax.numpy, or give traced=False."
        ) from error


def _refuse_shapes(
    first: Mapping[str, ArrayShape], where: str, second: Mapping[str, ArrayShape], there: str
) -> NoReturn:
    raise JaxsemError(
        f"The trial returns the shapes {first}{where}, and {second}{there}. Every trial must give the same "
        "outputs: cut them to one size, or run a study for each.",
    )


def _estimate_cost(trial: UserTrial, traces: Traces) -> CostEstimate:
    if trial.on_host:
        return CostEstimate(
            0, 0, trial.x64, REMEDY, on_host=True, host_functions=[NAME], output_shapes=dict(trial.shapes)
        )
    trace = traces[NAME]
    work, cells = cost_of(trace.jaxpr.jaxpr)
    shapes = {name: output.shape for name, output in trace.outputs}
    return CostEstimate(cells * (8 if trial.x64 else 4), work, trial.x64, REMEDY, output_shapes=shapes)


def labels_of(grid: Grid) -> dict[str, list[object]]:
    return {axis: list(map(label_of, values)) for axis, values in grid.items()}


def user_points(
    function: TrialFunction, grid: Grid, seed: int, x64: bool, on_host: bool
) -> list[Point[UserTrial]]:
    """Return the points at which a user's function runs. It must return the same shapes at all of them."""
    labels = labels_of(grid)
    by_label = {axis: dict(zip(labels[axis], grid[axis], strict=True)) for axis in grid}

    def make_trial(shapes: Shapes, at: Coordinates) -> UserTrial:
        values = {axis: by_label[axis][label] for axis, label in at.items()}
        return UserTrial(UserFunction(function, values), x64, on_host, shapes)

    shapes: Shapes = ()
    if on_host:
        # Only a call shows what it returns. The last point is the least likely to be free of randomness.
        last = {axis: values[-1:] for axis, values in labels.items()}
        (point,) = make_points(last, seed, partial(make_trial, ()), _estimate_cost)
        shapes = tuple((name, values.shape[1:]) for name, values in Replay().repeatable_trial(point).items())
    points = make_points(labels, seed, partial(make_trial, shapes), _estimate_cost)

    expected = points[0].program.cost.output_shapes
    for point in points:
        if (actual := point.program.cost.output_shapes) != expected:
            _refuse_shapes(expected, at_point(points[0].at), actual, at_point(point.at))
    return points
