"""Means, and the dimensions at which analogies emerge and break down."""

import json
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxsem
from tests import reference
from tests.test_manual import assert_as_shown, examples

sweep = partial(jaxsem.sweep, attributes=4, target="pmi", noise=[0.3, 30], realizations=20, progress=False)


@pytest.fixture(scope="module")
def result():
    return sweep()


def of_curves(curves, words=None, dims=None):
    """The summary of a sweep that had these curves, with realizations along the last axis but one."""
    curves = np.asarray(curves, float)
    dims = np.arange(1, curves.shape[-1] + 1) if dims is None else dims
    options = {"model": "binary", "attributes": [2], "keep": [1], "noise": [1], "protocol": "nearest"}
    options |= {"emergence_level": 0.9, "breakdown_level": 0.5}
    attrs = {"kind": "sweep", "options": json.dumps(options), "vocabulary": f'{{"2": {words or dims[-1]}}}'}
    axes = ("run", "realization", "dim")[-curves.ndim :]
    return jaxsem.summarize(xr.Dataset({"accuracy": (axes, curves)}, {"dim": dims}, attrs))


@given(st.lists(st.lists(st.integers(0, 16), min_size=8, max_size=8), min_size=1, max_size=9))
def test_the_medians_of_any_curves(counts):
    curves = np.array(counts) / 16
    summary, (emergence, breakdown) = of_curves(curves), reference.turning_points(curves)
    is_real = (breakdown == 0).mean() < 0.5
    assert_array_equal(summary["emergence"], np.median(emergence) if is_real else np.nan)
    assert_array_equal(summary["breakdown"], np.median(breakdown) if is_real else np.nan)
    assert summary["never_broke_down"] == np.isinf(breakdown).sum()
    assert summary["never_above_chance"] == (breakdown == 0).sum()


@pytest.mark.parametrize("count", [5, 6, 20, 50, 1001])
def test_the_interval_is_that_of_the_order_statistics(count):
    breaks = np.random.default_rng(0).permutation(count) + 2
    summary = of_curves(np.arange(1, count + 2) < breaks[:, None])
    expected = stats.quantile_test(breaks).confidence_interval()
    assert_array_equal(summary["breakdown_low"], np.nan_to_num(expected.low))
    assert_array_equal(summary["breakdown_high"], np.nan_to_num(expected.high, nan=np.inf))


@pytest.mark.parametrize("source", ["geometric", pytest.param("sweep", marks=pytest.mark.slow)])
def test_the_interval_of_the_breakdown_covers_the_truth(source):
    if source == "sweep":
        curves = sweep(noise=1, realizations=2000)["accuracy"].values.reshape(-1, 16)
        truth = np.median(reference.turning_points(curves)[1])
    else:  # A third of these last past the last dimension.
        law = stats.geom(1 / 120, loc=1)
        curves, truth = np.arange(1, 129) < law.rvs((10_000, 1), random_state=0), law.median()
    for size in (10, 50):
        summary = of_curves(curves.reshape(-1, size, curves.shape[1]))
        assert ((summary["breakdown_low"] <= truth) & (truth <= summary["breakdown_high"])).mean() >= 0.9
        assert np.isfinite(truth) and (summary["breakdown_low"] > 1).mean() > 0.5


def test_what_the_scored_dimensions_do_not_settle_has_no_number():
    rising = of_curves([[0.1, 0.2, 0.3]] * 9, words=64)
    assert (
        np.isnan(rising["emergence"]) and np.isinf(rising["emergence_high"]) and np.isinf(rising["breakdown"])
    )
    assert of_curves([[0.1, 0.3, 0.1]] * 9, words=64)["emergence"] == 2
    gapped = of_curves([[0.1, np.nan, 0.4, np.nan, 1, np.nan, np.nan, 0.1]] * 9)
    for event, ends in (("emergence", [4, 5]), ("breakdown", [6, 8])):
        assert np.isnan(gapped[event]) and [gapped[f"{event}_low"], gapped[f"{event}_high"]] == ends
    coarse = of_curves([[0.1, 1, 0.1]] * 9, words=64, dims=[4, 8, 16])
    for event, ends in (("emergence", [5, 8]), ("breakdown", [9, 16])):
        assert np.isnan(coarse[event]) and [coarse[f"{event}_low"], coarse[f"{event}_high"]] == ends


