"""No option is silently ignored: each changes the result, or is refused with the reason."""

import inspect
import json
import re
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
import xarray as xr

import jaxsem
from jaxsem.cli import COMMANDS
from jaxsem.core.options import options_of
from jaxsem.simulation.ensemble import Ensemble
from jaxsem.simulation.sample import Perturbations
from jaxsem.studies.device_check import Check
from jaxsem.studies.layers import LayerOptions
from jaxsem.studies.methods import TrainingOptions
from tests import planted
from tests.vectors.test_layers_models import DAYS, LLAMA, saved

# These say where a result goes and how it is computed, and must change none of its numbers.
NEUTRAL = {"out": "out", "force": True, "progress": True, "memory": 1, "chunk_size": 1}
NEUTRAL |= dict.fromkeys(["row", "col", "hue"], "noise")
CHANGES = {
    "model": "ternary",
    "attributes": 4,
    "strengths": "normal:0.5,0.1",
    "asymmetry": 0.5,
    "neutral": 0.2,
    "coupling": 0.1,
    "factors": "binary,binary,cycle:3",
    "reach": 0.5,
    "zipf": 1,
    "merge": 0.5,
    "vary": {"asymmetry": [0.5, 1]},
    "emergence_level": 0.5,
    "breakdown_level": 0.9,
    "noise": 0.7,
    "keep": 0.9,
    "pairs": 1e4,
    "pseudocount": 2,
    "prune_attribute": 1,
    "questions_sample": 2,
    "noise_seeds": 2,
    "perturb": lambda key, log_m, attributes: 2 * log_m,
    "measure": lambda trial: {"trace": trial.target.trace()},
    "target": "mstar",
    "epsilon": 0.3,
    "shift": 2,
    "smoothing": 0.75,
    "dims": 3,
    "dim": 3,
    "protocol": "cosmul",
    "order": "magnitude",
    "solver": "lanczos",
    "realizations": 2,
    "until_error": 0.1,
    "sampler": "sobol",
    "seed": 1,
    "float64": True,
    "summary_only": True,
    "dry_run": True,
    "shard": "1/2",
    "study": {"seed": 1},
    "vocab": 16,
    "window": 2,
    "weighting": "linear",
    "tokenizer": "whitespace",
    "unknown": "gap",
    "casing": "turkish",
    "document": "file",
    "format": "text",
    "text_field": "title",
    "encoding": "latin-1",
    "source": "other.txt",
    "corpus": "other.txt",
    "vectors": "other.vec",
    "questions": "fewer.txt",
    "prune_family": "all",
    "prune_to": "independent",
    "prune_by": "sentences",
    "prune_within": True,
    "tokens": 600,
    "part": "1/2",
    "method": "glove",
    "optimizer": "rmsprop",
    "learning_rate": 0.003,
    "steps": 3,
    "init": "spectral",
    "init_scale": 0.5,
    "bias": False,
    "tied": True,
    "negatives": 2,
    "x_max": 3,
    "power": 0.5,
    "subsample": 0,
    "tolerance": 100,
    "words": [0, 1, 2, 3],
    "sample": 7,
    "restrict": 12,
    "fold_case": False,
    "top": 2,
    "a": "mmmp",
    "b": "mmmp",
    "c": "mmmp",
    "batch": 3,
    "precision": "float64",
    "stages": "train",
    "check": True,
    "tensor": "wte.weight",
    "other": "v.vec",
    "other_tensor": "wte.weight",
    "baselines": True,
    "per_question": True,
    "similarity": "rated.txt",
    "similarity_columns": "2,1,3",
    "neighbours": 2,
    "layer": 1,
    "prompt": "in {}",
    "raw_states": True,
    "concept": "cycle.csv",
    "modes": 2,
    "shuffles": 100,
    "length": 4,
    "process": "chain",
}
TEXT = {"source": "corpus.jsonl", "vocab": 17}
ASKED = TEXT | {"questions": "q.txt"}
MODEL = {"attributes": 3, "noise": 0.5}
ARRANGED = dict.fromkeys(["row", "col", "hue"], "dim")
FIT = {"optimizer": "sgd", "steps": 2}
WINDOWS = {"vary": {"window": [1, 2]}}
# For each way to run a command: its options, and where its changes differ from those above.
CASES = {
    "sweep": (MODEL | {"target": "pmi"}, {}),
    "count": ({"corpus": "corpus.jsonl", "vocab": 17}, {"out": "out.npz"}),
    "evaluate": ({"vectors": "v.vec", "questions": "q.txt"}, {"order": "file"}),
    "align": ({"vectors": "v.vec", "other": "other.vec", "questions": "q.txt", "dims": 2}, {"order": "file"}),
    "attributes": (ASKED | {"dim": 2}, {}),
    "attributes of vectors": ({"vectors": "v.vec", "questions": "q.txt", "dim": 2}, {}),
    "query": ({"vectors": "v.vec", "a": "I", "b": "pmmm", "c": "mpmm", "top": 20}, {}),
    "analyze": (ASKED | {"dims": "2,16", "target": "pmi"}, WINDOWS),
    "analyze pruned ppmi": (ASKED | {"dims": "2,16", "target": "ppmi", "prune_family": "each"}, WINDOWS),
    "embed": (TEXT | {"dim": 2}, {"out": "out.txt"}),
    "embed l2": (TEXT | FIT | {"dim": 2, "method": "l2"}, {"out": "out.txt", "tied": False}),
    "embed sgns": (TEXT | FIT | {"dim": 2, "method": "sgns", "init": "random"}, {"out": "out.txt"}),
    "embed glove": (
        TEXT | FIT | {"dim": 2, "method": "glove"},
        {"out": "out.txt", "method": "l2", "init": "random"},
    ),
    "cspmi model": (MODEL | {"sample": 9, "dim": 2}, {"prune_attribute": 2}),
    "cspmi text": (ASKED | {"sample": 9, "dim": 2}, {"words": ["mmmm", "pppp", "ppmp", "mpmm"]}),
    "compare model": (MODEL | FIT | {"dims": 2, "realizations": 1}, {"float64": False} | ARRANGED),
    "compare text": (ASKED | FIT | {"dims": 2}, ARRANGED),
    "geometry": (TEXT | {"concept": "line.csv"}, {"target": "pmi"}),
    "geometry of vectors": (
        {"source": "v.vec", "concept": "line.csv"},
        {"source": "other.vec", "target": "pmi"},
    ),
    "sample": ({"attributes": 3, "pairs": 50, "out": "drawn", "force": True}, {"pairs": 60, "dim": 2}),
    "bench": ({"attributes": 3, "batch": 2, "precision": "float32", "stages": "matrix"}, {}),
}
NO_USE = "(has no effect|applies to|belongs to)"
# Other refusals, by case and option.
REFUSALS = {
    **dict.fromkeys([("query", "fold_case"), ("query", "restrict")], "'I' is not in the vocabulary"),
    **dict.fromkeys(
        [("cspmi model", "source"), ("compare model", "source")], "attributes applies to a model"
    ),
    ("cspmi model", "vectors"): "vectors needs the counts",
    ("cspmi text", "vectors"): "dim sets the size of spectral vectors",
    ("compare text", "vary"): "asymmetry applies to a model",
    **dict.fromkeys(
        [("geometry", "encoding"), ("geometry of vectors", "encoding")], "line leaves out 1 .* é"
    ),
    ("geometry", "source"): "line leaves out 2",
    ("bench", "check"): "batch has no effect with --check",
}
# These options of a study of models must change the program of its trial. All others are run.
LOWERED = {*options_of(Ensemble), *options_of(Perturbations), *options_of(TrainingOptions)} - {"noise"}
LOWERED |= {
    "order",
    "solver",
    "measure",
    "vary",
    "method",
    "dims",
    "target",
    "epsilon",
    "protocol",
    "tolerance",
}
QUICK = ("count", "query", "embed")


