"""Stored trials are used only if the study's own function made them, at each of its points."""

import os
import shutil
import subprocess
import sys
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem
from tests.trivial import (
    as_trial,
    assert_holds,
    draw,
    draws,
    merge,
    monte_carlo,
    or_refused,
    refused,
    study_of,
    trial,
    without_replays,
)

pytestmark = pytest.mark.usefixtures("no_plots")
sweep = partial(jaxsem.sweep, attributes=2, target="pmi", noise=0.5, realizations=4, progress=False)


def times(factor):
    """Return a function that scales a draw by `x`, unless that is None or a word."""
    return lambda drawn, x: factor * drawn * (1.0 if x is None or isinstance(x, str) else x)


def test_equal_traces_resume_with_nothing_computed_and_others_are_refused(log, tmp_path):
    def renamed(key, scale):
        return log.trial(key, scale)

    grid = {"scale": [1.0, 2.0]}
    first = monte_carlo(log.trial, grid, out=tmp_path)
    log.take()
    xr.testing.assert_equal(monte_carlo(renamed, grid, out=tmp_path), first)
    assert log.take() == []
    with refused(tmp_path, "another function"):
        monte_carlo(lambda key, scale: log.trial(key, 1.0000002 * scale), grid, out=tmp_path)


@pytest.mark.parametrize("added", [None, "none", 3.0])
def test_an_edited_trial_gets_no_old_number_when_its_axis_grows(added, tmp_path):
    study_of("traced", times(2), {"x": [1.0, 2.0]}, out=tmp_path)
    grid = {"x": [added, 1.0, 2.0]}
    with or_refused(tmp_path):
        assert_holds(study_of("traced", times(3), grid, out=tmp_path), times(3), grid)


