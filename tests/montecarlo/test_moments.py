"""Means and standard errors are those of float64 NumPy, whether from trials, a summary or merged shards."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from jaxsem.io.upgrades import upgraded_chunk
from jaxsem.montecarlo.executor import Executor, fetched
from jaxsem.montecarlo.moments import statistics_of
from jaxsem.montecarlo.programs import CallShape
from jaxsem.montecarlo.reduction import SPAN, RunningSummary, reduce_trials

pytestmark = pytest.mark.usefixtures("no_plots")
RELEASED = Path(__file__).parent.parent / "fixtures" / "released"
SEEDS = st.integers(0, 10**6)
# Each is the centre and the half-width of some values.
EXTREMES = [(1e6, 1.0), (0.0, 1e-30), (0.0, 3e38), (3e38, 1e37), (0.5, 0.0)]
CALL_SIZE = 12


def expected_statistics(units, has_replicates=False):
    """Return the mean, error and count of each column's finite units, by the formulas of textbooks."""
    columns = []
    for column in np.asarray(units, float).reshape(len(units), -1).T:
        is_finite = np.isfinite(column)
        values = column[is_finite]
        mean = values.mean() if len(values) else np.nan
        if has_replicates:
            replicate = np.flatnonzero(is_finite) % 16
            residuals = [(values[replicate == index] - mean).sum() for index in np.unique(replicate)]
            spread = np.std(residuals, ddof=1) if len(residuals) > 1 else np.nan
            error = spread * len(residuals) ** 0.5 / max(len(values), 1)
        else:
            error = values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.nan
        columns.append((mean, error, len(values)))
    return np.transpose(columns)


def assert_statistics(mean, se, count, expected):
    expected_mean, expected_se, expected_count = expected
    assert_array_equal(np.ravel(count), expected_count)
    assert_allclose(np.ravel(se), expected_se, rtol=1e-7)
    for own_mean, right_mean, error in zip(np.ravel(mean), expected_mean, expected_se, strict=True):
        # A mean near 0 has the round-off of the values around it.
        assert_allclose(own_mean, right_mean, rtol=1e-14, atol=1e-13 * np.nan_to_num(error))


def assert_summary(summary, name, expected):
    assert_statistics(*(summary[f"{name}_{part}"].values for part in ("mean", "se", "count")), expected)


def extreme_trials(rng, count):
    """Return float32 trials, with a column for each extreme and five with values that are not finite."""
    centres, widths = np.transpose(EXTREMES + [(1e6, 1.0)] * 5)
    trials = (centres + widths * rng.uniform(-1, 1, (count, len(centres)))).astype(np.float32)
    trials[rng.random(count) < 0.4, -5] = np.nan
    trials[rng.random(count) < 0.1, -4] = np.inf
    trials[rng.random(count) < 0.1, -4] = -np.inf
    trials[np.arange(count) % 16 != 3, -3] = np.nan
    trials[1:, -2] = np.nan
    trials[:, -1] = np.nan
    return trials


def unit_means(trials, group, skips_nan=False):
    by_unit = trials.astype(float).reshape(-1, group, *trials.shape[1:])
    is_counted = ~(skips_nan & np.isnan(by_unit))
    with np.errstate(invalid="ignore"):
        return np.where(is_counted, by_unit, 0).sum(1) / is_counted.sum(1)


@dataclass(frozen=True)
class Magnitudes:
    sparse = ("sparse",)

    def __call__(self, means):
        return {"derived:magnitude": abs(means["sparse"])}


reduce_on_device = jax.jit(reduce_trials, static_argnums=(3, 4, 5))


def rows_of_device(trials, start, stop, group, replicates):
    """Return what a device sends for some of the trials, of which it may have none."""
    numbers = np.minimum(start + np.arange(CALL_SIZE), max(stop - 1, 0))
    is_wanted = np.arange(CALL_SIZE) < stop - start
    outputs = {"dense": trials[numbers], "sparse": trials[numbers]}
    with jax.enable_x64():
        reduced = reduce_on_device(outputs, numbers, is_wanted, group, replicates, Magnitudes())
    rows = {SPAN: np.array([start, stop])}
    for fields in reduced:
        rows |= fields.on_host()
    return rows


