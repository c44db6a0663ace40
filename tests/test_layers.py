import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import jaxsem

ROOT = Path(__file__).parent.parent
LAYERS = {"core": 0, "model": 1, "corpus": 1, "embedding": 1, "analogy": 1, "plots": 2, "study": 3, "cli": 4}


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield resolve_name("." * node.level + (node.module or ""), package)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for layer, height in LAYERS.items():
        used = {
            name.split(".")[1]
            for path in (ROOT / "jaxsem" / layer).glob("*.py")
            for name in imports(path)
            if name.startswith("jaxsem.")
        }
        assert used and all(LAYERS[other] < height for other in used - {layer}), (layer, used)


def test_figures_and_claims_use_public_names_only():
    paths = [path for path in (ROOT / "experiments").rglob("*.py") if "benchmarks" not in path.parts]
    assert {name for path in paths for name in imports(path) if name.startswith("jaxsem")} == {"jaxsem"}


def test_public_names_are_documented():
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [
        name for name in jaxsem.__all__ if not getattr(jaxsem, name).__doc__ or f"`{name}" not in manual
    ] == []


def test_importing_changes_no_setting_and_starts_no_backend():
    code = """
import jax
before = dict(jax.config.values)
from jaxsem import *
assert jax.config.values == before
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
