"""With no accelerator at hand: the programs lower for one, stay on it, and ask for full precision."""

import re
from functools import partial

import jax
import numpy as np
import pytest

import jaxsem
from jaxsem.engine.devices import vectorised
from jaxsem.studies.simulation.planning import plan_study
from jaxsem.studies.simulation.trial import record_trial


def assert_fit_for(platform, function, *arguments):
    text = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products and all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert not re.search(r"custom_call @\w*(callback|lapack)", text)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "options",
    [
        {"noise": 0.1, "keep": 0.9, "prune_attribute": 1},
        {"noise": 0, "model": "ternary", "attributes": 3, "protocol": "cosmul"},
        {"noise": 1, "attributes": 7, "dims": 4, "solver": "lanczos"},
    ],
    ids=["eigh", "closed", "lanczos"],
)
def test_a_trial(platform, options):
    _, plan, traced = plan_study(jaxsem.Study(**{"attributes": 4} | options)).points[0]
    trials = vectorised(partial(record_trial, plan, platform), lanes=2)
    assert_fit_for(platform, trials, traced, *np.zeros((2, 4), np.int32))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "objective, optimizer", [(jaxsem.L2(), "lbfgs"), (jaxsem.SGNS(), "adam"), (jaxsem.GloVe(), "sgd")]
)
def test_training(platform, objective, optimizer):
    def fit(model):
        return jaxsem.train(model, objective, 2, optimizer=optimizer, steps=3, block_rows=4).embedding.vectors

    assert_fit_for(platform, lambda strengths: fit(jaxsem.BinaryModel(strengths)), np.zeros(3, np.float32))
