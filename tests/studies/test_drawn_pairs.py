"""A trial on drawn pairs adds the pseudocount that it is given, and has the slope of its expectation."""

import json
import shutil
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from jaxsem.models.count_slope import with_slope
from tests.released import cases

KEY = jax.random.key(0)
STRENGTHS = np.array([0.7, 0.5, 0.3])
# Of M, in NumPy. The epsilon is 0.01.
TARGETS = {
    "pmi": lambda ratio: np.log(ratio + 0.01),
    "ratio": lambda ratio: ratio,
    "mstar": lambda ratio: 2 * (ratio - 1) / (ratio + 1),
    "ppmi": lambda ratio: np.log(np.maximum(ratio, 1)),
}
sweep = partial(jaxsem.sweep, attributes=2, noise=0, realizations=2, progress=False)


@pytest.mark.parametrize("pseudocount", [0.5, 1e-9])
@pytest.mark.parametrize("target", TARGETS)
def test_a_cell_has_the_slopes_of_its_exact_mean_and_variance(target, pseudocount, x64):
    joint = jnp.array([[0.4, 0.1], [0.1, 0.4]])
    steps, drawn = 1 + np.eye(2), np.arange(200.0)[:, None, None]

    @jax.jit
    def count_slopes(pairs):
        def cells(counts, pairs):
            return with_slope(target, counts, joint, pairs, jnp.float64(pseudocount), jnp.float64(0.01))[0]

        return jax.vmap(jax.jacfwd(cells, 1), (0, None))(jnp.asarray(steps * drawn), pairs)

    for pairs in (0.7, 4.3, 30.3, 250.3):
        independent = (pairs + 2 * pseudocount) / 2

        def cell(counts, independent=independent):
            return TARGETS[target]((counts + pseudocount) / independent)

        law, lower, upper = (
            stats.poisson.pmf(drawn, 2 * (pairs + h) * np.asarray(joint) / steps) for h in (0, -1e-5, 1e-5)
        )
        values = cell(steps * drawn)
        slopes = (cell(steps * drawn + 1e-7) - values) / 1e-7 * np.asarray(count_slopes(pairs))
        assert_allclose((law * slopes).sum(0), ((upper - lower) * values).sum(0) / 2e-5, 5e-3, 1e-7)
        deviations = values - (law * values).sum(0)
        exact = ((upper - lower) * deviations**2).sum(0) / 2e-5
        assert_allclose((law * 2 * deviations * slopes).sum(0), exact, 0.1, 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("pairs, size", [(100.0, 0.05), (1e5, 0.01)])
def test_the_gradient_of_a_smooth_score_is_that_of_finite_differences(pairs, size, x64):
    keys = jax.random.split(KEY, 2000)
    estimates, values = gradients_and_values(STRENGTHS, pairs, keys)
    step = np.array([0, 0, size])
    upper, lower = (gradients_and_values(STRENGTHS + shift, pairs, keys)[1] for shift in (step, -step))
    gaps = np.asarray(estimates[:, 2] - (upper - lower) / (2 * size))
    tolerance = 4 * stats.sem(gaps) + 0.02 * estimates[:, 2].mean()  # The second is for the finite step.
    assert abs(gaps.mean()) < tolerance < estimates[:, 2].mean() / 2
    assert_allclose(values[0], jax.jit(smooth_accuracy)(STRENGTHS, pairs, keys[0]), 1e-12)


def smooth_accuracy(strengths, pairs, key):
    trial = jaxsem.AnalogyTrial(strengths=strengths, pairs=pairs).run(key)
    return jaxsem.score(trial.embedding, trial.questions, temperature=0.2).accuracy[0]


@jax.jit
def gradients_and_values(strengths, pairs, keys):
    return jax.vmap(jax.value_and_grad(smooth_accuracy), (None, None, 0))(strengths, pairs, keys)[::-1]


@pytest.mark.slow
def test_the_slope_is_no_part_of_a_program_without_a_gradient(x64):
    def program(function):
        return jax.jit(function).lower(STRENGTHS).as_text()

    def log_ratio(strengths):
        return jaxsem.AnalogyTrial(strengths=strengths, pairs=100, dims=1).run(KEY).log_ratio[0, 1]

    # Only the slope has a loop of 64 terms.
    assert "tensor<64xf64>" in program(jax.grad(log_ratio)) and "tensor<64xf64>" not in program(log_ratio)


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd, lambda function: jax.grad(jax.jit(function))])
def test_bare_counts_refuse_to_be_differentiated(derivative, x64):
    def first_count(strengths):
        return jaxsem.draw_pairs(KEY, jaxsem.BinaryModel(strengths).joint(), 100)[0, 0]

    with pytest.raises(jaxsem.JaxsemError, match="no derivative.*AnalogyTrial"):
        jax.eval_shape(derivative(first_count), STRENGTHS)


