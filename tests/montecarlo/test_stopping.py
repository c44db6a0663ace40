"""Each point of a study runs until its standard errors are small enough."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxsem


def scaled(key, scale):
    return {"x": scale * jax.random.normal(key), "rough": 100 * jax.random.uniform(key)}


own = partial(jaxsem.monte_carlo, scaled, grid={"scale": [1.0, 3.0]}, progress=False)


def test_a_trial_of_ones_own_watches_the_outputs_that_are_named():
    result = own(until_error={"x": 0.1})
    assert result["stopped_at"][0] == 128 < result["stopped_at"][1]
    for values, error in zip(result["x"].values, jaxsem.summarize(result)["x_se"].values, strict=True):
        assert error == pytest.approx(stats.sem(values[np.isfinite(values)]), 1e-4) and error <= 0.1


@pytest.mark.parametrize("usual", [0.0, 1.0, 1e-4])
@pytest.mark.slow
def test_a_rare_event_is_not_taken_for_one_that_never_occurs(usual):
    def rare(key, stream):
        draw = jax.random.uniform(jax.random.fold_in(key, stream.astype(jnp.uint32)))
        return {"x": (draw < 0.005).astype(draw.dtype) + usual * (1 if usual == 1 else draw)}

    result = jaxsem.monte_carlo(
        rare, {"stream": np.arange(20.0)}, until_error=1e-3, chunk_size=512, progress=False
    )
    shares = jaxsem.summarize(result)["x_mean"] - int(usual)
    assert shares.min() > 5e-4 and shares.mean() == pytest.approx(0.005, abs=1e-3)


@pytest.mark.parametrize("summary_only", [False, True])
def test_an_error_on_a_small_scale_takes_the_realizations_that_the_variance_needs(summary_only):
    result = own(grid={"scale": 1e-25}, until_error={"x": 8e-28}, summary_only=summary_only, chunk_size=1024)
    assert result["stopped_at"] == 2**14


def test_an_error_that_cannot_be_reached_falls_short():
    for error in (1e-300, 5e-324):
        with pytest.warns(UserWarning, match="After 200 realizations"):
            own(until_error=error, realizations=200)


def test_a_point_that_falls_short_is_named(capsys):
    with pytest.warns(UserWarning, match="After 200 realizations.* goal: scale 3.0, 2.* too large") as caught:
        result = own(until_error={"x": 0.1}, realizations=200)
    jaxsem.report(result)
    assert str(caught[0].message) in capsys.readouterr().out and len(caught) == 1


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"until_error": 0}, "above 0"),
        ({"until_error": 0.1, "shard": "0/2"}, "shard cannot know"),
        ({"until_error": 0.1, "dry_run": True}, "dry run cannot know"),
        ({"until_error": {"y": 1}}, "among x, rough"),
    ],
)
def test_a_slip_names_its_cause(options, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        own(**options)
