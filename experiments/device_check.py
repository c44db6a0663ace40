"""python -m experiments.device_check: test and time this machine's device, and print one table."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import jax

import jaxsem
from jaxsem.montecarlo.devices import use_all_cores
from jaxsem.reports.tables import show, table
from jaxsem.system.machine import describe_devices, usable_cores

from .benchmarks.accelerator import EIGH_BATCHES, eigh_seconds
from .benchmarks.harness import command_cost
from .benchmarks.hot_path import NOISE

Row = tuple[str, str, bool | None]  # what was tried, what came out, and whether that is right
ATTRIBUTES = [8, 10]
MOST_WORKERS = 8  # They share one accelerator's memory.


def _checks() -> Iterator[Row]:
    result = jaxsem.bench(check=True, attributes=ATTRIBUTES)
    passed = result["passed"]
    yield "Checks against NumPy", result.attrs.get("failure", f"all {passed.size} passed"), bool(passed.all())
    for d in ATTRIBUTES if "trials_a_minute" in result else ():
        trial = 60 / result["trials_a_minute"].sel(attributes=d).item()
        yield (
            f"A trial at d = {d}",
            f"{1e3 * trial:.3g} ms, {trial / eigh_seconds(d, EIGH_BATCHES[d]):.2f} times its eigh",
            None,
        )


def _numerical_tests() -> Row:
    # The one that is left out runs the checks above.
    line = f"-m pytest -q -n {min(usable_cores(), MOST_WORKERS)} --dist worksteal -m numerical"
    command = [sys.executable, *line.split(), "--ignore", "tests/studies/test_bench_check.py"]
    settings = {"XLA_FLAGS": "", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
    print(done.stdout + done.stderr if done.returncode else "", file=sys.stderr)
    return (
        "Numerical tests",
        ", ".join(re.findall(r"\d+ (?:passed|failed|errors?)", done.stdout)),
        not done.returncode,
    )


def _whole_command() -> Row:
    trials = 2_000 if jax.default_backend() == "cpu" else 50_000
    with tempfile.TemporaryDirectory() as folder:
        cost = command_cost(f"sweep --target pmi --noise {NOISE} --realizations {trials} --out", folder)
    return f"{trials:,} trials at d = 8, as a whole command", f"{cost.seconds:.1f} s", None


def main() -> None:
    began = time.perf_counter()
    use_all_cores()
    rows = [*_checks(), _numerical_tests(), _whole_command()]
    rows.append(("All of this", f"{time.perf_counter() - began:.0f} s", None))
    labels = {True: "ok", False: "FAILED", None: ""}
    cells = ([name, outcome, labels[is_right]] for name, outcome, is_right in rows)
    show(iter([table([f"{describe_devices()}, JAX {jax.__version__}", "", ""], cells, 3)]))
    sys.exit(any(is_right is False for *_, is_right in rows))


if __name__ == "__main__":
    main()
