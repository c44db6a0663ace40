"""Small seeded runs of every command, written with released names and flags only."""

import json
import shlex
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsem
from jaxsem.cli import main
from tests import planted

FIXTURES = Path(__file__).parent.parent / "fixtures" / "released"
TEXT = "corpus.txt --questions q.txt"
SMALL = "--attributes 3 --realizations 2"
COMMANDS = {
    "sweep": f"sweep {SMALL}",
    "sweep-perturbed": "sweep --attributes 4 --realizations 2 --strengths normal:0.5,0.1"
    " --asymmetry 0.6 --keep 0.9 --noise 0.2 --prune-attribute strongest --questions-sample 9"
    " --noise-seeds 2 --seed 7 --target ppmi,pmi --epsilon 0.1 --dims 3..6 --protocol cosadd",
    "sweep-pairs": f"sweep {SMALL} --target pmi --noise 0 --pairs 1e3,1e9 --dims 3..5",
    "sweep-ternary": "sweep --model ternary --attributes 2,3 --neutral 0.2 --noise 0 --dims 2,4"
    " --target pmi --float64 --realizations 2",
    "sweep-correlated": f"sweep {SMALL} --model correlated --coupling 0.1 --noise 0.1 --target mstar"
    " --order magnitude --protocol cosmul --dims 3,5 --summary-only",
    "sweep-lanczos": "sweep --attributes 7 --realizations 1 --target pmi --noise 0.5 --dims 7,8"
    " --solver lanczos --questions-sample 50",
    "analyze": f"analyze {TEXT} --dims 3,4,9 --protocol nearest --prune-family each",
    "analyze-ppmi": f"analyze {TEXT} --dims 4 --target ppmi --shift 1.5 --smoothing 0.75 --prune-family all"
    " --prune-to independent --float64",
    "cspmi": "cspmi --attributes 4 --asymmetry 0.5 --noise 0.1 --sample 20 --seed 3 --words 0 1 2 3",
    "cspmi-text": f"cspmi {TEXT} --dim 4 --sample 20",
    "compare": f"compare {SMALL} --method l2,sgns --dims 3 --optimizer sgd --steps 5 --noise 0.1",
    "compare-text": f"compare {TEXT} --dims 3 --steps 4 --float64",
    "count": "count corpus.txt --vocab 12 --window 3 --weighting harmonic --unknown gap --document file",
    "embed": "embed corpus.txt --dim 4",
    "embed-l2": "embed corpus.txt --dim 4 --method l2 --steps 5 --learning-rate 0.05 --seed 2",
    "embed-sgns": "embed corpus.txt --dim 4 --method sgns --steps 5 --init random --smoothing 0.75",
    "embed-glove": "embed corpus.txt --dim 4 --method glove --steps 5 --init random",
    "evaluate": "evaluate v.txt --questions q.txt --protocol nearest --restrict 15 --json",
    "query": "query v.txt mmmm pmmm mpmm --top 3 --protocol cosmul",
    "bench": "bench --attributes 3 --batch 2 --precision float32 --stages matrix",
}
# Each release's folder among the fixtures holds what these wrote, if it had the command.
STORED = {
    **{
        name: COMMANDS[name]
        for name in ("sweep", "analyze", "cspmi", "compare", "bench", "count", "embed-sgns")
    },
    "summary": f"sweep {SMALL} --target pmi --noise 0.1 --vary asymmetry=0.5,1 --summary-only",
    "evaluate": "evaluate v.txt --questions q.txt --dims 2,4 --baselines",
    "align": "align v.txt v.txt --questions q.txt --dims 2 --neighbours 2",
    "attributes": f"attributes {TEXT} --dim 4",
    "geometry": "geometry v.txt --concept concept.csv --modes 3 --shuffles 100",
    "sobol": "sweep --attributes 3 --target pmi --noise 0.1 --until-error 0.02",
    "sobol-summary": "sweep --attributes 3 --target pmi --noise 0.1 --until-error 0.02 --summary-only",
    "pairs": f"sweep {SMALL} --target pmi --noise 0 --pairs 1e3,1e4",
}


class Saturating(jaxsem.AttributeModel):
    strengths: jax.Array
    ceiling: jax.Array

    def interaction(self, left, right):
        return self.ceiling * jnp.tanh((left * self.strengths[None]) @ right.T / self.ceiling)


