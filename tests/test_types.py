"""What a type checker sees of the installed package, and the checks of shapes at run time."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxsem
from jaxsem.scoring.agreement import proportionality

PROGRAM = """
import jaxsem
reveal_type(jaxsem.count("corpus", window=2))
reveal_type(jaxsem.sweep(jaxsem.Study(noise=[0, 1]), attributes=4, dims="1..4", out="here"))
reveal_type(jaxsem.train(jaxsem.BinaryModel([0.5]), jaxsem.L2("ratio"), 2))
jaxsem.sweep(realisations=3)
jaxsem.embed("corpus", method="word2vec")
jaxsem.swep()
"""


@pytest.mark.slow
def test_mypy_knows_the_installed_package(tmp_path):
    def python(*arguments):
        return subprocess.run(
            [sys.executable, "-m", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    # An editable install would hide a stub or a marker that the wheel lacks.
    root, site = Path(__file__).parent.parent, tmp_path / "site"
    assert python("pip", "install", "--no-deps", "--target", site, root).returncode == 0
    assert (site / "jaxsem" / "py.typed").exists()
    (site / "program.py").write_text(PROGRAM)
    printed = python(
        "mypy", "--follow-imports=silent", "--ignore-missing-imports", site / "program.py"
    ).stdout
    assert re.findall(r'Revealed type is ".*?(\w+)"', printed) == ["Counts", "Dataset", "Training"]
    assert re.findall(r"program.py:(\d+): error", printed) == ["6", "7", "8"]
    assert 'did you mean "realizations"' in printed


def test_the_tests_check_shapes():
    with pytest.raises(AssertionError, match="context"):
        proportionality(np.ones((4, 1)), np.ones((4, 4)))


def test_every_public_name_loads():
    assert all(getattr(jaxsem, name).__name__.endswith(name) for name in jaxsem.__all__)
    assert dir(jaxsem) == jaxsem.__all__ and re.match(r"\d+\.\d+", jaxsem.__version__)


@pytest.mark.slow
def test_a_repr_shows_numbers_and_stays_short():
    model = jaxsem.BinaryModel([0.875, 0.5] * 5)
    assert "0.875" in repr(model) and len(repr(model.spectrum("pmi").embedding())) < 600
