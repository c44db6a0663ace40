import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxsem
from jaxsem.linalg import eigen, lanczos
from jaxsem.linalg.operator import DenseOperator, SparseOperator
from tests import reference

SIZE, K = 700, 40
BASIS = np.linalg.qr(np.random.default_rng(0).standard_normal((SIZE, SIZE)))[0]
BULK = np.linspace(1, -1, SIZE)
SPECTRA = {
    "large negative values": [*np.linspace(9, 3, 60), *np.linspace(-20, -900, 80), *BULK[140:]],
    "more copies than a block": [*[9] * 36, *np.linspace(5, 3, 14), *BULK[50:]],
    "low rank": [9, 5, 2, -70, *np.zeros(SIZE - 4)],
    "zero": np.zeros(SIZE),
}


def planted(values):
    matrix = BASIS * values @ BASIS.T
    return ((matrix + matrix.T) / 2).astype(np.float32)


@pytest.mark.numerical
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", SPECTRA)
def test_lanczos_finds_a_planted_spectrum_and_reports_its_residuals(name, form):
    matrix, expected = planted(SPECTRA[name]), np.sort(SPECTRA[name])[::-1][:K]
    spectrum = jax.device_get(jaxsem.eigenpairs(form(matrix), K, solver="lanczos"))
    assert_allclose(spectrum.values, expected, rtol=1e-3, atol=1e-4)
    assert_allclose(spectrum.vectors.T @ spectrum.vectors, np.eye(K), atol=1e-4)
    residuals = np.linalg.norm(matrix @ spectrum.vectors - spectrum.vectors * spectrum.values, axis=0)
    assert_allclose(spectrum.residuals, residuals, atol=1e-3)


def test_lanczos_by_magnitude_under_jit_and_vmap():
    values = np.array(SPECTRA["large negative values"])
    solve = jax.jit(
        jax.vmap(lambda matrix: jaxsem.eigenpairs(matrix, 8, solver="lanczos", order="magnitude"))
    )
    spectra = solve(np.stack([planted(values), planted(-values)]))
    assert spectra.valid.all()
    assert_allclose(spectra.values, np.outer([1, -1], np.sort(values)[:8]), rtol=1e-3)


def test_lanczos_on_a_constant_plus_sparse_operator():
    offsets = sparse.random_array((SIZE, SIZE), density=0.01, rng=0, dtype=np.float32)
    operator = SparseOperator(-3.0, (offsets + offsets.T).tocsr())
    dense = operator.offsets.toarray() - 3
    assert_allclose(operator.dense(), dense)
    assert_allclose(operator.rows([4, 1]), dense[[4, 1]])
    assert_allclose(
        jaxsem.eigenpairs(operator, K, solver="lanczos").values, reference.eigh(dense)[0][:K], rtol=1e-3
    )


def test_a_solver_that_has_not_converged_says_so(monkeypatch):
    monkeypatch.setattr(lanczos, "MAX_RESTARTS", 0)
    with pytest.raises(jaxsem.JaxsemError, match="did not converge"):
        jaxsem.eigenpairs(planted(BULK), K, solver="lanczos")


def test_round_off_counts_as_zero_in_float32():
    values = jaxsem.eigenpairs(np.log(reference.binary_ratio([0.9, 0.7, 0.5, 0.1, 0.001]))).values
    assert np.sign(values).tolist() == [1] * 5 + [0] * 26 + [-1]


def test_failure_is_a_flag_under_jit_and_an_error_outside():
    broken = np.full((4, 4), np.nan, np.float32)
    assert not jax.jit(jaxsem.eigenpairs)(broken).valid
    with pytest.raises(jaxsem.JaxsemError, match="eigensolver failed"):
        jaxsem.eigenpairs(DenseOperator(broken))
    with pytest.raises(jaxsem.JaxsemError, match="symmetric"):
        jaxsem.eigenpairs(np.triu(np.ones((4, 4))))


def test_the_solver_is_chosen_by_size():
    chosen = [
        eigen.choose_solver("auto", *case)
        for case in [(256, 8), (10_000, 300), (10_000, 9000), (10**5, 20_000)]
    ]
    assert chosen == ["eigh", "lanczos", "eigh", "lanczos"]
    with pytest.raises(jaxsem.JaxsemError, match="at most 32,000"):
        eigen.choose_solver("eigh", 40_000, 10)


def test_an_eigenvalue_has_its_gradient_also_under_vmap():
    matrices = np.stack([np.diag([1.0, 2, 4]) + shift for shift in (0.1, 0.5)])
    gradients = jax.vmap(jax.grad(lambda matrix: jaxsem.eigenpairs((matrix + matrix.T) / 2).values[0]))(
        matrices
    )
    top = np.linalg.eigh(matrices)[1][..., -1]
    assert_allclose(gradients, top[:, :, None] * top[:, None], atol=1e-5)
