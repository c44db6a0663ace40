"""What only a sweep asks of the engine: several trials in a realization, and checks of each trial."""

from functools import partial

import jax
import jax.numpy as jnp
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem

sweep = partial(
    jaxsem.sweep, attributes=2, target="pmi", noise=0.5, noise_seeds=2, chunk_size=1, progress=False
)


@pytest.mark.slow
@pytest.mark.parametrize("summary_only", [False, True])
def test_more_realizations_extend_a_sweep(summary_only, computed, tmp_path, no_plots, saves_each_call):
    run = partial(sweep, summary_only=summary_only)
    run(realizations=3, out=tmp_path)
    extended = run(realizations=5, out=tmp_path)
    assert computed == list(range(10))
    xr.testing.assert_identical(extended, jaxsem.load_result(tmp_path))
    xr.testing.assert_allclose(extended, run(realizations=5), rtol=1e-12, atol=1e-15)
    with pytest.raises(jaxsem.JaxsemError, match="5 realizations, and fewer would lose some"):
        run(realizations=2, out=tmp_path)


@pytest.mark.parametrize("realizations", [1, 4])
def test_summaries_are_means_and_standard_errors_over_independent_units(realizations):
    full = sweep(realizations=realizations)
    running = sweep(realizations=realizations, summary_only=True)
    trials = full["eigenvalues"].values[0, 0].astype(float)
    units = trials.mean(1) if realizations > 1 else trials[0]
    for summary in (jaxsem.summarize(full).squeeze(), running.squeeze()):
        assert_allclose(summary["eigenvalues_mean"], units.mean(0), atol=1e-6)
        assert_allclose(summary["eigenvalues_se"], units.std(0, ddof=1) / len(units) ** 0.5, atol=1e-6)
        assert (summary["eigenvalues_count"] == len(units)).all()
    assert "realization" not in running.dims


def test_a_dry_run_counts_each_noise_seed():
    assert sweep(noise=[0.5, 1], realizations=4, dry_run=True)["trials"] == 2 * 4 * 2


@pytest.mark.slow
def test_a_summary_names_the_first_trial_that_fails():
    def perturb(key, log_ratio, attributes):
        return jnp.where(jax.random.uniform(key) < 0.2, jnp.nan, log_ratio)

    messages = set()
    for summary_only in (False, True):
        with pytest.raises(jaxsem.JaxsemError, match="realization [1-9]") as raised:
            sweep(realizations=20, chunk_size=3, perturb=perturb, summary_only=summary_only)
        messages.add(str(raised.value))
    assert len(messages) == 1
