import csv
import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from matplotlib import image

import jaxsem
from jaxsem.studies import baseline

COMMANDS = [
    "sweep",
    "count",
    "analyze",
    "embed",
    "evaluate",
    "query",
    "align",
    "attributes",
    "cspmi",
    "compare",
    "bench",
]


def summary(folder, plots):
    assert sorted(path.stem for path in Path(folder).glob("*.png")) == sorted(plots)
    assert all(image.imread(path).std() > 0.01 for path in Path(folder).glob("*.png"))
    with open(Path(folder, "summary.csv"), encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_query_imports_no_library_that_only_studies_and_corpora_need():
    code = "import sys, jaxsem; jaxsem.query; print({'xarray', 'polars', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, cli):
    assert f"Example: jaxsem {command}" in cli(f"{command} --help").out


def test_help_waits_for_no_heavy_import():
    code = "import sys, jaxsem.cli; print({'jax', 'numpy', 'xarray', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_sweep_from_a_study_file_that_flags_override(cli):
    study = (
        '[Study]\r\nAttributes = 4\r\ntarget = "PMI"\r\nnoise = [0.5]\r\ndims = "2..5"\r\nnoise-seeds = 1\r\n'
    )
    Path("study.toml").write_bytes(study.encode("utf-8-sig"))
    done = cli("sweep study.toml --noise 0 --realizations 3")
    assert done.code == 0 and f"Devices: {len(jax.devices())} × {jax.devices()[0].device_kind}" in done.err
    assert "pmi 0 0.250±0.000 0.500±0.000 1.000±0.000 1.000±0.000 1.000" in " ".join(done.out.split())
    assert "pmi 0 1.000 4 above 5 3 0" in " ".join(done.out.split())
    rows = summary("results/sweep", ["accuracy", "eigenvalues"])
    assert [row["accuracy_mean"] for row in rows] == ["0.25", "0.5", "1", "1"]
    assert {(row["emergence"], row["breakdown"]) for row in rows} == {("4", "inf")}
    stored = jaxsem.load_result("results/sweep").attrs
    assert (stored["protocol"], stored["precision"], stored["seed"]) == ("nearest", "auto", 0)
    assert json.loads(stored["options"])["realizations"] == 3 and "jax" in json.loads(stored["versions"])
    assert "trials" in cli("sweep study.toml --noise 0 --realizations 3 --dry-run").out


def test_from_text_to_a_query(cli, text):
    assert "16 words" in cli(f"count {text.corpus}").out
    assert "exists" in cli(f"count {text.corpus}").err
    Path("copy.npz").write_bytes(Path("counts.npz").read_bytes())
    assert cli("count counts.npz copy.npz --out twice.npz").code == 0
    assert (jaxsem.Counts.load("twice.npz").matrix != 2 * text.counts.matrix).nnz == 0
    assert "--window 5 --weighting even" in cli("embed counts.npz --dim 4 --out v.bin").out
    scores = json.loads(cli(f"evaluate v.bin --questions {text.questions} --json").out)
    assert [scores[name] for name in ("correct", "answered", "total", "accuracy")] == [24, 24, 25, 1]
    assert scores["families"]["unknown"] == {"correct": 0, "answered": 0, "total": 1, "accuracy": None}
    assert "own: 0.000" in cli(f"evaluate v.bin --questions {text.questions} --protocol nearest").out
    assert "ppmm" in cli("query v.bin MMMM pmmm mpmm --top 1").out


@pytest.mark.slow
@pytest.mark.parametrize(
    "command, plots",
    [
        (
            "analyze --dims 3,4,9 --protocol nearest --prune-family all",
            ["accuracy", "eigenvalues", "families"],
        ),
        ("cspmi --dim 4 --words mmmm pmmm mpmm ppmm", ["distance", "frequency", "variance"]),
    ],
)
def test_users_text_stays_text(command, plots, cli, text):
    names = {
        "family-0": "=SUM(A1)",
        "family-1": "[bold]x[/red]",
        "family-2": r"$\frac$",
        "family-3": "\x1b[31mred",
    }
    questions = text.questions.read_text()
    for old, new in names.items():
        questions = questions.replace(old, new)
    Path("q.txt").write_text(questions)
    done = cli(f"{command} {text.npz} --questions q.txt --out out")
    assert done.code == 0 and "[bold]x[/red]" in done.out and "\x1b" not in done.out
    assert summary("out", plots)[0]["family"] == "'=SUM(A1)"
    assert jaxsem.load_result("out")["family"].values[:4].tolist() == list(names.values())


@pytest.mark.slow
def test_compare(cli):
    done = cli("compare --strengths 0.9,0.6,0.3 --optimizer adam --realizations 2")
    assert "matches the spectral solution within 0.0001 in all 2 trials" in done.out
    assert [
        row["accuracy"] for row in summary("results/compare", ["accuracy", "gram_error", "singular_values"])
    ] == ["1", "1"]


@pytest.mark.slow
def test_bench_times_only_right_answers(cli, monkeypatch):
    line = "bench --attributes 3 --batch 2 --precision float32"
    cases = json.loads(cli(f"{line} --stages trial,train --json").out)["cases"]
    assert [case["variant"] for case in cases] == ["numpy", "eager", "jit", "jit+vmap"] * 2
    assert (
        all(case["seconds"] > 0 for case in cases)
        and cases[2]["compile_seconds"] > 0 < cases[2]["peak_bytes"]
    )
    assert len(summary("results/bench", ["timings"])) == 8
    assert "× NumPy" in cli(f"{line} --stages matrix --force").out
    monkeypatch.setattr(baseline, "pmi", lambda strengths: np.ones((8, 8)))
    assert "wrong answer" in cli(f"{line} --stages matrix --force").err


@pytest.mark.parametrize(
    "line, message",
    [
        ("sweep --strengths 0.5,1", "PMI is infinite"),
        ("sweep --strengths gamma:1,2", "uniform, normal"),
        ("sweep --noise -1", "noise must be at least 0"),
        ("sweep --target ratio --epsilon 1", "epsilon has no effect"),
        ("sweep --dims 257", "above the vocabulary of 256"),
        ("sweep --attributes 40", "at most 22 attributes"),
        ("sweep --attributes 21 --noise 1 --dims 4", "GB of memory"),
        ("sweep --realizations 2000000000", "--summary-only"),
        ("sweep --neutral 0.1", "belongs to --model ternary"),
        ("sweep --prune-attribute 9", "attribute 9 of 8"),
        ("sweep --out empty/inner", "Cannot write in the folder"),
        ("sweep typo.toml", "Did you mean 'noise'"),
        ("sweep missing.toml", "does not exist"),
        ("sweep empty", "sets no option"),
        ("sweep --processes 2", "together"),
        ("count empty", "empty"),
        ("count missing", "does not exist"),
        ("analyze {npz} --questions other.txt --dims 2", "None of the 1 questions"),
        ("analyze {npz} --questions {questions}", "above the vocabulary of 16"),
        ("analyze {npz} --questions {questions} --window 2", "counts already"),
        ("embed {npz} --dim 2 --out v.csv", "Cannot tell a format"),
        ("embed {npz} --steps 3", "applies to training"),
        ("evaluate {npz} --questions {questions}", "not a jaxsem vectors file"),
        ("compare --noise 0,1", "one value of noise"),
        ("compare --window 2", "applies to text"),
        ("cspmi --attributes 3 --words a b c d", "not in the vocabulary"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(line, message, cli, text):
    for name, content in {"empty": "", "typo.toml": "nois = 1", "other.txt": "a b c d"}.items():
        Path(name).write_text(content)
    done = cli(line.format(**vars(text)))
    assert done.code == 2 and message in done.err and done.err.count("Error:") == 1 and not done.out
