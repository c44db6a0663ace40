"""Sweeps that stop at an error, and strengths from scrambled Sobol points."""

import json
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxsem
from jaxsem.simulation import sobol

pytestmark = pytest.mark.usefixtures("no_plots")
sweep = partial(jaxsem.sweep, attributes=3, target="pmi", noise=[0.02, 0.5], dims="3,4", progress=False)
evenly = partial(sweep, sampler="sobol", chunk_size=16)
ERROR = 0.01


def between_scrambles(trials):
    """From the realizations along the first axis."""
    return trials.reshape(-1, 16, *trials.shape[1:]).mean(0).std(0, ddof=1) / 4


@pytest.fixture(scope="module")
def stopped():
    return sweep(until_error=ERROR)


def test_the_points_are_sobols_and_their_scrambles_keep_them_even():
    count = sobol.MOST_ATTRIBUTES
    # SciPy goes by the Gray code, in which the point 2^(k+1) − 1 has just the bit k.
    plain = stats.qmc.Sobol(count, scramble=False).random_base2(14)
    assert_array_equal(sobol._directions(count)[:, :14].T / 2**sobol.BITS, plain[2 ** np.arange(1, 15) - 1])
    draw = jax.vmap(jax.vmap(partial(sobol.scrambled_point, count=3), (None, 0)), (0, None))
    points = np.asarray(
        jax.jit(draw)(jax.random.split(jax.random.key(0), 300), np.arange(64, dtype=np.uint32))
    )
    assert (np.sort((64 * points).astype(int), 1) == np.arange(64)[:, None]).all()
    assert all(len(np.unique((8 * replicate[:, :2]).astype(int), axis=0)) == 64 for replicate in points)
    assert stats.kstest(points[:, 5].ravel(), "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    "prior, law",
    [
        ("uniform:0.2,0.7", stats.uniform(0.2, 0.5)),
        ("normal:0.8,0.3", stats.truncnorm(-0.8 / 0.3, 0.2 / 0.3, 0.8, 0.3)),
    ],
)
def test_each_strength_follows_the_prior_and_none_the_others(prior, law):
    strengths = evenly(strengths=prior, noise=0, realizations=2048)["strengths"].values
    assert all(stats.kstest(column, law.cdf).pvalue > 0.01 for column in strengths.T)
    assert abs(np.corrcoef(strengths.T) - np.eye(3)).max() < 0.07
    # Independent draws would miss the mean by about a fiftieth of its spread.
    assert abs(strengths.mean() - law.mean()) < law.std() / 500


def test_each_point_stops_at_the_first_look_at_which_its_error_is_small(stopped):
    looks = [count << power for power in range(5, 12) for count in (4, 6)]
    summary, stops = jaxsem.summarize(stopped).squeeze("target"), stopped["stopped_at"].values.ravel()
    assert stops[0] != stops[1] and stopped.sizes["realization"] == stops.max()
    assert_array_equal(stopped["replicate"], np.arange(stops.max()) % 16)
    for place, stop in enumerate(stops):
        trials = stopped["accuracy"].values[0, place, :, 0].astype(float)
        errors = [between_scrambles(trials[:look]) for look in looks if look <= stop]
        assert [error.max() <= ERROR for error in errors] == [False] * (len(errors) - 1) + [True]
        assert np.isnan(trials[stop:]).all() and (summary["accuracy_count"][place] == stop).all()
        assert_allclose(summary["accuracy_se"][place], errors[-1], rtol=1e-5)
        assert_allclose(summary["accuracy_mean"][place], trials[:stop].mean(0), rtol=1e-6)


def test_a_paired_difference_has_the_trials_that_both_points_have(stopped):
    shared = stopped["stopped_at"].min().item()
    trials = stopped["accuracy"].values[0, :, :shared, 0].astype(float)
    paired = jaxsem.summarize(stopped, reference={"noise": 0.02}).sel(noise=0.5).squeeze()
    assert_allclose(paired["accuracy_difference_mean"], (trials[1] - trials[0]).mean(0), rtol=1e-5)
    assert_allclose(paired["accuracy_difference_se"], between_scrambles(trials[1] - trials[0]), rtol=1e-4)