def test_an_edit_at_one_static_value_is_seen_among_many(tmp_path):
    def sized(factor_at_five):
        return lambda drawn, size: drawn * (factor_at_five if size == 5 else 1.0)

    study_of("traced", sized(1.0), {"size": [4, 5, 6]}, out=tmp_path)
    with refused(tmp_path, "another function"):
        study_of("traced", sized(2.0), {"size": [3, 4, 5, 6]}, out=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("growth", [{"attributes": [2, 3]}, {"target": "pmi,ratio"}])
def test_an_edited_measure_that_keeps_the_first_realization_gets_no_old_number(growth, tmp_path):
    def measuring(slope):
        return lambda trial: {"y": slope * jnp.abs(trial.model.strengths[0] - first_strength)}

    first_strength = sweep()["strengths"].values[0, 0]
    assert sweep(measure=measuring(1.0), out=tmp_path)["y"].values.ravel()[0] == 0
    fresh = sweep(measure=measuring(2.0), **growth)
    with or_refused(tmp_path):
        xr.testing.assert_allclose(sweep(measure=measuring(2.0), out=tmp_path, **growth), fresh, atol=1e-5)


# Each is a function before and after an edit, on an axis that starts at 0.
EDITS = {
    "not at the first point": (times(2), times(3)),
    "only at the last point": (times(1), lambda drawn, x: drawn * x + (x == 2)),
    "of a tiny output": (times(1e-5), times(9e-5)),
    "of a tinier output": (times(1e-30), times(1.01e-30)),
    "not in the first two realizations": (times(1), lambda drawn, x: x * np.minimum(drawn, 2.87)),
    "of NaN into a number": (lambda drawn, x: np.where(x == 2, np.nan, drawn), lambda drawn, x: drawn),
}


@pytest.mark.filterwarnings("ignore:y is not finite")
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", ["callback", "host"])
def test_an_edit_that_no_trace_shows_is_seen_in_the_numbers(kind, edit, tmp_path):
    before, after = EDITS[edit]
    grid = {"x": [0.0, 1.0, 2.0]}
    study_of(kind, before, grid, out=tmp_path)
    with refused(tmp_path, "other numbers"):
        study_of(kind, after, grid, out=tmp_path)


def test_a_tiny_output_is_held_to_its_own_size_beside_a_large_one(tmp_path):
    def with_tiny(size):
        return lambda key: {"large": 1e6, "tiny": size}

    monte_carlo(with_tiny(1e-9), traced=False, realizations=4, out=tmp_path)
    with refused(tmp_path, "other numbers"):
        monte_carlo(with_tiny(2e-9), traced=False, realizations=4, out=tmp_path)


@pytest.mark.parametrize("summary_only", [False, True])
def test_an_unchanged_callback_resumes_and_extends(summary_only, tmp_path, computed):
    run = partial(study_of, "callback", out=tmp_path, summary_only=summary_only)
    run(times(2), {"x": [0.0, 1.0]})
    grid = {"x": [0.0, 1.0, 2.0]}
    assert_holds(run(times(2), grid, realizations=8), times(2), grid, 8)
    assert len(computed) == 3 * 8
    with refused(tmp_path, "other numbers"):
        run(lambda drawn, x: 2 * drawn * x + (x == 1), grid, realizations=10)


@pytest.mark.parametrize("damage", ["{", None])
def test_without_its_manifest_a_folder_is_judged_by_its_numbers(damage, tmp_path):
    grid = {"x": [0.0, 1.0]}
    study_of("traced", times(2), grid, out=tmp_path)
    manifest = tmp_path / "chunks" / "study.json"
    if damage:
        manifest.write_text(damage)
    else:
        manifest.unlink()
    with refused(tmp_path, "other numbers|another function"):
        study_of("traced", times(3), grid, out=tmp_path)
    assert_holds(study_of("traced", times(2), grid, out=tmp_path, realizations=8), times(2), grid, 8)


def test_without_its_manifest_the_result_shows_an_edit_that_no_replay_would(tmp_path):
    def edited(key):
        return {"y": jnp.where(jax.random.key_data(key)[1] < 40, draw(key), 0)}

    monte_carlo(trial, out=tmp_path)
    (tmp_path / "chunks" / "study.json").unlink()
    with refused(tmp_path, "another function"):
        monte_carlo(edited, out=tmp_path)


@pytest.mark.parametrize(
    "floats, summary_only", [([1.0, 2.0], False), ([1, 2, 2.5], False), ([1, 2.0], True)]
)
def test_an_axis_goes_from_whole_numbers_to_floats_only_with_the_same_trial(
    floats, summary_only, tmp_path, computed
):
    run = partial(study_of, "traced", out=tmp_path, summary_only=summary_only)
    run(times(2), {"x": [1, 2]})
    grid = {"x": floats}
    with refused(tmp_path, "other numbers"):
        run(times(3), grid)
    assert_holds(run(times(2), grid), times(2), grid)
    assert len(computed) == 6 * len(floats)


UNDER_ANOTHER_JAX = """
from tests.trivial import study_of
for summary_only in (False, True):
    options = dict(summary_only=summary_only, out=f"{FOLDER}/{summary_only}")
    study_of("traced", lambda drawn, x: x * (drawn + drawn), {"x": [0.0, 1.0]}, **options)
"""


@pytest.mark.slow
def test_after_an_upgrade_of_jax_a_folder_is_judged_by_its_numbers(tmp_path, computed, pytestconfig):
    metadata = tmp_path / "jax-0.0.1.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Name: jax\nVersion: 0.0.1\n")
    paths = os.pathsep.join([str(tmp_path), str(pytestconfig.rootpath)])
    script = f"FOLDER = {str(tmp_path)!r}{UNDER_ANOTHER_JAX}"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, check=True)
    grid = {"x": [0.0, 1.0]}
    for summary_only in (False, True):
        folder = tmp_path / str(summary_only)
        assert '"jax": "0.0.1"' in jaxsem.load_result(folder).versions
        run = partial(study_of, "traced", summary_only=summary_only, out=folder, realizations=8)
        with refused(folder, "other numbers"):
            run(times(3), grid)
        computed.clear()
        assert_holds(run(times(2), grid), times(2), grid, 8)
        assert sorted(computed) == [6, 6, 7, 7]