@pytest.mark.parametrize("group, replicates", [(1, 1), (3, 1), (20, 1), (1, 16), (3, 16)])
@given(seed=SEEDS, unit_count=st.integers(1, 40))
def test_summaries_of_any_spans_merge_into_the_moments_of_the_units(group, replicates, seed, unit_count):
    rng = np.random.default_rng(seed)
    trials = extreme_trials(rng, group * unit_count)
    stored = {}
    start = 0
    while start < len(trials):
        devices = []
        for size in rng.integers(0, CALL_SIZE + 1, 3):
            stop = min(start + size, len(trials))
            devices.append(rows_of_device(trials, start, stop, group, replicates))
            start = stop
        # Each call goes on from what a chunk would hold.
        summary = RunningSummary(group, Magnitudes(), stored)
        summary.add({name: np.stack([rows[name] for rows in devices]) for name in devices[0]})
        stored = summary.to_arrays()
    sparse_means = unit_means(trials, group, skips_nan=True)
    expected = {
        "dense": expected_statistics(unit_means(trials, group), replicates > 1),
        "sparse": expected_statistics(sparse_means, replicates > 1),
        "derived:magnitude": expected_statistics(abs(sparse_means)),
    }
    assert summary.moments.keys() == expected.keys()
    for name, moments in summary.moments.items():
        assert_statistics(**vars(statistics_of(moments)), expected=expected[name])


def extreme_trial(key, shift):
    centres, widths = np.transpose(EXTREMES).astype(np.float32)
    draws = jax.random.uniform(key, (len(EXTREMES),), jnp.float32, -1, 1)
    realization = jax.random.key_data(key)[1]
    return {
        "x": centres + widths * draws * shift,
        "gappy": jnp.where(realization == 7, jnp.array([jnp.nan, jnp.inf]), draws[:2]),
        "once": jnp.where(realization == 0, draws[0], jnp.nan),
        # Only a sweep of Sobol points gives such a name a meaning.
        "x_by_replicate": draws[0],
    }


study = partial(jaxsem.monte_carlo, extreme_trial, {"shift": [1.0, -1.0]}, progress=False)


@pytest.fixture(scope="module")
def sixty():
    with pytest.warns(UserWarning, match="finite"):
        return study(realizations=60)


@given(seed=SEEDS, realizations=st.integers(2, 40), noise_seeds=st.integers(1, 3), is_sobol=st.booleans())
def test_summarize_gives_the_statistics_of_the_units(seed, realizations, noise_seeds, is_sobol, sixty):
    trials = extreme_trials(np.random.default_rng(seed), realizations * noise_seeds)
    by_seed = trials.reshape(realizations, noise_seeds, -1)
    result = xr.Dataset({"x": (("realization", "noise_seed", "column"), by_seed)}, attrs=sixty.attrs)
    if is_sobol:
        result.coords["replicate"] = "realization", np.arange(realizations) % 16
    expected = expected_statistics(unit_means(trials, noise_seeds), is_sobol)
    expected[:2, expected[2] < 0.98 * realizations] = np.nan
    assert_summary(jaxsem.summarize(result), "x", expected)


def test_many_trials_and_the_trials_of_one_scramble_are_summarized(sixty):
    trials = (1e6 + np.random.default_rng(0).standard_normal(100_003)).astype(np.float32)
    result = xr.Dataset({"x": ("realization", trials)}, attrs=sixty.attrs)
    assert_summary(jaxsem.summarize(result), "x", expected_statistics(trials))
    result.coords["replicate"] = "realization", np.arange(len(trials)) % 16
    assert_summary(jaxsem.summarize(result), "x", expected_statistics(trials, has_replicates=True))
    assert jaxsem.summarize(result.isel(realization=slice(0, None, 16)))["x_se"].isnull()