@pytest.fixture
def inputs(tmp_path, monkeypatch, no_plots):
    """Text and vectors on which every rule of counting and of matching words makes a difference."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jaxsem.studies.device_check.checks", lambda _: [Check("one", lambda: 1, 0)])
    rng = np.random.default_rng(0)
    words = [*planted.WORDS * 3, "MMMM", "é", "é", "é", "rare", "rarer", *"IIII"]
    records = [{field: " ".join(rng.choice(words, 9)) for field in ("text", "title")} for _ in range(150)]
    Path("corpus.jsonl").write_text(
        "\n".join(json.dumps(record, ensure_ascii=False) for record in records), "utf-8"
    )
    Path("other.txt").write_text(planted.corpus(2000))
    Path("q.txt").write_text(
        planted.questions() + "é mmmm pmmm mpmm\nMMMM pmmm mpmm ppmm\nı mmmm pmmm mpmm\nİ pmmm mpmm ppmm\n",
        "utf-8",
    )
    for name, column in (("line", "position"), ("cycle", "angle")):
        rows = (f"{word},{40 * place}" for place, word in enumerate([*planted.WORDS[:7], "é", "I"]))
        Path(f"{name}.csv").write_text("\n".join([f"word,{column}", *rows]), "utf-8")
    Path("rated.txt").write_text("mmmm pmmm 1")
    Path("fewer.txt").write_text("\n".join(planted.questions().splitlines()[:10]))
    for name in ("v.vec", "other.vec"):
        jaxsem.WordVectors([*planted.WORDS, "é", "PMMM", "ı", "i"], rng.standard_normal((20, 3))).save(name)


def lowered(command, options):
    """Return the programs that a study would run. Compiling one for each option would take minutes.

    Their numbers are constants, and lowering drops what no output needs, so an unread option leaves no trace.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"jaxsem.studies.{command}.run_study", lambda study, points, *rest: points)
        points = getattr(jaxsem, command)(**options)
    with jax.enable_x64(points[0].trial.x64):
        programs = [jax.jit(lambda key, point=point: point.trial.record(key, 0, "tiny")) for point in points]
        return [program.lower(jax.random.key(0)).as_text() for program in programs]