@given(
    rise=st.lists(st.integers(0, 64), min_size=1, max_size=12),
    fall=st.lists(st.integers(0, 64), min_size=11, max_size=11),
    scored=st.sets(st.integers(1, 12), min_size=1),
)
def test_what_is_said_from_some_dimensions_is_true_of_the_whole_curve(rise, fall, scored):
    rise = sorted(set(rise))
    curve = np.array([*rise, *np.minimum(sorted(fall, reverse=True), rise[-1])])[:12] / 64
    dims = np.array(sorted(scored))
    summary = of_curves([curve[dims - 1]] * 9, words=12, dims=dims)
    emergence, breakdown = reference.turning_points([curve])[:, 0]
    if summary["never_above_chance"]:
        assert curve[: dims[-1]].max() <= 2 / 12
        return
    for event, truth in (("emergence", emergence), ("breakdown", breakdown)):
        truth = np.inf if truth > dims[-1] else truth  # Infinity stands for any K past those scored.
        assert summary[f"{event}_low"] <= truth <= summary[f"{event}_high"]
        assert np.isnan(summary[event]) or summary[event] == truth


def test_a_peak_in_a_skipped_dimension_is_allowed_for(result, capsys):
    whole = jaxsem.summarize(result).sel(noise=0.3).squeeze()
    for dims in ([8, 12, 16], [2, 4, 8, 16], list(range(6, 17))):
        some = result.sel(dim=dims, noise=[0.3])
        summary = jaxsem.summarize(some).squeeze()
        for event in ("emergence", "breakdown"):
            assert summary[f"{event}_low"] <= whole[f"{event}_low"]
            assert summary[f"{event}_high"] >= whole[f"{event}_high"]
        jaxsem.report(some)
        assert np.isnan(summary["emergence"]) and "≥" in capsys.readouterr().out
    # A curve that starts far below its peak has not had it earlier.
    assert jaxsem.summarize(result.sel(dim=slice(2, 16), noise=0.3))["emergence"] == whole["emergence"]


@pytest.mark.parametrize("dims", [[32, 64], [1, 2]])
def test_a_curve_is_not_at_chance_for_having_been_scored_only_there(dims):
    summary = of_curves([[0.01, 0.02]] * 9, words=64, dims=dims)
    assert summary["never_above_chance"] == 0 and np.isnan(summary["breakdown"])


def test_a_curve_that_ends_without_values_is_not_one_that_never_fell():
    summary = of_curves([[0.2, 1, np.nan, np.nan]] * 6 + [[0.2, 1, np.nan, 0.9]] * 2 + [[np.nan] * 4])
    assert (
        summary["never_broke_down"] == 2 and np.isnan(summary["breakdown"]) and summary["breakdown_low"] == 3
    )


def test_a_table_says_where_the_curves_lose_their_values(result, capsys):
    jaxsem.report(result.assign(accuracy=result["accuracy"].where(result["dim"] <= 4)).sel(noise=[0.3]))
    assert "? (above 4) 0 " in " ".join(capsys.readouterr().out.split())


def test_stored_turning_points_that_earlier_rules_got_wrong_are_not_shown(result, capsys):
    def as_stored(dims):
        summary = jaxsem.summarize(result.sel(dim=dims)).drop_vars("peak_accuracy")
        return summary.assign_attrs(format_version=3)

    assert jaxsem.summarize(as_stored(slice(1, 16)))["emergence"].sel(noise=0.3) == 4
    assert "breakdown" not in jaxsem.table(as_stored([8, 16]))
    jaxsem.report(as_stored([8, 16]))
    assert "Run its study again" in capsys.readouterr().out


@pytest.mark.slow
def test_a_mean_shows_the_realizations_and_the_questions_that_it_rests_on(capsys):
    sparse = sweep(noise=0.1, keep=0.4, dims="1..4")
    answered = sparse["answered"].values.ravel()
    asked = np.count_nonzero(answered)
    assert 0 < asked < 20
    for shown in (sparse, jaxsem.summarize(sparse)):
        jaxsem.report(shown)
        row = next(line for line in capsys.readouterr().out.splitlines() if "pmi" in line)
        assert row.split()[-4:] == [str(asked), "of", "20", f"{answered.mean():.1f}"] and "*" in row
        assert_allclose(
            jaxsem.table(shown)[["accuracy_count", "answered_mean"]][:1], [[asked, answered.mean()]]
        )
        assert f"up to {20 - asked} realizations" in jaxsem.plot(shown, ax=Figure().subplots()).get_xlabel()