@pytest.mark.parametrize(
    "kind, function",
    [
        ("traced", lambda drawn: drawn + np.random.normal()),
        ("traced", lambda drawn: drawn + 1e-9 * np.random.rand(3).astype(np.float32).sum()),
        ("callback", lambda drawn: drawn + np.random.normal()),
        ("host", lambda drawn: np.random.normal()),
        ("host", lambda drawn: drawn + np.random.default_rng().normal()),
        # Two such draws nearly always agree.
        ("host", lambda drawn: float(np.random.rand() < 1e-4)),
        ("callback", lambda drawn: np.random.rand() < 1e-4),
    ],
)
def test_a_trial_that_draws_without_its_key_is_refused(kind, function, tmp_path):
    with refused(tmp_path, "key"):
        study_of(kind, function, out=tmp_path)


def with_helper(factor):
    def helper(value):
        return factor * value

    return lambda key, size: {"y": helper(size * draw(key))}


def with_inner_lambda(factor):
    def doubled(key, size):
        return {"y": jax.vmap(lambda value: 2 * value)(jnp.full(size, draw(key))).sum()}

    def tripled(key, size):
        return {"y": jax.vmap(lambda value: 3 * value)(jnp.full(size, draw(key))).sum()}

    return {2: doubled, 3: tripled}[factor]


def with_keyword_default(factor):
    return lambda key, size, *, by=factor: {"y": by * size * draw(key)}


class WithStaticField(eqx.Module):
    factor: int = eqx.field(static=True)

    def __call__(self, key, size):
        return {"y": self.factor * size * draw(key)}


@pytest.mark.parametrize("make", [with_helper, with_inner_lambda, with_keyword_default, WithStaticField])
def test_parts_of_two_functions_at_different_static_values_do_not_merge(make, tmp_path):
    parts = [tmp_path / "small", tmp_path / "large"]
    monte_carlo(make(2), {"size": 1}, out=parts[0])
    monte_carlo(make(3), {"size": 2}, out=parts[1])
    for given in ({}, {"trial": make(2)}, {"trial": make(3)}):
        with refused(tmp_path):
            merge(parts, out=tmp_path / "whole", **given)


@pytest.mark.parametrize("summary_only", [False, True])
@pytest.mark.parametrize("kind", ["traced", "callback", "host"])
def test_parts_at_different_static_values_merge_once_their_trial_is_given(kind, summary_only, tmp_path):
    parts = [tmp_path / "1", tmp_path / "2"]
    for x, part in enumerate(parts, 1):
        study_of(kind, times(2), {"x": x}, summary_only=summary_only, out=part)
    with refused(tmp_path, "trial"):
        merge(parts)
    with refused(tmp_path, "another function|other numbers"):
        merge(parts, trial=as_trial(kind, lambda drawn, x: 2 * drawn * x + int(x == 2)))
    assert_holds(merge(parts, trial=as_trial(kind, times(2))), times(2), {"x": [1, 2]})


def test_a_part_with_all_the_static_values_vouches_for_the_others(tmp_path):
    def sized(factor):
        return lambda drawn, x, size: factor * x * size * drawn

    study_of("traced", sized(2), {"x": 1.0, "size": [1, 2]}, out=tmp_path / "both")
    study_of("traced", sized(2), {"x": 2.0, "size": 1}, out=tmp_path / "small")
    study_of("traced", sized(2), {"x": 2.0, "size": 2}, out=tmp_path / "large")
    study_of("traced", sized(3), {"x": 2.0, "size": 2}, out=tmp_path / "edited")
    merged = merge([tmp_path / name for name in ("small", "large", "both")])
    assert_holds(merged.sortby("x"), sized(2), {"x": [1.0, 2.0], "size": [1, 2]})
    with refused(tmp_path, "edited"):
        merge([tmp_path / name for name in ("small", "edited", "both")])


@pytest.mark.slow
def test_the_trial_of_a_sweep_is_its_study(tmp_path):
    def measuring(factor):
        return lambda trial: {"y": factor * trial.spectrum.values[0]}

    options = {"target": "pmi", "noise": 0.5, "dims": 2, "realizations": 4}
    parts = [tmp_path / "2", tmp_path / "3"]
    for attributes, part in enumerate(parts, 2):
        sweep(**options, attributes=attributes, measure=measuring(2.0), out=part)
    study = partial(jaxsem.Study, **options, attributes=[2, 3])
    with refused(tmp_path, "trial"):
        merge(parts)
    with refused(tmp_path, "another function"):
        merge(parts, trial=study(measure=measuring(3.0)))
    merged = merge(parts, trial=study(measure=measuring(2.0)))
    assert merged["attributes"].values.tolist() == [2, 3]
    assert_allclose(merged["y"], 2 * merged["eigenvalues"].isel(rank=0), 1e-6)