def test_a_fit_with_an_infinite_loss_counts_toward_its_mean():
    losses = [[1, 1, np.nan], [np.inf, 3, np.nan], [2, np.nan, 5]]
    variables = {"loss": (("realization", "dim"), losses), "accuracy": (("realization", "dim"), np.eye(3))}
    summary = jaxsem.summarize(xr.Dataset(variables, attrs={"kind": "compare"}))
    assert_summary(summary, "loss", [[np.inf, 2, 5], [np.nan, 1, np.nan], [3, 2, 1]])


def test_a_paired_difference_may_exceed_the_range_of_float32(sixty):
    trials = sixty["x"].values.astype(float)
    assert abs(trials[1] - trials[0]).max() > float(np.finfo(np.float32).max)
    paired = jaxsem.summarize(sixty, reference={"shift": 1.0}).isel(shift=1)
    assert_summary(paired, "x_difference", expected_statistics(trials[1] - trials[0]))


def assert_all_ways_agree(trials, folder, shards, **options):
    run = partial(study, realizations=trials.sizes["realization"], summary_only=True, **options)
    for shard in range(shards):
        run(shard=(shard, shards), out=folder / str(shard))
    merged = jaxsem.merge(sorted(folder.iterdir()), progress=False)
    for summary in (jaxsem.summarize(trials), run(), merged):
        for name, values in trials.data_vars.items():
            expected = expected_statistics(values.transpose("realization", ...).values)
            expected[:2, expected[2] < 0.98 * trials.sizes["realization"]] = np.nan
            assert_summary(summary, name, expected)


@pytest.mark.filterwarnings("ignore:.*finite")
def test_trials_a_summary_and_merged_shards_agree(sixty, tmp_path):
    assert_all_ways_agree(sixty, tmp_path, shards=2, chunk_size=7)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*finite")
@settings(max_examples=6)
@given(realizations=st.integers(1, 60), shards=st.integers(1, 4), chunk_size=st.sampled_from([1, 7]))
def test_any_shards_and_chunks_agree(realizations, shards, chunk_size, sixty, tmp_path_factory):
    trials = sixty.isel(realization=slice(realizations))
    folder = tmp_path_factory.mktemp("shards")
    assert_all_ways_agree(trials, folder, min(shards, realizations), chunk_size=chunk_size)


sobol_sweep = partial(jaxsem.sweep, attributes=3, target="pmi", noise=0.5, sampler="sobol", progress=False)


@pytest.mark.slow
def test_sobol_errors_weigh_realizations_alike_however_many_noise_seeds_have_a_value(tmp_path):
    run = partial(sobol_sweep, realizations=41, noise_seeds=3, keep=0.6, dims="2,3", chunk_size=4)
    trials = run()
    accuracy = trials["accuracy"].values.reshape(41 * 3, 2)
    assert {1, 2} <= set(np.isfinite(accuracy[:, 0]).reshape(41, 3).sum(1))
    expected = expected_statistics(unit_means(accuracy, 3, skips_nan=True), has_replicates=True)
    for shard in range(2):
        run(summary_only=True, shard=(shard, 2), out=tmp_path / str(shard))
    merged = jaxsem.merge(sorted(tmp_path.iterdir()), progress=False)
    for summary in (jaxsem.summarize(trials), run(summary_only=True), merged):
        assert_summary(summary, "accuracy", expected)


@pytest.mark.slow
def test_a_summary_of_one_sobol_point_is_extended(tmp_path):
    run = partial(sobol_sweep, summary_only=True, chunk_size=4)
    run(realizations=1, out=tmp_path)
    xr.testing.assert_allclose(run(realizations=20, out=tmp_path), run(realizations=20))


@pytest.mark.slow
@pytest.mark.parametrize("summary_only", [False, True])
def test_the_error_of_a_single_realization_is_reached_across_its_noise_seeds(summary_only):
    result = sobol_sweep(realizations=1, noise_seeds=20, until_error=0.2, summary_only=summary_only)
    assert jaxsem.summarize(result)["accuracy_se"].max() <= 0.2 and "fell_short" not in result.attrs