def test_no_gradient_passes_an_empty_cell_but_fixed_counts_do_not_stop_another(x64):
    def top(strengths, noise):
        options = {"pairs": 100, "pseudocount": 0, "epsilon": 0.01, "dims": 1}
        return jaxsem.AnalogyTrial(strengths=strengths, noise=noise, **options)(KEY)["eigenvalues"][0]

    with pytest.raises(jaxsem.JaxsemError, match="pseudocount above 0"):
        jax.eval_shape(jax.grad(top), STRENGTHS, 0.1)
    assert jax.eval_shape(jax.grad(partial(top, STRENGTHS)), 0.1).shape == ()


@pytest.mark.slow
def test_the_pseudocount_is_added_to_the_same_counts_and_0_gives_the_target_of_text(x64):
    pairs = 12

    @eqx.filter_jit
    def run(pseudocount):
        options = {"strengths": STRENGTHS, "zipf": 2, "pairs": pairs, "epsilon": 0.01, "dims": 1}
        return jaxsem.AnalogyTrial(pseudocount=pseudocount, **options).run(KEY).target

    ratio = np.exp(run(np.array(0.0))) - 0.01
    # The rows of M, weighted by the words' counts, each add up to all counts.
    is_seen = ratio.sum(1) > 1e-9
    rows = np.zeros(8)
    rows[is_seen] = np.linalg.solve(ratio[is_seen][:, is_seen], np.full(is_seen.sum(), 2.0 * pairs))
    counts = ratio * np.outer(rows, rows) / (2 * pairs)
    assert not is_seen.all()
    assert_allclose(counts, counts.round(), atol=1e-9)
    assert counts.round().sum() == 2 * pairs
    for pseudocount in (0.5, 3.0):
        joint = (counts + pseudocount) / (counts + pseudocount).sum()
        expected = np.log(joint / np.outer(joint.sum(1), joint.sum(1)) + 0.01)
        assert_allclose(run(np.array(pseudocount)), expected, atol=1e-9)


