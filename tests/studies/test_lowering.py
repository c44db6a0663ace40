"""With no accelerator at hand: the programs lower for one, stay on it, and ask for full precision."""

import re

import jax
import jax.extend.core
import numpy as np
import pytest
from scipy import sparse

import jaxsem
from jaxsem.linalg.operator import as_operator
from jaxsem.scoring import agreement
from jaxsem.scoring.scorer import score_on

KEY = jax.random.key(0)


def assert_fit_for(platform, function, *arguments):
    text = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products and all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert not re.search(r"custom_call @\w*(callback|lapack)", text)


@pytest.mark.parametrize("platform", ["cuda", pytest.param("tpu", marks=pytest.mark.slow)])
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
    ids=["eigh", "closed", "lanczos", "banded with every dimension", "banded with tiles"],
)
@pytest.mark.slow
def test_a_trial(platform, options, monkeypatch):
    trials, keys = jax.vmap(jaxsem.AnalogyTrial(**{"attributes": 4} | options)), jax.random.split(KEY)
    monkeypatch.setattr(jax, "default_backend", lambda: {"cuda": "gpu"}.get(platform, platform))
    assert_fit_for(platform, trials, keys)


class Plain(jaxsem.AttributeModel):
    strengths: jax.Array

    def interaction(self, left, right):
        return (left * self.strengths[None]) @ right.T


@pytest.mark.slow
def test_the_products_in_a_users_own_code_are_not_rounded():
    precisions = set()

    def product(left, right):
        precisions.add(jax.config.jax_default_matmul_precision)
        return left @ right

    own = {
        "model": lambda key, strengths: Plain(product(strengths, np.eye(3, dtype=np.float32))),
        "perturb": lambda key, log_m, attributes: log_m + product(attributes, attributes.T) / 9,
    }
    assert_fit_for("cuda", jaxsem.AnalogyTrial(attributes=3, **own), KEY)
    jaxsem.sweep(
        attributes=2,
        target="pmi",
        noise=0,
        realizations=1,
        measure=lambda trial: {"gram": product(trial.embedding.vectors.T, trial.embedding.vectors)},
        progress=False,
    )
    assert precisions == {"highest"}


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "objective, optimizer", [(jaxsem.L2(), "lbfgs"), (jaxsem.SGNS(), "adam"), (jaxsem.GloVe(), "sgd")]
)
def test_training(platform, objective, optimizer):
    def fit(model):
        return jaxsem.train(model, objective, 2, optimizer=optimizer, steps=3, block_rows=4).embedding.vectors

    assert_fit_for(platform, lambda strengths: fit(jaxsem.BinaryModel(strengths)), np.zeros(3, np.float32))


def test_the_svds_that_judge_a_fit_are_small_enough_for_cuda_to_batch():
    def judged(vectors):
        optimum = agreement.nearest_optimum(jaxsem.BinaryModel([0.5] * 6).spectrum(), vectors)
        return agreement.subspace_angles(vectors, optimum), jaxsem.procrustes_error(vectors, optimum)

    text = str(jax.make_jaxpr(judged)(np.zeros((64, 3), np.float32)))
    assert set(re.findall(r"f32\[(\d+),\d+\] \S+ = svd\[", text)) == {"3"}


def test_an_accelerator_multiplies_a_sparse_target_itself_if_it_fits(monkeypatch):
    target = as_operator(sparse.diags_array(np.arange(99.0)))
    assert target.for_many_products() is target
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert isinstance(product := target.for_many_products().product(np.ones((99, 1))), jax.Array)
    assert product.ravel().tolist() == list(range(99))
    monkeypatch.setattr("jaxsem.linalg.operator.device_memory", lambda: 99**2)
    assert target.for_many_products() is target


def loop_tests(backend, d):
    """The condition of each loop in scoring a batch of embeddings."""
    questions = jaxsem.BinaryModel(np.zeros(d)).questions()
    scores = jax.vmap(lambda vectors: score_on(backend, vectors, questions, "all", "nearest", False))
    pending, tests = [jax.make_jaxpr(scores)(np.zeros((5, 2**d, 2**d), np.float32)).jaxpr], []
    while pending:
        program = pending.pop()
        tests += [
            equation.params["cond_jaxpr"].out_avals[0]
            for equation in program.eqns
            if equation.primitive.name == "while"
        ]
        pending += jax.extend.core.subjaxprs(program)
    return tests


@pytest.mark.slow
def test_lanes_share_their_branches_and_loops_and_so_select_no_large_carry():
    def fit(strengths):
        return jaxsem.train(jaxsem.BinaryModel(strengths), jaxsem.L2(), 2, steps=3).embedding.vectors

    # The loss and gradient that L-BFGS needs only at its first step stay behind a true branch.
    assert "cond[" in str(jax.make_jaxpr(jax.vmap(fit))(np.zeros((2, 3), np.float32)))

    tests = loop_tests("gpu", 9)
    # Over the blocks, the groups, the recounts of ties, and the groups of a recount.
    assert len(tests) == 4 and all(test.shape == () for test in tests)