def masking(seed):
    upper = np.triu(np.random.default_rng(seed).random((32, 32)) < 0.2)
    return lambda key, log_m, attributes: jnp.where(upper | upper.T, 0, log_m)


def scaled_draws(key, scale):
    return {"draws": scale * jax.random.normal(key, (2,))}


OWN_CODE = {
    "attributes": 5,
    "target": "pmi",
    "noise": 0.1,
    "model": lambda key, strengths: Saturating(strengths, 1 + jax.random.uniform(key)),
    "strengths": lambda key, d: jax.random.uniform(key, (d,), jnp.float32, 0.3, 0.9),
    "perturb": masking(0),
}
MEASURED = OWN_CODE | {"dims": "4..6", "measure": lambda trial: {"trace": jnp.trace(trial.target)}}
PLAIN = {"attributes": 3, "target": "ratio", "noise": "0.1,1", "noise_seeds": 2}
# Their folders hold two realizations and no result, as a killed run leaves them. Their numbers are for three.
STUDIES = {
    "unfinished-sweep": ("sweep", PLAIN),
    "unfinished-summary": ("sweep", PLAIN | {"summary_only": True}),
    "unfinished-own-code": ("sweep", MEASURED),
    "unfinished-own-summary": ("sweep", MEASURED | {"summary_only": True}),
    "unfinished-ties": (
        "sweep",
        {"attributes": 4, "asymmetry": 0.5, "target": "pmi", "noise": "0,0.1", "float64": True},
    ),
    "unfinished-faint-noise": ("sweep", {"attributes": 4, "asymmetry": 0.9, "target": "pmi", "noise": 0.001}),
    "unfinished-own-trial": ("monte_carlo", {"trial": scaled_draws, "grid": {"scale": [1.0, 2.0]}}),
    "unfinished-compare": ("compare", {"attributes": 3, "steps": 3}),
    "unfinished-own-compare": ("compare", OWN_CODE | {"steps": 3, "optimizer": "sgd"}),
}


def write_inputs():
    Path("corpus.txt").write_text(planted.corpus(4000))
    Path("q.txt").write_text(planted.questions())
    places = [f"{word},{place}\n" for place, word in enumerate(planted.WORDS)]
    Path("concept.csv").write_text("word,position\n" + "".join(places))
    signs = [[1 if letter == "p" else -1 for letter in word] for word in planted.WORDS]
    jaxsem.WordVectors(planted.WORDS, signs + np.random.default_rng(0).normal(0, 0.5, (16, 4))).save("v.txt")


def numbers_of(dataset):
    # Timings differ from run to run, and the signs of eigenvectors from library to library.
    unsteady = {"seconds", "compile_seconds", "peak_bytes", "error", "extreme_words"}
    dataset = dataset.sel(bound="estimate", drop=True) if "bound" in dataset.dims else dataset
    return {
        name: {"dims": list(values.dims), "values": values.values.tolist()}
        for name, values in dataset.variables.items()
        if name not in unsteady
    }


def run_line(line, out):
    """Runs in the current folder, after `write_inputs`, and returns what the command printed."""
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        main(shlex.split(line) + (["--out", out] if out else []))
    assert printed.getvalue(), "the command failed"
    return printed.getvalue()


def run_command(name):
    """The numbers that a command gives."""
    command = COMMANDS[name].split()[0]
    out = {"count": "out.npz", "embed": "out.npz", "evaluate": None, "query": None}.get(command, "out")
    printed = run_line(COMMANDS[name], out)
    if command == "count":
        counts = jaxsem.Counts.load(out)
        return {"words": list(counts.words), "matrix": counts.matrix.toarray().tolist()}
    if command == "embed":
        vectors = np.asarray(jaxsem.WordVectors.load(out).embedding.vectors, float)
        return {"gram": (vectors[:5] @ vectors[:5].T).tolist()}
    if command == "evaluate":
        return json.loads(printed)
    if command == "query":
        return [[word, float(value)] for word, value in map(str.split, printed.splitlines()[3:6])]
    return numbers_of(jaxsem.load_result(out))


def run_study(name, **changes):
    command, options = STUDIES[name]
    return getattr(jaxsem, command)(**{"realizations": 3, "progress": False, **options, **changes})
