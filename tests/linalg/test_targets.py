import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxsem
from tests import reference


def expected(joint, target):
    ratio, smoothed = reference.ratio_of(joint), joint.sum(1) ** 0.75
    if target == "ppmi":
        ratio = joint / joint.sum() / np.outer(smoothed, smoothed) * smoothed.sum() ** 2
        return np.log(np.maximum(ratio / 1.5, 1))
    return {"ratio": ratio, "pmi": np.log(ratio + 0.1), "mstar": 2 * (ratio - 1) / (ratio + 1)}[target]


@pytest.mark.parametrize("target", ["ratio", "pmi", "ppmi", "mstar"])
@pytest.mark.parametrize("source", ["model", "sparse counts", "full counts"])
def test_targets_follow_their_formulas(source, target):
    rng = np.random.default_rng(0)
    half = rng.integers(1, 50, (32, 32)) * (
        np.eye(32) + (rng.random((32, 32)) < (0.05 if "sparse" in source else 1))
    )
    data = jaxsem.BinaryModel([0.9, 0.5, 0.3], 0.4) if source == "model" else jaxsem.Counts(half + half.T)
    with pytest.raises(jaxsem.JaxsemError, match=f"no effect on the target {target}"):
        jaxsem.target_matrix(data, target, epsilon=0.1, shift=1.5, smoothing=0.75)
    options = {"pmi": {"epsilon": 0.1}, "ppmi": {"shift": 1.5, "smoothing": 0.75}}.get(target, {})
    operator = jaxsem.target_matrix(data, target, **options)
    matrix, block = expected(np.asarray(data.joint(), float), target), rng.random((data.size, 3), np.float32)
    assert source != "sparse counts" or sparse.issparse(operator.offsets)
    assert_allclose(operator.dense(), matrix, rtol=1e-5, atol=1e-5)
    assert_allclose(np.array(operator), matrix, rtol=1e-5, atol=1e-5)
    assert np.array(operator).flags.writeable and np.asarray(operator, float).dtype == float
    assert_allclose(operator.product(block), matrix @ block, rtol=1e-4, atol=1e-4)


def test_text_gets_an_epsilon_and_an_infinite_pmi_is_refused():
    counts = jaxsem.Counts([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    assert_allclose(
        jaxsem.target_matrix(counts).dense(), np.log(2 * counts.matrix.toarray() + 0.01), rtol=1e-6
    )
    with pytest.raises(jaxsem.JaxsemError, match="would be infinite"):
        jaxsem.target_matrix(counts, epsilon=0)


def test_a_target_that_is_too_large_for_an_array_is_refused():
    target = jaxsem.target_matrix(jaxsem.Counts(sparse.eye_array(1_000_000)))
    with pytest.raises(jaxsem.JaxsemError, match="dense matrix of 1,000,000 words needs about 4,000.0 GB"):
        np.array(target)