@pytest.mark.parametrize("group", [1, 3])
def test_trials_on_the_host_keep_their_float64_and_are_summarized(group):
    trials = 1 + 1e-8 * np.random.default_rng(0).standard_normal((12, 2))
    reused = np.empty(2)

    def program(traced, realization, noise_seed):
        reused[:] = trials[int(realization) * group + int(noise_seed)]
        return {"x": reused}

    program.cost = SimpleNamespace(on_host=True, x64=False, checks={}, derive=None)
    executor = Executor(program, CallShape(1, 1, 1), None, has_replicates=False)
    assert_array_equal(fetched(executor.run(None, range(12), group, None, 12))["x"], trials)
    summary = RunningSummary(group, None, {})
    summary.add(fetched(executor.run(None, range(12), group, group, 12)))
    expected = expected_statistics(unit_means(trials, group))
    assert_statistics(**vars(statistics_of(summary.moments["x"])), expected=expected)


def chunk_of_version_3(trials, group):
    """Return the summary that jaxsem 0.3 stored for the first Sobol points, whose last unit may be open."""
    closed = len(trials) // group * group
    units = np.ma.masked_invalid(unit_means(trials[:closed], group, skips_nan=True))
    rows = [units.count(0), units.mean(0), units.var(0) * units.count(0)]
    rows += [np.isfinite(trials[closed:]).sum(0), np.nansum(trials[closed:], 0)]
    replicates = [trials[np.arange(len(trials)) // group % 16 == index] for index in range(16)]
    sums = [[np.isfinite(own).sum(0) for own in replicates], [np.nansum(own, 0) for own in replicates]]
    return {"sparse": np.array(rows, float), "sparse_by_replicate": np.array(sums, float)}


@pytest.mark.parametrize("stop", [4, 60, 62])
def test_an_earlier_summary_of_sobol_points_goes_on_where_its_sums_allow(stop):
    trials = extreme_trials(np.random.default_rng(0), 66)
    trials[:, len(EXTREMES) :] = 1
    trials[3:6, -1] = np.nan
    old = chunk_of_version_3(trials[:stop].astype(float), 3)
    summary = RunningSummary(3, None, upgraded_chunk(old, "point_by3", stop))
    for start in range(stop, 66, CALL_SIZE):
        rows = rows_of_device(trials, start, min(start + CALL_SIZE, 66), 3, 16)
        summary.add({name: values[None] for name, values in rows.items()})
    expected = expected_statistics(unit_means(trials, 3), has_replicates=True)
    assert_statistics(**vars(statistics_of(summary.moments["sparse"])), expected=expected)

    trials[1, 0] = np.nan
    with pytest.warns(UserWarning, match="computed again"):
        assert upgraded_chunk(chunk_of_version_3(trials[:stop].astype(float), 3), "point_by3", stop) is None


@pytest.mark.filterwarnings("ignore:.*finite")
def test_five_stored_trials_are_not_taken_for_an_earlier_summary(tmp_path):
    run = partial(study, realizations=5, out=tmp_path)
    xr.testing.assert_equal(run(), run())


@pytest.mark.slow
def test_a_released_summary_of_sobol_points_keeps_its_errors_and_is_extended(tmp_path):
    folder = shutil.copytree(RELEASED / "fa10467" / "sobol-summary", tmp_path / "out")
    names = ["accuracy_mean", "accuracy_se", "accuracy_count", "eigenvalues_se", "emergence"]
    stored = jaxsem.load_result(folder)[names].reset_coords(drop=True)
    chunks = {path: path.read_bytes() for path in folder.glob("chunks/*.npz")}
    run = partial(sobol_sweep, noise=0.1, summary_only=True)
    xr.testing.assert_allclose(run(realizations=224, out=folder)[names], stored, rtol=1e-9)
    assert chunks == {path: path.read_bytes() for path in folder.glob("chunks/*.npz")}
    xr.testing.assert_allclose(run(realizations=250, out=folder), run(realizations=250), atol=1e-6)