@pytest.mark.parametrize(
    "slip, cause",
    [
        (lambda: jaxsem.AnalogyTrial(pseudocount=1), "pseudocount has no effect without pairs"),
        (lambda: sweep(pseudocount=0), "pseudocount has no effect without pairs"),
        (lambda: sweep(vary={"pseudocount": [0.1, 1]}), "Varying pseudocount has no effect"),
        (lambda: jaxsem.compare(pseudocount=1), "pseudocount has no effect without pairs"),
        (lambda: jaxsem.cspmi(pseudocount=1), "pseudocount has no effect without pairs"),
        (lambda: jaxsem.AnalogyTrial(pairs=9, pseudocount=-1), "pseudocount must be at least 0"),
        (lambda: jaxsem.AnalogyTrial(pairs=9, pseudocount=0), "infinite. Give an epsilon"),
        (lambda: sweep(pairs=9, pseudocount=0), "infinite. Give an epsilon"),
        (lambda: sweep(pairs=9, vary={"pseudocount": [0.5, 0]}), "infinite. Give an epsilon"),
    ],
)
def test_a_pseudocount_that_cannot_work_is_refused(slip, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        slip()


@pytest.mark.slow
def test_a_sweep_varies_the_pseudocount_under_every_target_and_rebuilds_its_trials():
    result = sweep(pairs=30, vary={"pseudocount": [0, 2]}, target=list(TARGETS), epsilon=0.01)
    assert np.isfinite(result["accuracy"]).all()
    bare, smoothed = result["eigenvalues"].sel(target="ratio", rank=2)
    assert (bare > smoothed).all()
    assert np.isneginf(jaxsem.rebuild_trial(result, pseudocount=0, target="mstar").log_ratio).any()


@pytest.mark.slow
def test_a_folder_that_records_no_pseudocount_has_half_a_count(tmp_path, monkeypatch, computed, no_plots):
    monkeypatch.chdir(tmp_path)
    old = jaxsem.load_result(shutil.copytree(cases.FIXTURES / "fa10467" / "pairs", "old"))
    shutil.copytree("old", "resumed")
    options = {name: json.loads(old.options)[name] for name in ("attributes", "dims", "noise_seeds", "pairs")}
    same = partial(sweep, target="pmi", **options)
    with pytest.raises(jaxsem.JaxsemError, match="pseudocount was 0.5 and is now 1"):
        same(out="resumed", pseudocount=1)
    with pytest.warns(UserWarning, match="At 2 of its 2 points.*computed again"):
        resumed = same(out="resumed")
    assert computed == [0, 1] * 2 and json.loads(resumed.options)["pseudocount"] == 0.5
    xr.testing.assert_equal(resumed, same())
    same(out="new", pairs=1e5)
    same(out="other", pairs=1e5, pseudocount=1)
    for folders in (["resumed", "new"], ["new", "resumed"]):
        assert jaxsem.merge(folders, progress=False).sizes["pairs"] == 3
    with pytest.raises(jaxsem.JaxsemError, match="old is from an earlier jaxsem"):
        jaxsem.merge(["old", "new"])
    with pytest.raises(jaxsem.JaxsemError, match="pseudocount is 1.0 in the first and 0.5 in the second"):
        jaxsem.merge(["resumed", "other"])


def test_a_report_names_the_pseudocount_only_of_drawn_pairs(capsys):
    for name, is_drawn in (("pairs", True), ("sweep", False)):
        jaxsem.report(jaxsem.load_result(cases.FIXTURES / "fa10467" / name))
        assert ("pseudocount 0.5 in each cell" in capsys.readouterr().out) == is_drawn


@pytest.mark.slow
def test_compare_works_on_empty_cells_and_cspmi_needs_a_pseudocount(capsys):
    options = {"strengths": STRENGTHS, "zipf": 2, "pairs": 300, "pseudocount": 0, "progress": False}
    with pytest.raises(jaxsem.JaxsemError, match="infinite. Give an epsilon"):
        jaxsem.compare(**options)
    fits = jaxsem.compare(**options, method="l2,sgns,qwem,glove", epsilon=0.01, realizations=2)
    assert fits["valid"].all() and np.isfinite(fits["loss"]).all()
    assert fits["matches"].sel({"method": "l2"}).all()
    jaxsem.report(fits)
    assert "pseudocount 0 in each cell" in capsys.readouterr().out
    with pytest.raises(jaxsem.JaxsemError, match="pseudocount of 0.* infinite"):
        jaxsem.cspmi(**options)
    light, heavy = (jaxsem.cspmi(**options | {"pseudocount": pseudocount}) for pseudocount in (0.1, 5))
    assert (light["cspmi_mean"] != heavy["cspmi_mean"]).all()
    jaxsem.report(heavy)
    assert "pseudocount 5 in each cell" in capsys.readouterr().out