def test_the_peak_stands_beside_the_emergence(result, capsys):
    weak = result.assign(
        accuracy=result["accuracy"].sel(noise=0.3, drop=True) * (result["noise"] * 0 + [1, 0.3])
    )
    peaks = weak["accuracy"].mean(["realization", "noise_seed"]).max("dim").values.ravel()
    assert_allclose(jaxsem.table(weak).query("dim == 1")["peak_accuracy"], peaks, 1e-6)
    jaxsem.report(weak)
    assert f"{peaks[1]:.3f} 4 [" in " ".join(capsys.readouterr().out.split())
    jaxsem.report(weak, col="noise")
    assert f"], peak {peaks[1]:.3f}" in capsys.readouterr().out
    ax = jaxsem.plot(weak, "breakdown", Figure().subplots(), value="emergence")
    assert [line.get_xdata().tolist() for line in ax.lines if line.get_marker() == "x"] == [[30]]
    both = xr.concat([weak, weak.assign_coords(target=["ratio"])], "target", data_vars="minimal")
    cells = jaxsem.plot(both, "heatmap", Figure().subplots(), value="emergence", x="noise")
    assert cells.collections[1].get_offsets()[:, 0].tolist() == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"realizations": 100}, {"until_error": 0.01, "realizations": 1000, "noise": [0.1, 0.5]}]
)
def test_the_collapse_takes_its_theory_from_all_realizations(options):
    kept = sweep(**{"attributes": 6, "noise": [0.5], "dims": 7} | options)
    predict = jax.jit(jax.vmap(partial(jaxsem.theory.predicted_accuracy, dims=7), (0, None)))
    expected = []
    for noise in kept["noise"].values:
        has_run = kept["accuracy"].sel(noise=noise).notnull().values.ravel()
        expected.append(np.asarray(predict(kept["strengths"].values, noise))[has_run].mean())
    for shown in (kept, jaxsem.summarize(kept)):
        lines = jaxsem.plot(shown, "collapse", Figure().subplots()).lines
        assert_allclose(
            [line.get_ydata()[0] for line in lines if line.get_color() == "black"], expected, 1e-4
        )


@pytest.mark.slow
@pytest.mark.numerical
def test_the_default_study_prints_what_numpy_finds_in_its_file(cli, no_plots):
    printed = cli("sweep").out
    with xr.open_dataset("results/sweep/result.nc") as stored:
        curves = stored["accuracy"].values.reshape(6, 50, 256).astype(float)
    rows = [
        " ".join(line.split()[2:]) for line in printed.splitlines() if line.startswith((" pmi", " ratio"))
    ]
    table = pd.read_csv("results/sweep/summary.csv").query("dim == 1")
    assert len(rows) == 12
    for row, attribute_curves, (_, cells) in zip(rows[6:], curves, table.iterrows(), strict=True):
        emergence, breakdown = map(np.median, reference.turning_points(attribute_curves))
        assert (cells["emergence"], cells["breakdown"]) == (emergence, breakdown)
        assert row.startswith(f"{attribute_curves.mean(0).max():.3f} {emergence:g} [")
        assert ("] above 256 " if np.isinf(breakdown) else f"] {breakdown:g} [") in row
    assert_as_shown(printed, examples("tutorial-study.md", "sh")[0][2])
    assert table["breakdown"].iloc[4] == 72.5 and table["never_broke_down"].iloc[4] == 17


def test_nothing_emerges_from_chance(result, capsys):
    summary = jaxsem.summarize(result).squeeze()
    assert_allclose(summary["accuracy_mean"].sel(noise=30).max(), 1 / 16, atol=0.02)
    assert summary["emergence"].notnull().values.tolist() == [True, False]
    assert np.isnan(summary["breakdown"][1]) and summary["never_above_chance"][1] >= 10
    jaxsem.report(result)
    assert capsys.readouterr().out.count("at chance") == 2


def test_joined_runs_count_each_draw_once(result, capsys):
    for repeated in ([result, result], [result, sweep(seed=1), result.isel(realization=slice(5))]):
        for use in (jaxsem.summarize, jaxsem.report, jaxsem.plot):
            with pytest.raises(jaxsem.JaxsemError, match="same draws twice"):
                use(xr.concat(repeated, "realization"))
    joined = xr.concat([result, sweep(seed=1)], "realization")
    assert (jaxsem.summarize(joined)["accuracy_count"] == 40).all()
    jaxsem.report(joined)
    assert "of 40 realizations" in capsys.readouterr().out


def test_some_realizations_are_shown_alike_from_their_trials_and_their_summary(result, capsys):
    some = result.isel(realization=slice(7))
    peaks = some["accuracy"].mean(["realization", "noise_seed"]).max("dim").values.ravel()
    for shown in (some, jaxsem.summarize(some)):
        jaxsem.report(shown)
        assert "of 7 realizations" in (printed := capsys.readouterr().out) and f" {peaks[0]:.3f} " in printed
        assert jaxsem.table(shown)["accuracy_mean"].max() == pytest.approx(peaks[0])
        ax = jaxsem.plot(shown, "breakdown", Figure().subplots(), value="accuracy")
        assert_allclose(ax.lines[0].get_ydata().astype(float), peaks, 1e-6)