def outcome(command, options):
    """What a call computes, without its record of the options."""
    result = getattr(jaxsem, command)(**options)
    if command == "sweep" and "accuracy" in result:
        # The levels of emergence and breakdown act only here.
        result = result.assign(jaxsem.summarize(result)[["emergence", "breakdown"]])
    if isinstance(result, xr.Dataset):
        timings = ["seconds", "compile_seconds", "peak_bytes"]
        return repr(result.drop_vars(timings, errors="ignore").drop_attrs().to_dict(encoding=True))
    if isinstance(result, jaxsem.Counts):
        return result.fingerprint()
    if command == "sample":
        return [
            result.embedding.vectors.tolist(),
            *map(Path.read_text, sorted(Path(options["out"]).glob("*.txt"))),
        ]
    return result if command == "query" else (result.words, result.embedding.vectors.tolist())


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case not in QUICK)) for case in CASES]
)
def test_each_option_has_an_effect_or_says_that_it_has_none(case, inputs):
    command, (base, own_changes) = case.split()[0], CASES[case]
    declared, changes = (
        inspect.signature(getattr(jaxsem, command)).parameters,
        NEUTRAL | CHANGES | own_changes,
    )
    base = base | ({"progress": False} if "progress" in declared else {})
    before, ignored, unexplained = outcome(command, base), [], {}
    neutral = {name: changes[name] for name in NEUTRAL if name in declared}
    if case == "compare text":
        with pytest.raises(jaxsem.JaxsemError, match=f"memory {NO_USE}"):
            outcome(command, base | {"memory": neutral.pop("memory")})
        with pytest.raises(jaxsem.JaxsemError, match=f"chunk_size {NO_USE}"):
            outcome(command, base | {"chunk_size": neutral.pop("chunk_size")})
    if jax.default_backend() != "cpu":
        neutral.pop("chunk_size", None)  # A GPU solves one matrix and a batch by different methods.
    # The three roles cannot share an axis, so each has a run of its own. The first takes all the others.
    roles = [{role: neutral.pop(role)} for role in ARRANGED if role in neutral] or [{}]
    for change in filter(None, [neutral | roles[0], *roles[1:]]):
        assert outcome(command, base | change) == before
    programs = lowered(command, base) if case in ("sweep", "compare model") else None
    assert programs is None or lowered(command, base) == programs
    for name in (name for name in declared if name not in NEUTRAL):
        try:
            changed = base | {name: changes[name]}
            if programs and name in LOWERED:
                is_same = lowered(command, changed) == programs
            else:
                is_same = outcome(command, changed) == before
            ignored += [name] if is_same else []
        except (jaxsem.JaxsemError, UserWarning) as error:
            expected = REFUSALS.get((case, name), rf"(other_)?{name.removeprefix('other_')} {NO_USE}")
            if not re.match(expected, str(error)):
                unexplained[name] = str(error)
    assert (ignored, unexplained) == (INSENSITIVE.get(case, []), {})


# These options apply, and on inputs this small give the same numbers.
INSENSITIVE = {
    # With no room to iterate, Lanczos hands over to eigh.
    "sweep": ["solver"],
    "analyze": ["solver"],
    "analyze pruned ppmi": ["solver"],
    # The word I is counted as i or as ı, and found as either.
    "geometry": ["casing"],
}


