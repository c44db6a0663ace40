"""Short runs, as whole commands and as calls in Python, beside the scripts that give the same numbers."""

import importlib
import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxsem

from .harness import ROOT, Finding, Setup, python_cost

SCRIPTS = f"{__package__}.scripts"
POSITIONAL = ("source", "vectors", "a", "b", "c")
# It leaves out the imports, which a notebook has behind it.
TWO_CALLS = """
import importlib, json, pathlib, sys, time
module, name, keywords, file = sys.argv[1:]
function = getattr(importlib.import_module(module), name)
times = []
for _ in range(2):
    began = time.perf_counter()
    function(**json.loads(keywords))
    times.append(time.perf_counter() - began)
pathlib.Path(file).write_text(json.dumps(times))
"""
FIRST_GRID = {"cold over the script": 1.5, "warm over the script": 1.0}
OVER_EARLIER = {"cold over the earlier release": 0.5, "warm over the earlier release": 0.6}
RATIOS = {
    "cold over the script": ("cold", "script"),
    "warm over the script": ("warm", "script"),
    "first call over the script's": ("first call", "script's first call"),
    "second call over the script's": ("second call", "script's second call"),
    "cold over the earlier release": ("cold", "earlier release, cold"),
    "warm over the earlier release": ("warm", "earlier release, warm"),
}


class Task(NamedTuple):
    """Holds a command's options, and the `defaults` of it that its script must be told.

    Attributes:
        limits: the most that some of the `RATIOS` should be.
        script_share: the share of the realizations on which the script is timed, if all take minutes.
    """

    command: str
    options: Mapping[str, object]
    defaults: Mapping[str, object] = {}
    limits: Mapping[str, float] = {}
    script_share: float = 1

    @property
    def arguments(self) -> list[str]:
        arguments = [self.command]
        for name, value in self.options.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            arguments += [text] if name in POSITIONAL else [f"--{name}", text]
        return arguments

    @property
    def script_options(self) -> dict[str, object]:
        return {**self.options, **self.defaults}

    @property
    def timed_options(self) -> dict[str, object]:
        options = self.script_options
        if isinstance(realizations := options.get("realizations"), int):
            options["realizations"] = round(self.script_share * realizations)
        return options


def tasks_on_models(setup: Setup) -> dict[str, Task]:
    shared = {"target": ["pmi"], "dims": list(range(1, 17)), "realizations": 32}
    noisy = shared | {"noise": [0.1, 0.3, 1]}
    if setup.quick:
        return {"A grid": Task("sweep", noisy | {"attributes": [4]})}
    pairs = [1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7]
    drawn = shared | {"attributes": [4, 5, 6, 7], "pairs": pairs, "strengths": "normal:0.5,0.1", "noise": [0]}
    usual = jaxsem.Study().to_dict()
    defaults = {name: usual[name] for name in ("attributes", "target", "noise", "realizations")}
    return {
        "Attributes × noise": Task("sweep", noisy | {"attributes": [4, 5, 6, 7, 8]}, limits=FIRST_GRID),
        "Keep × noise": Task(
            "sweep", noisy | {"attributes": [8], "keep": [0.4, 0.55, 0.7, 0.85, 1]}, limits=FIRST_GRID
        ),
        "Attributes × pairs": Task("sweep", drawn, limits=OVER_EARLIER),
        "The default sweep": Task("sweep", {}, defaults | {"dims": list(range(1, 257))}, OVER_EARLIER, 0.04),
        "The default compare": Task("compare", {}, {"attributes": 8, "realizations": 50}, OVER_EARLIER),
    }


def tasks_on_text(setup: Setup) -> dict[str, Task]:
    counts_file = str(setup.scratch / "counts.npz")
    vectors_file = str(setup.scratch / "vectors.txt")
    counts = jaxsem.count(setup.corpus, vocab=setup.size(4000, setup.vocab), out=counts_file, progress=False)
    jaxsem.embed(counts, method="spectral", dim=setup.size(100, 10), out=vectors_file, progress=False)
    dims = setup.size([10, 30, 100, 300], [10])
    prompt = dict(zip("abc", counts.words[100:103], strict=True))
    return {
        "analyze": Task(
            "analyze",
            {"source": counts_file, "questions": setup.questions_file, "dims": dims},
            limits={"second call over the script's": 1.0},
        ),
        "evaluate": Task("evaluate", {"vectors": vectors_file, "questions": setup.questions_file}),
        "query": Task("query", {"vectors": vectors_file, **prompt}),
    }