def measured(result, **outputs):
    """As if the sweep had a `measure` that returned these."""
    options = json.loads(result.attrs["options"]) | {"measure": "<measure>"}
    return result.assign(outputs).assign_attrs(options=json.dumps(options))


def test_a_measurement_may_be_named_like_a_paired_difference(result, capsys):
    own = measured(result, top_difference=result["answered"] * 0 + 7)
    for shown in (own, jaxsem.summarize(own), jaxsem.summarize(own, reference={"noise": 30})):
        frame = jaxsem.table(shown)
        assert [name for name in frame if name.endswith("difference_mean")] == ["top_difference_mean"]
        assert (frame["top_difference_mean"] == 7).all()
        jaxsem.report(shown, col="noise")
        assert {"top_difference:", "Emergence:"} <= set(capsys.readouterr().out.splitlines())
    with pytest.raises(jaxsem.JaxsemError, match="need the name top_difference"):
        jaxsem.summarize(own.assign(top=own["answered"]), reference={"noise": 30})


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_a_measurement_that_is_often_not_finite_has_no_mean(bad, result, capsys):
    own = measured(result, gap=(result["answered"] * 0 + 2.0).where(result["realization"] > 0, bad))
    frame = jaxsem.table(own)
    assert frame["gap_mean"].isna().all() and (frame["gap_count"] == 19).all()
    assert jaxsem.summarize(own, reference={"noise": 30})["gap_difference_mean"].isnull().all()
    jaxsem.report(own)
    assert "gap is not finite in 2 of its 40 values" in capsys.readouterr().out


def test_an_axis_may_have_the_name_of_a_statistic_and_a_value_twice(capsys):
    grid = {"mean": [2.0, 1.0]}
    result = jaxsem.monte_carlo(lambda key, mean: {"triple": 3 * mean}, grid, realizations=2, progress=False)
    jaxsem.report(result)
    assert "6.000±0.000" in capsys.readouterr().out
    assert jaxsem.plot(result, "triple", Figure().subplots()).lines[0].get_ydata().tolist() == [3, 6]
    jaxsem.report(xr.concat([result, result], "mean"))
    assert capsys.readouterr().out.count("6.000±0.000") == 2


def test_a_small_error_gets_the_digits_to_show_it(result, capsys):
    steady = result.assign(accuracy=result["accuracy"] * 0 + 0.5 + 1e-4 * (result["realization"] % 2))
    jaxsem.report(steady)
    assert "0.50005±0.00001" in capsys.readouterr().out


@pytest.mark.parametrize(
    "cut", [{"realization": 0}, {"noise_seed": 1}, {"realization": 1, "noise_seed": 0}, {"dim": 2}]
)
def test_a_slice_can_be_summarized(cut):
    result = sweep(attributes=2, noise=0.5, realizations=2, noise_seeds=2).sel(cut)
    trials = {"realization", "noise_seed"} - cut.keys()
    assert np.allclose(jaxsem.summarize(result)["accuracy_mean"], result["accuracy"].mean(trials))


@pytest.mark.slow
def test_a_summary_leaves_out_the_realizations_and_dimensions_that_the_full_run_does():
    def measure(trial):
        weakest, noisy = trial.model.strengths.min(), trial.log_ratio[0, 0] - trial.log_ratio[1, 1]
        spoiled = {"infinite": jax.numpy.where(noisy > 0, np.inf, 1), "unknown": jax.numpy.log(noisy)}
        return spoiled | {"rare": jax.numpy.where(weakest < 0.004, np.inf, weakest)}

    run = partial(
        sweep, attributes=3, noise=0.3, dims="2,4,8", realizations=300, noise_seeds=3, chunk_size=64
    )
    full = run(measure=measure)
    summary = run(measure=measure, summary_only=True)
    xr.testing.assert_allclose(summary, jaxsem.summarize(full), atol=1e-6)
    weakest = full["strengths"].values.min(1)
    assert 294 <= summary["rare_count"].item() == (weakest >= 0.004).sum() < 300
    assert summary["rare_mean"].item() == pytest.approx(weakest[weakest >= 0.004].mean())
    # One noise seed in two is not finite, although most realizations have some that are.
    for name in ("infinite", "unknown"):
        assert summary[f"{name}_count"] == np.isfinite(full[name]).all("noise_seed").sum()
        assert summary[f"{name}_mean"].isnull().all()