@pytest.mark.layers
@pytest.mark.slow
@pytest.mark.parametrize(
    "command, base",
    [
        ("evaluate", {"vectors": "model", "questions": "days.txt", "dims": 4}),
        (
            "align",
            {"vectors": "model", "other": "days.vec", "questions": "days.txt", "dims": 2, "neighbours": 2},
        ),
        ("attributes", {"vectors": "model", "questions": "days.txt", "dim": 2}),
        ("geometry", {"source": "model", "concept": "weekdays", "shuffles": 100}),
    ],
)
def test_each_option_of_hidden_layers_has_an_effect(command, base, tmp_path, monkeypatch):
    """The cases above have no language model, and so refuse these."""
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    saved("LlamaModel", LLAMA)
    Path("days.txt").write_text("\n".join(" ".join(DAYS[start : start + 4]) for start in range(4)))
    jaxsem.WordVectors(DAYS, np.random.default_rng(0).standard_normal((7, 3))).save("days.vec")
    base = base | {"layer": 1, "progress": False}
    changes = {"layer": 2, "prompt": "The {}", "raw_states": True}
    assert changes.keys() == options_of(LayerOptions).keys()

    def numbers(options):
        return getattr(jaxsem, command)(**options).drop_vars("layer")

    before = numbers(base)
    assert numbers(base).equals(before)
    assert [name for name in changes if numbers(base | {name: changes[name]}).equals(before)] == []


def test_every_command_is_covered():
    """The two that read a study's folder have tests of their own, with every flag."""
    assert {case.split()[0] for case in CASES} == set(COMMANDS) - {"merge", "report"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "command, base, unused",
    [
        ("analyze", {"target": "pmi", "dims": 4}, {"shift": 2, "smoothing": 0.5, "prune_to": "independent"}),
        ("embed", {"dim": 4}, {"shift": 2, "smoothing": 0.5, "bias": False, "seed": 1}),
        ("embed", {"dim": 4, "method": "sgns", "steps": 1}, {"target": "ppmi", "shift": 2}),
        (
            "embed",
            {"dim": 4, "method": "glove", "steps": 1},
            {"target": "ppmi", "shift": 2, "smoothing": 0.5, "epsilon": 1, "init_scale": 1},
        ),
        ("cspmi", {"attributes": 3}, {"questions": "no"}),
        (
            "sweep",
            {"attributes": 2, "target": "ratio", "noise": 0, "realizations": 1},
            {"epsilon": 1, "force": True},
        ),
    ],
)
def test_an_unused_option_is_refused_and_is_not_recorded(command, base, unused, text):
    inputs = {"analyze": [text.counts, text.questions], "embed": [text.counts]}.get(command, [])
    run = partial(getattr(jaxsem, command), *inputs, progress=False, **base)
    for name, value in unused.items():
        with pytest.raises(jaxsem.JaxsemError, match=f"^{name} has no effect"):
            run(**{name: value})
    recorded = run().settings if command == "embed" else json.loads(run().options)
    assert all(recorded.get(name) is None for name in unused)


def test_an_unused_option_may_be_given_its_default():
    study = jaxsem.Study(factors="binary,binary", target="ratio", noise=0, epsilon=0, realizations=1)
    assert jaxsem.sweep(study, force=False, progress=False)["accuracy"].count() == 4


def test_a_warning_points_at_the_users_line(tmp_path):
    (tmp_path / "q.txt").write_text("My own list of analogies\n" + planted.questions())
    with pytest.warns(UserWarning) as caught:
        jaxsem.read_questions(tmp_path / "q.txt")
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.slow
def test_strengths_that_a_model_function_does_not_read_are_refused():
    model = jaxsem.BinaryModel([0.9, 0.5])
    with pytest.raises(jaxsem.JaxsemError, match="strengths has no effect"):
        jaxsem.sweep(model=lambda key, strengths: model, strengths="0.1,0.2", noise=0, dry_run=True)


@pytest.mark.slow
def test_compare_records_the_optimiser_and_the_rate_that_it_chose():
    for given, expected in (({}, ["lbfgs", None, 0.1]), ({"optimizer": "adam"}, ["adam", 0.02, 0.1])):
        options = json.loads(
            jaxsem.compare(attributes=2, steps=2, realizations=1, progress=False, **given).options
        )
        assert [options[name] for name in ("optimizer", "learning_rate", "init_scale")] == expected
