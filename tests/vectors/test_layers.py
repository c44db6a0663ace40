"""The options of hidden layers. `test_layers_models.py` has the tests that run a model."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import planted, tiny_models

COMMANDS = ["evaluate model", "align model model", "attributes --vectors model --dim 2"]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model whose states are made up, and the options with which they were asked for."""
    monkeypatch.chdir(tmp_path)
    asked = []

    def hidden(source, words, layers, progress, prompt, raw_states):
        asked.append((prompt, raw_states))
        return [np.random.default_rng(layer).normal(size=(len(words), 3)) for layer in layers]

    monkeypatch.setattr("jaxsem.studies.layers.hidden_vectors", hidden)
    tiny_models.write(Path("model"), planted.WORDS, {"wte.weight": tiny_models.table_of(np.eye(16))})
    Path("q.txt").write_text(planted.questions())
    return asked


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxsem.vectors.layers.find_spec", lambda name: None)
    model = tiny_models.write(
        tmp_path / "model", ["a"], {"wte.weight": tiny_models.table_of(np.ones((1, 2)))}
    )
    with pytest.raises(jaxsem.JaxsemError, match=r'pip install "\.\[layers\]"'):
        jaxsem.geometry(model, layer=1)


@pytest.mark.parametrize(
    "command", ["evaluate model", "align model 0.vec", "attributes --vectors model --dim 3"]
)
def test_each_layer_gives_what_its_vectors_give_alone(command, cli, monkeypatch):
    """The model has half of the words as tokens, and the questions bring the others."""
    tables, own = np.random.default_rng(0).normal(size=(3, 16, 4)), planted.WORDS[:8]

    def hidden(source, words, layers, *others):
        rows = [planted.WORDS.index(word) if word in planted.WORDS else -1 for word in words]
        return np.pad(tables, [(0, 0), (0, 1), (0, 0)])[np.ix_(layers, rows)].astype(np.float32)

    monkeypatch.setattr("jaxsem.studies.layers.hidden_vectors", hidden)
    tiny_models.write(Path("model"), own, {"wte.weight": tiny_models.table_of(np.ones((8, 4)))})
    Path("q.txt").write_text(planted.questions())
    done = cli(f"{command} --questions q.txt --layer 2,1 --out layers")
    if "align" in command:
        assert "0.vec" in done.err
        jaxsem.WordVectors(planted.WORDS, tables[0]).save("0.vec")
        done = cli(f"{command} --questions q.txt --layer 2,1 --out layers")
    assert done.code == 0 and "Layer 2" in done.out and "nan" not in done.out.split(), done.err
    result = jaxsem.load_result("layers")
    words = result["word"].values.tolist() if "word" in result else planted.WORDS
    jaxsem.WordVectors(words, hidden(None, words, [1], False)[0]).save("one.npz")
    cli(f"{command.replace('model', 'one.npz')} --questions q.txt --out one")
    name, alone = "offset" if "attributes" in command else "correct", jaxsem.load_result("one")
    assert_allclose(result[name].sel(layer=1), alone[name], atol=1e-4)
    assert len(jaxsem.table(result)) == 2 * len(jaxsem.table(alone))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_output_and_the_result_say_how_the_states_were_taken(command, model, cli, no_plots):
    line = f"{command} --questions q.txt --layer 1"
    assert 'standardised states, with the prompt "The word {}".' in cli(f"{line} --out usual").out
    assert set(model) == {("The word {}", False)}
    assert 'raw states, with the prompt "a{}".' in cli(f"{line} --prompt a{{}} --raw-states --out raw").out
    assert model[-1] == ("a{}", True)
    assert (
        json.loads(jaxsem.load_result("raw").options).items() >= {"prompt": "a{}", "raw_states": True}.items()
    )
    assert "raw_states was True" in cli(f"{line} --prompt a{{}} --out raw").err


def test_a_slice_the_json_and_the_plots_say_it_too(model, cli, capsys):
    result = jaxsem.evaluate("model", "q.txt", layer=[0, 1], raw_states=True, progress=False)
    jaxsem.report(result.sel(layer=0))
    assert "Layer 0\nHidden layers: raw states" in capsys.readouterr().out
    assert "raw states" in jaxsem.plot(result, "layers").get_title()
    assert "layer 1: raw states" in jaxsem.plot(result).get_title("right")
    printed = json.loads(cli("evaluate model --questions q.txt --layer 1 --json").out)["layers"]["1"]
    assert printed["prompt"] == "The word {}" and printed["raw_states"] is False


def test_a_result_from_before_the_options_is_shown_as_raw(model, capsys):
    result = jaxsem.evaluate("model", "q.txt", layer=1, progress=False)
    options = json.loads(result.options)
    del options["prompt"], options["raw_states"]
    jaxsem.report(result.assign_attrs(options=json.dumps(options), format_version=3))
    printed = capsys.readouterr().out
    assert 'raw states, with the prompt "{}".' in printed and "An earlier release stored" in printed


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--raw-states", "raw_states has no effect without layer"),
        ("--prompt a{}", "prompt has no effect without layer"),
        ("--layer 1 --prompt a", "must hold {} once"),
        ("--layer 1 --prompt {}{}", "must hold {} once"),
    ],
)
def test_slips(command, flags, cause, model, cli):
    assert cause in cli(f"{command} --questions q.txt {flags}").err


@pytest.mark.parametrize(
    "path, options, cause",
    [
        ("model", {"raw_states": True}, "raw_states has no effect without layer"),
        ("model", {"prompt": "{}"}, "prompt has no effect without layer"),
        ("model", {"layer": 1, "tensor": "wte.weight"}, "tensor has no effect on hidden layers"),
        ("model", {"layer": -1}, "at least 0"),
        ("model", {"layer": 1, "prompt": "\ud800 {}"}, "not valid Unicode"),
        ("q.txt", {"layer": 1}, "applies to a language model"),
    ],
)
def test_slips_in_loading(path, options, cause, model):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        jaxsem.WordVectors.load(path, **options)
