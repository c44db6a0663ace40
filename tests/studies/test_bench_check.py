import json

import jax.numpy as jnp
import pytest

from jaxsem.linalg.eigen import SOLVERS
from jaxsem.scoring.scorer import KERNELS
from jaxsem.studies import device_check


@pytest.mark.slow
@pytest.mark.numerical
def test_the_cpu_passes(cli, tmp_path):
    done = cli("bench --check --attributes 3 --json")
    checks = json.loads(done.out)
    names = " ".join(check["check"] for check in checks["checks"])
    assert (
        done.code == 0 and all(check["passed"] for check in checks["checks"]) and not list(tmp_path.iterdir())
    )
    assert all(name in names for name in (*SOLVERS, "banded", *KERNELS, "l2", "sgns", "glove"))
    assert checks["rates"][0]["attributes"] == 3 and checks["rates"][0]["trials_a_minute"] > 0


def test_a_device_that_rounds_its_products_fails(cli, monkeypatch):
    def rounded(left, right):
        return jnp.matmul(left.astype(jnp.float16), right.astype(jnp.float16)).astype(left.dtype)

    monkeypatch.setattr(device_check, "matmul", rounded)
    chosen = list(device_check.checks("float32"))[:2]
    monkeypatch.setattr(device_check, "checks", lambda precision: chosen)
    done = cli("bench --check --attributes 3")
    assert done.code == 2 and done.out.count("MISMATCH") == 1 and "trials a minute" not in done.out
    assert "disagrees with float64 NumPy in: products at full precision." in done.err