@pytest.mark.parametrize("summary_only", [False, True])
@pytest.mark.parametrize("kind", ["callback", "host"])
def test_shards_that_no_trace_shows_merge_only_if_their_trial_is_unchanged(kind, summary_only, tmp_path):
    grid = {"x": [0.0, 1.0]}
    run = partial(study_of, kind, grid=grid, realizations=40, summary_only=summary_only)
    run(times(2e-6), shard="0/2", out=tmp_path / "first")
    run(times(2e-6), shard="1/2", out=tmp_path / "second")
    run(times(3e-6), shard="1/2", out=tmp_path / "edited")
    assert_holds(merge([tmp_path / "first", tmp_path / "second"]), times(2e-6), grid, 40)
    with refused(tmp_path, "other numbers"):
        merge([tmp_path / "first", tmp_path / "edited"], out=tmp_path / "whole")


def test_a_merged_folder_knows_what_made_it(log, tmp_path):
    parts = [tmp_path / "0", tmp_path / "1"]
    for index, part in enumerate(parts):
        monte_carlo(log.trial, realizations=20, shard=(index, 2), out=part)
    merge(parts, out=tmp_path / "whole")
    with refused(tmp_path, "another function"):
        monte_carlo(lambda key: log.trial(key, 2.0), realizations=24, out=tmp_path / "whole")
    log.take()
    extended = monte_carlo(log.trial, realizations=24, chunk_size=1, out=tmp_path / "whole")
    assert without_replays(log.take()) == [20, 21, 22, 23]
    assert_allclose(extended["y"], draws(24), 1e-6)


@pytest.mark.parametrize("summary_only", [False, True])
@pytest.mark.parametrize("history", ["merged", "lost its chunks", "stopped and lost its chunks"])
def test_an_error_never_leaves_a_point_fewer_realizations_than_it_had(history, summary_only, tmp_path):
    folder = tmp_path / "whole"
    run = partial(monte_carlo, trial, {"scale": [1.0, 2.0]}, summary_only=summary_only, chunk_size=128)
    if history == "merged":
        for index in range(2):
            run(realizations=1000, shard=(index, 2), out=tmp_path / str(index))
        held = merge([tmp_path / "0", tmp_path / "1"], out=folder)
    else:
        held = run(out=folder, **{"until_error": 0.05} if "stopped" in history else {"realizations": 1000})
        shutil.rmtree(folder / "chunks")
    with or_refused(folder):
        run(until_error=0.5, out=folder)
    summary = jaxsem.summarize(jaxsem.load_result(folder))
    assert (summary["y_count"] >= jaxsem.summarize(held)["y_count"]).all()
    for scale in (1.0, 2.0):
        point = summary.sel(scale=scale)
        assert_allclose(point["y_mean"], scale * draws(int(point["y_count"])).mean(), 1e-5)


@pytest.mark.parametrize("summary_only", [False, True])
def test_a_finished_study_lists_its_folder_no_more_often_for_more_points(summary_only, tmp_path, monkeypatch):
    listings = []

    def counting(list_folder):
        def listing(path=".", *arguments):
            if str(tmp_path) in str(path):
                listings.append(path)
            return list_folder(path, *arguments)

        return listing

    # pathlib and glob list through these two.
    monkeypatch.setattr(os, "scandir", counting(os.scandir))
    monkeypatch.setattr(os, "listdir", counting(os.listdir))

    def listings_to_repeat(points):
        grid = {"scale": np.arange(1.0, points + 1)}
        run = partial(monte_carlo, trial, grid, realizations=2, summary_only=summary_only)
        run(out=tmp_path / str(points))
        listings.clear()
        run(out=tmp_path / str(points))
        return len(listings)

    assert listings_to_repeat(30) == listings_to_repeat(3) > 0
