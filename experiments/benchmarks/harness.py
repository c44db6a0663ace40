"""What benchmarks share: their set-up, their findings, and whole processes timed from outside."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from jaxsem.io.streams import resolve
from jaxsem.system.machine import usable_cores
from jaxsem.system.progress import seconds

T = TypeVar("T")
ROOT = Path(__file__).parents[2]
# A child's peak memory starts from its parent's, so a small process stands between it and the benchmark.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# It waits for a line, so that all processes start together.
_TIMED_LOOP = """
import time
input("ready\\n")
began = time.perf_counter()
for number in range({count}):
    work(number)
print({count} / (time.perf_counter() - began))
"""


@dataclass(frozen=True)
class Setup:
    """A `quick` run is mostly compiling, so its sizes are chosen to let benchmarks share programs."""

    quick: bool
    corpus: Path
    questions: str
    scratch: Path
    bats: Path | None = None
    language_model: str | None = None
    earlier: Path | None = None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @property
    def vocab(self) -> int:
        return self.size(10_000, 250)

    @property
    def training(self) -> str:
        """The flags that cut a quick run's training short."""
        return self.size("", "--optimizer adam --steps 3")

    @property
    def questions_file(self) -> str:
        return str(resolve(self.questions, "google"))


@dataclass
class Finding:
    """A measurement, and the target that it has, if any."""

    name: str
    value: Any
    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self) -> None:
        self.value = float(self.value)

    def __str__(self) -> str:
        if self.at_least is not None:
            target = f"≥ {self.at_least:g}"
            is_met = self.value >= self.at_least
        elif self.at_most is not None:
            target = f"≤ {self.at_most:g}"
            is_met = self.value <= self.at_most
        else:
            return f"{self.name}: {self.value:.4g}"
        return f"{self.name}: {self.value:.4g} (target {target}: {'met' if is_met else 'MISSED'})"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def python_cost(
    *arguments: Any, cache: Path | None = None, path: Path | None = None, blas_threads: int | None = None
) -> Cost:
    """Return the time and peak memory of a fresh Python process.

    Args:
        cache: for compiled programs. Without it, the process compiles afresh.
        path: the folder in which it looks for packages first, in place of the working directory.
    """
    settings = {"JAX_ENABLE_COMPILATION_CACHE": str(bool(cache))}
    if cache:
        settings["JAXSEM_CACHE"] = str(cache)
    if path:
        settings |= {"PYTHONPATH": str(path), "PYTHONSAFEPATH": "1"}
    if blas_threads:
        settings |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(blas_threads))
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    return launch(list(map(str, arguments)), inherited | settings)


def launch(arguments: list[str], environment: Mapping[str, str]) -> Cost:
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, peak = map(float, done.stdout.split())
    return Cost(elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


def command_cost(line: str, *more: Any, cache: Path | None = None) -> Cost:
    return python_cost("-m", "jaxsem", *line.split(), *more, cache=cache)


def seconds_on_each_core(program: str, count: int) -> float:
    """Return the seconds for each call of the program's `work(number)`, with a process on each core."""
    command = [sys.executable, "-c", program + _TIMED_LOOP.format(count=count)]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    pipe = subprocess.PIPE
    workers = [
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=one_thread, cwd=ROOT)
        for _ in range(usable_cores())
    ]
    for worker in workers:
        assert worker.stdout
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    return 1 / sum(float(worker.communicate()[0]) for worker in workers)


def interleaved(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """Each contender's time in each round. Taking turns spreads a machine's slow spells over all of them."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            times[name].append(seconds(work)[0])
    return times