def _gap_to_script(task: Task) -> Finding:
    """Return how far the numbers of jaxsem lie from the script's. A sweep's script has draws of its own."""
    options = task.script_options
    if task.command == "sweep":  # Some dimensions are enough, and the script takes long for all.
        options["dims"] = list(range(1, 17))
    theirs = np.array(importlib.import_module(f"{SCRIPTS}.{task.command}").main(**options))
    command = getattr(jaxsem, task.command)
    if task.command == "query":
        ours = np.array([cosine for _, cosine in command(**options)])
        return Finding("largest gap to the script's cosines", abs(ours - theirs).max(), at_most=1e-5)

    result = command(**options, progress=False)
    if task.command == "sweep":
        # The script breaks ties, and those come at low dimensions.
        ours = result["accuracy"].values.reshape(theirs.shape)[..., -1]
        theirs = theirs[..., -1]
        errors = np.sqrt((ours.var(1, ddof=1) + theirs.var(1, ddof=1)) / ours.shape[1])
        gaps = abs(ours.mean(1) - theirs.mean(1)) / np.maximum(errors, 1e-6)
        return Finding("largest gap to the script's accuracy, in standard errors", gaps.max(), at_most=4)
    if task.command == "compare":
        gap = abs(result["accuracy"].mean() - theirs[:, 1].mean())
    else:
        gap = abs((result["correct"].sum("family") / result["answered"].sum()).values - theirs).max()
    return Finding("largest gap to the script's accuracy", gap, at_most=0.005)


def _cold_and_warm(task: Task, package: Path, scratch: Path) -> list[float]:
    """Return the seconds of the whole command with an empty cache, and then with the one that it left."""
    folder = scratch / "run"
    shutil.rmtree(folder, ignore_errors=True)
    times = []
    for run in ("cold", "warm"):
        out = ["--out", folder / run] if task.command in ("sweep", "compare", "analyze") else []
        times.append(python_cost("-m", "jaxsem", *task.arguments, *out, cache=folder, path=package).seconds)
    return times


def _two_calls(
    module: str, name: str, options: Mapping[str, object], file: Path, threads: int | None
) -> list[float]:
    python_cost("-c", TWO_CALLS, module, name, json.dumps(options), file, path=ROOT, blas_threads=threads)
    return json.loads(file.read_text())


def _script_seconds(task: Task, threads: int | None) -> float:
    options = json.dumps(task.timed_options)
    cost = python_cost("-m", SCRIPTS, task.command, options, path=ROOT, blas_threads=threads)
    return cost.seconds / task.script_share


def _times(task: Task, setup: Setup) -> dict[str, list[float]]:
    """Return the seconds of each way to do the task, in each round."""
    # A script gets one thread of BLAS or all, whichever is quicker. That can matter tenfold.
    threads = min((1, None), key=lambda threads: _script_seconds(task, threads))
    file = setup.scratch / "times.json"
    times = defaultdict(list)
    for _ in range(setup.size(3, 1)):
        cold, warm = _cold_and_warm(task, ROOT, setup.scratch)
        taken = {"cold": cold, "warm": warm, "script": _script_seconds(task, threads)}
        if setup.earlier:
            cold, warm = _cold_and_warm(task, setup.earlier, setup.scratch)
            taken |= {"earlier release, cold": cold, "earlier release, warm": warm}
        for name, seconds in taken.items():
            times[name].append(seconds)
    first, second = _two_calls("jaxsem", task.command, task.options, file, None)
    times |= {"first call": [first], "second call": [second]}
    calls = _two_calls(f"{SCRIPTS}.{task.command}", "main", task.timed_options, file, threads)
    first, second = (seconds / task.script_share for seconds in calls)
    return times | {"script's first call": [first], "script's second call": [second]}


def measure(setup: Setup) -> Iterator[Finding]:
    tasks = tasks_on_models(setup) | (tasks_on_text(setup) if setup.corpus else {})
    for title, task in tasks.items():
        gap = _gap_to_script(task)
        yield Finding(f"{title}, {gap.name}", gap.value, at_most=gap.at_most)
        times = _times(task, setup)
        for name, seconds in times.items():
            yield Finding(f"{title}, {name}, s", np.median(seconds))
        for name, (ours, theirs) in RATIOS.items():
            if theirs in times:
                ratio = np.median(np.divide(times[ours], times[theirs]))
                yield Finding(f"{title}, {name}", ratio, at_most=task.limits.get(name))
