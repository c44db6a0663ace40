"""With no accelerator at hand: the programs lower for one, stay on it, and ask for full precision."""

import re
from functools import partial

import jax
import jax.extend.core
import numpy as np
import pytest

import jaxsem
from jaxsem.montecarlo.devices import vectorised
from jaxsem.scoring.scorer import score_on
from jaxsem.simulation.planning import plan_study
from jaxsem.simulation.trial import record_trial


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
        {"noise": 1, "attributes": 9, "target": "pmi", "dims": "1..32", "solver": "banded"},
        {
            "noise": 1,
            "attributes": 13,
            "target": "pmi",
            "dims": 60,
            "solver": "banded",
            "questions_sample": 99,
        },
    ],
    ids=["eigh", "closed", "lanczos", "banded with the sieve", "banded with tiles"],
)
def test_a_trial(platform, options):
    _, plan, traced = plan_study(jaxsem.Study(**{"attributes": 4} | options)).points[0]
    trials = vectorised(partial(record_trial, plan, platform), lanes=2)
    assert_fit_for(platform, trials, traced, *np.zeros((2, 4), np.int32))


class Plain(jaxsem.AttributeModel):
    strengths: jax.Array

    def interaction(self, left, right):
        return (left * self.strengths[None]) @ right.T


def test_the_products_in_a_users_own_code_are_not_rounded():
    study = jaxsem.Study(
        attributes=3,
        model=lambda key, strengths: Plain(strengths @ np.eye(3, dtype=np.float32)),
        perturb=lambda key, log_m, attributes: log_m + attributes @ attributes.T / 9,
        measure=lambda trial: {"gram": trial.embedding.vectors.T @ trial.embedding.vectors},
    )
    _, plan, traced = plan_study(study).points[0]
    assert_fit_for("cuda", partial(record_trial, plan, "gpu"), traced, np.int32(0), np.int32(0))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "objective, optimizer", [(jaxsem.L2(), "lbfgs"), (jaxsem.SGNS(), "adam"), (jaxsem.GloVe(), "sgd")]
)
def test_training(platform, objective, optimizer):
    def fit(model):
        return jaxsem.train(model, objective, 2, optimizer=optimizer, steps=3, block_rows=4).embedding.vectors

    assert_fit_for(platform, lambda strengths: fit(jaxsem.BinaryModel(strengths)), np.zeros(3, np.float32))


def loop_tests(backend, d):
    """The condition of each loop in scoring a batch of embeddings."""
    questions = jaxsem.BinaryModel(np.zeros(d)).questions()
    scores = jax.vmap(lambda vectors: score_on(backend, vectors, questions, "all", "nearest", False))
    pending, tests = [jax.make_jaxpr(scores)(np.zeros((5, 2**d, 2**d), np.float32)).jaxpr], []
    while pending:
        program = pending.pop()
        tests += [
            each.params["cond_jaxpr"].out_avals[0] for each in program.eqns if each.primitive.name == "while"
        ]
        pending += jax.extend.core.subjaxprs(program)
    return tests


def test_lanes_share_their_branches_and_loops_and_so_select_no_large_carry():
    def fit(strengths):
        return jaxsem.train(jaxsem.BinaryModel(strengths), jaxsem.L2(), 2, steps=3).embedding.vectors

    # The loss and gradient that L-BFGS needs only at its first step stay behind a true branch.
    assert "cond[" in str(jax.make_jaxpr(jax.vmap(fit))(np.zeros((2, 3), np.float32)))

    tests = loop_tests("gpu", 9)
    assert len(tests) > 5 and all(test.shape == () for test in tests)


def test_a_gpu_spares_itself_the_sieve_in_a_small_job():
    assert len(loop_tests("gpu", 8)) < len(loop_tests("tpu", 8))
