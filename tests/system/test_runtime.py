"""JAX's own settings change no draw, and those that cannot work get a message."""

import os
import subprocess
import sys
from contextlib import contextmanager

import jax
import numpy as np
import pytest
import xarray as xr

import jaxsem

STUDY = {"attributes": 3, "target": "pmi", "noise": 0.3, "keep": 0.9, "realizations": 2, "progress": False}


@contextmanager
def other_generator():
    """Set for all threads, as a variable of the environment would."""
    settings = {"jax_threefry_partitionable": False, "jax_default_prng_impl": "rbg"}
    before = {name: jax.config.values[name] for name in settings}
    try:
        for name, value in settings.items():
            jax.config.update(name, value)
        yield
    finally:
        for name, value in before.items():
            jax.config.update(name, value)


@pytest.mark.slow
def test_a_seed_gives_the_same_trials_under_any_generator(no_kept_programs):
    expected = jaxsem.sweep(**STUDY)
    with other_generator():
        xr.testing.assert_identical(jaxsem.sweep(**STUDY), expected)
        assert np.array_equal(jaxsem.rebuild_trial(expected, 1).model.strengths, expected["strengths"][1])


@pytest.mark.slow
def test_so_do_the_other_commands(text):
    def draws():
        fits = jaxsem.compare(
            attributes=2, noise=0.1, optimizer="sgd", steps=1, realizations=1, progress=False
        )
        vectors = jaxsem.embed(text.counts, dim=2, method="l2", optimizer="sgd", steps=1, progress=False)
        return fits["loss_course"].values.tolist(), vectors.embedding.vectors.tolist()

    expected = draws()
    with other_generator():
        assert draws() == expected


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True, timeout=100
    )


def test_a_missing_accelerator_names_the_extra():
    missing, extra = ("tpu", "extra tpu") if jax.default_backend() == "gpu" else ("cuda", "cuda12 or cuda13")
    done = python("from jaxsem.cli import main; main(['sweep'])", JAX_PLATFORMS=missing)
    assert done.returncode == 2 and "Traceback" not in done.stderr and extra in done.stderr.splitlines()[-1]


FORKED = """
import multiprocessing, jax, jaxsem
def work():
    try:
        return jaxsem.sweep(attributes=1)
    except jaxsem.JaxsemError as error:
        return str(error)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply(work))
    jax.devices()
"""


@pytest.mark.slow
def test_only_a_worker_that_was_forked_after_jax_started_is_refused():
    before, after = python(FORKED).stdout.splitlines()
    assert "attributes must be" in before and "spawn" in after
