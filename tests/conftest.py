import gc
import itertools
import os
import re
import shlex
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import matplotlib
import numpy as np
import pytest
from gensim.test.utils import datapath
from hypothesis import HealthCheck, settings

from tests import planted, shapes, tiny_models

shapes.check_at_run_time("jaxsem")

import jaxsem  # noqa: E402
from jaxsem.cli import main  # noqa: E402
from jaxsem.models.concepts import MONTHS  # noqa: E402
from tests import trivial  # noqa: E402

CHUNK = re.compile(r"(?P<point>\w+-\w+)-(?P<start>\d+)-(?P<stop>\d+)\.npz")

# Most of the tests' time goes to compiling tiny programs, which these flags more than halve.
# Subprocesses inherit them. `make test-numerical` empties the variable, to test the code that users run.
QUICK_COMPILING = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    # Later versions abort on this one.
    *["--xla_cpu_use_fusion_emitters=false"] * (jax.__version_info__ < (0, 11)),
]
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILING))
# Workers and subprocesses share a GPU, of which the first would otherwise take most.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
jax.config.update("jax_num_cpu_devices", 2)
# What works under these also works without them.
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
gc.set_threshold(100_000)
matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=20,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def programs_are_compiled_once(tmp_path_factory):
    """Many tests trace the same program anew. Each worker has its own cache, and subprocesses have none."""
    jax.config.update("jax_enable_compilation_cache", True)
    jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("compiled")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture(autouse=True)
def coarse_plots(monkeypatch):
    monkeypatch.setattr("jaxsem.reports.results.DPI", 50)


def pytest_collection_finish():
    gc.freeze()  # What has been imported lasts, so searching it for cycles is wasted time.


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def usual_promotion():
    """For examples and scripts, which are written as most users write JAX."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    """A corpus with planted analogies, its questions and its counts."""
    folder = tmp_path_factory.mktemp("text")
    files = SimpleNamespace(corpus=folder / "corpus.txt", questions=folder / "q.txt", npz=folder / "c.npz")
    files.corpus.write_text(planted.corpus())
    files.questions.write_text(planted.questions())
    files.counts = jaxsem.count(files.corpus)
    files.counts.save(files.npz)
    return files


@pytest.fixture
def wikipedia(tmp_path, monkeypatch):
    """A small stand-in for wikipedia/, from gensim's news texts, and Google's questions in the cache."""
    articles = Path(datapath("lee_background.cor")).read_text(encoding="utf-8").splitlines()
    # The news holds few of the questions' pairs, so a few families get articles on theirs.
    families = list(jaxsem.read_questions(datapath("questions-words.txt")).families.values())
    for number, questions in enumerate(families[5:10]):
        pairs = list(dict.fromkeys(question[:2] for question in questions))[:5]
        articles += [
            f"{a} {b} {a} said {b} {'has' if place < number else 'is'} " * (9 + place)
            for place, (a, b) in enumerate(pairs)
        ]
    (tmp_path / "wikipedia").mkdir()
    (tmp_path / "wikipedia" / "part").write_text(
        "".join(f'<doc id="1">\n{text}\n</doc>\n' for text in articles)
    )
    shutil.copy(datapath("questions-words.txt"), tmp_path)
    monkeypatch.setenv("JAXSEM_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def language_model(tmp_path):
    """A stand-in in the folder model/, with noisy offsets between the words of Google's questions."""
    vectors = planted.google_vectors(768)
    vectors |= dict(zip(MONTHS.split(), np.random.default_rng(0).normal(size=(12, 768)), strict=True))
    table = tiny_models.table_of(np.array(list(vectors.values()), np.float32))
    return tiny_models.write(tmp_path / "model", list(vectors), {"wte.weight": table})


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def here(tmp_path, monkeypatch, no_plots):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log():
    return trivial.Log()


@pytest.fixture
def computed(monkeypatch):
    """The numbers of the trials that are added to a study's folder, from the names of its new chunks."""
    numbers = []
    replace = os.replace

    def recording(source, target, **options):
        replace(source, target, **options)
        numbers.extend(_new_trials(Path(target)))

    monkeypatch.setattr(os, "replace", recording)
    return numbers


def _new_trials(path):
    chunk = CHUNK.fullmatch(path.name)
    if not chunk:
        return []
    start = int(chunk["start"])
    stop = int(chunk["stop"])
    if "_by" in chunk["point"]:
        # A summary's chunk also covers the trials of the one before it.
        stops = [
            int(CHUNK.fullmatch(other.name)["stop"]) for other in path.parent.glob(f"{chunk['point']}-*")
        ]
        return range(max((earlier for earlier in stops if earlier < stop), default=start), stop)
    # Single trials beside a summary are kept only to be replayed.
    is_summary = '"summary_only": true' in (path.parent / "study.json").read_text()
    return [] if is_summary else range(start, stop)


@pytest.fixture
def saves_each_call(monkeypatch):
    """An hour passes between two looks at the clock, so a study saves the trials of each call at once."""
    monkeypatch.setattr(time, "monotonic", itertools.count(time.monotonic(), 3600).__next__)


@pytest.fixture
def no_kept_programs(monkeypatch):
    """Each study traces its trial anew, as in a new process."""
    monkeypatch.setattr("jaxsem.montecarlo.programs.KEPT_PROGRAMS", 0)
    monkeypatch.setattr("jaxsem.montecarlo.programs._kept_executables", {})


@pytest.fixture
def compiled(monkeypatch):
    """The programs that studies compile. Those with a user's code are never kept from an earlier study."""
    executables = []
    compile_program = jax.stages.Lowered.compile

    def recording(lowered, *arguments, **options):
        executables.append(compile_program(lowered, *arguments, **options))
        return executables[-1]

    monkeypatch.setattr(jax.stages.Lowered, "compile", recording)
    return executables


@pytest.fixture
def programs(compiled, no_kept_programs):
    """Tells how many programs a study compiles."""

    def count(study):
        compiled.clear()
        study()
        return len(compiled)

    return count


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes most of the time of a small study."""
    monkeypatch.setattr(
        "jaxsem.reports.results.save_figure", lambda name, result, path: path.write_text(name)
    )
