import ast
import graphlib
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# From the bottom up. A folder may import only from lower rows.
SCIENCE = "models text training vectors scoring"
ROWS = ["errors", "core", "system", "io", "linalg", SCIENCE, "theory", "montecarlo"]
ROWS += ["simulation", "summaries", "reports", "studies", "cli"]
HEIGHTS = {folder: height for height, row in enumerate(ROWS) for folder in row.split()}
SCIENTIFIC_WORDS = {"attribute", "rank", "strength", "vocabulary", "question", "analogy", "accuracy"}
SCIENTIFIC_WORDS |= {"eigenvalue", "embedding", "model", "target", "pmi", "emergence", "breakdown"}
SCIENTIFIC_WORDS |= {"spectrum", "corpus", "sweep", "solver", "ensemble", "perturbation"}


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def words_of_code(path):
    """Return the words in a file's strings, and in the names that it gives, with any final s removed."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    texts = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            texts.append(node.value)
        texts += [getattr(node, field, None) or "" for field in ("id", "arg", "name")]
    return {word.removesuffix("s") for text in texts for word in re.findall("[a-z]+", text.lower())}


def folders_used(folder):
    paths = list((ROOT / "jaxsem" / folder).rglob("*.py"))
    assert paths
    return {name.split(".")[1] for path in paths for name in imports(path) if name.startswith("jaxsem.")}


def test_imports_point_down_in_every_subfolder():
    assert {path.parent.name for path in ROOT.glob("jaxsem/*/*.py")} == set(HEIGHTS) - {"errors"}
    for folder, height in list(HEIGHTS.items())[1:]:
        used = folders_used(folder) - {folder}
        assert all(HEIGHTS[other] < height for other in used), (folder, used)


def test_no_files_import_each_other_in_a_circle():
    names = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("jaxsem/**/*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in names.items()}
    used = {
        name: {target if target in files else target.rpartition(".")[0] for target in imports(path)}
        for name, path in files.items()
    }
    assert len(list(graphlib.TopologicalSorter(used).static_order())) > len(files)  # It raises on a circle.


def test_the_engine_knows_no_science():
    assert folders_used("montecarlo") <= {"montecarlo", "io", "system", "core", "errors"}
    assert words_of_code(ROOT / "jaxsem/studies/sweep.py") >= {"attribute", "accuracy", "solver", "sweep"}
    known = {
        (path.name, word)
        for path in ROOT.glob("jaxsem/montecarlo/*.py")
        for word in words_of_code(path) & SCIENTIFIC_WORDS
    }
    assert known == set()


def files_that_use(*names):
    """Return the package's files in which one of these is a name, an attribute, an import or a string."""
    users = set()
    for path in ROOT.glob("jaxsem/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if any(getattr(node, field, None) in names for field in ("id", "attr", "name", "value")):
                users.add(path.relative_to(ROOT / "jaxsem").as_posix())
    return users


def test_options_by_name_stay_in_the_commands():
    below = {
        name for name in files_that_use("Call", "recorded_options") if not name.startswith(("studies", "cli"))
    }
    assert below == {"io/results.py", "io/upgrades.py", "summaries/recorded.py"}


def test_one_file_knows_of_earlier_formats():
    # The other two write today's version, and refuse a later one.
    users = files_that_use("format_version", "computed_in_format")
    assert users == {"io/upgrades.py", "io/output.py", "io/results.py"}


def test_figures_and_claims_use_public_names_only():
    paths = [
        path
        for path in (ROOT / "experiments").rglob("*.py")
        if not {"benchmarks", "manual", "device_check.py", "gpu_compile"} & set(path.parts)
    ]
    assert {name for path in paths for name in imports(path) if name.startswith("jaxsem")} <= {
        "jaxsem",
        "jaxsem.theory",
    }


@pytest.mark.slow
def test_importing_changes_no_setting_and_starts_no_backend():
    code = """
import jax
before = dict(jax.config.values)
from jaxsem import *
import jaxsem.cli
assert jax.config.values == before
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