@pytest.mark.parametrize("summary_only", [False, True])
def test_a_smaller_error_extends_the_folder_and_a_larger_one_loses_nothing(
    summary_only, stopped, tmp_path, computed
):
    run = partial(sweep, out=tmp_path, summary_only=summary_only)
    run(until_error=2 * ERROR)
    results = [run(until_error=ERROR), run(until_error=5 * ERROR)]
    assert len(computed) == stopped["stopped_at"].sum()
    for result in results:
        xr.testing.assert_allclose(jaxsem.summarize(result), jaxsem.summarize(stopped), atol=1e-6)
    with pytest.raises(jaxsem.JaxsemError, match="stopped at an error"):
        jaxsem.merge(tmp_path)


@pytest.mark.parametrize("summary_only", [False, True])
@pytest.mark.slow
def test_shards_of_sobol_points_merge_into_the_whole(summary_only, tmp_path):
    run = partial(evenly, realizations=96, noise_seeds=2)
    for part in range(3):
        run(shard=(part, 3), out=tmp_path / str(part), summary_only=summary_only)
    merged, whole = jaxsem.merge(sorted(tmp_path.iterdir()), progress=False), run()
    xr.testing.assert_allclose(jaxsem.summarize(merged), jaxsem.summarize(whole), atol=1e-6)
    means = whole["eigenvalues"].values[0, 1].mean(1, dtype=float)
    assert_allclose(jaxsem.summarize(merged)["eigenvalues_se"][0, 1], between_scrambles(means), rtol=1e-4)


@pytest.mark.slow
def test_a_single_sobol_point_has_its_errors_across_the_noise_seeds():
    run = partial(evenly, realizations=1, noise_seeds=20)
    expected = stats.sem(run()["accuracy"].values[0, :, 0], axis=1)
    assert_allclose(run(summary_only=True)["accuracy_se"][0], expected, rtol=1e-4)


def test_a_trial_is_rebuilt_and_the_result_reported_and_drawn(stopped, capsys):
    assert_allclose(
        jaxsem.rebuild_trial(stopped, 77, noise=0.5).model.strengths, stopped["strengths"][77], 1e-6
    )
    jaxsem.report(stopped)
    fewest, most = sorted(stopped["stopped_at"].values.ravel())
    printed = capsys.readouterr().out
    assert f"{fewest:,} to {most:,} realizations, in 16 Sobol scrambles" in printed and "*" not in printed
    assert len(jaxsem.table(stopped)) == 4 and len(jaxsem.plot(stopped).lines) == 2


def test_the_interval_under_sobol_is_wilsons_with_students_quantile(stopped):
    summary = jaxsem.summarize(stopped).sel(noise=0.5)
    mean, error = summary["accuracy_mean"], summary["accuracy_se"]
    assert (summary["accuracy_low"] < mean).all() and (mean < summary["accuracy_high"]).all()
    for end in (summary["accuracy_low"], summary["accuracy_high"]):
        error_at_end = error * np.sqrt(end * (1 - end) / (mean * (1 - mean)))
        assert_allclose(abs(end - mean) / error_at_end, stats.t.ppf(0.975, 15))
    perfect = jaxsem.table(stopped.assign(accuracy=stopped["accuracy"] * 0 + 1))
    assert (perfect["accuracy_high"] == 1).all() and perfect["accuracy_low"].between(0.95, 0.999).all()


def test_the_sampler_is_sobol_only_for_an_error_and_a_prior_that_allows_it():
    def flat(key, count):
        return jnp.zeros(count)

    chosen = [
        {},
        {"until_error": 0.1},
        {"until_error": 0.1, "strengths": 0.5},
        {"until_error": 0.1, "strengths": flat},
    ]
    assert [jaxsem.Study(**options).sampler for options in chosen] == ["plain", "sobol", "plain", "plain"]


@pytest.mark.parametrize(
    "slip, cause",
    [
        (partial(sweep, sampler="sobol", strengths=0.5), "uniform or normal prior"),
        (partial(sweep, until_error=0), "above 0"),
    ],
)
def test_a_slip_names_its_cause(slip, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        slip()


@pytest.mark.slow
def test_a_matrix_that_would_not_fit_gives_way_to_banded_where_that_applies():
    run = partial(sweep, attributes=10, noise=1, questions_sample=20, realizations=1, memory=0.02)
    with pytest.warns(UserWarning, match="solver banded runs"):
        result = run()
    assert json.loads(result.options)["solver"] == "banded" and result.equals(run(solver="banded"))
    with pytest.raises(jaxsem.JaxsemError, match="GB of memory.*--solver banded"):
        run(target="ratio")
