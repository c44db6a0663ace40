"""The shapes of concepts, against closed forms and a plain NumPy loop."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from tests import tiny_models

DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
LINE = "word,position\n" + "".join(f"{1900 + n},{n}\n" for n in range(9))
YEARS = jaxsem.WordVectors(
    map(str, range(1900, 1909)), np.random.default_rng(0).normal(size=(9, 9)).cumsum(0)
)
TREE = "word,parent\nroot,\n" + "".join(f"n{n},root\n" for n in range(2))
TREE += "".join(f"m{n},n{n // 2}\n" for n in range(4)) + "".join(f"w{n},m{n // 2}\n" for n in range(8))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def geometry(source, table=None, **options):
    if table:
        Path("own.csv").write_text(table, "utf-8", newline="")
    concept = {"concept": "own.csv"} if table else {}
    return jaxsem.geometry(source, **{"shuffles": 199, "progress": False} | concept | options).squeeze()


@pytest.mark.filterwarnings("ignore:own leaves out 7 of its 15")
@pytest.mark.parametrize(
    "factor, table, whole, reach",
    [
        ("cycle:8", "word,angle\n" + "".join(f"w{n},{45 * n}\n" for n in range(8)), [2, 4, 6], 90),
        ("line:8", "word,position\n" + "".join(f"w{n},{n}\n" for n in range(8)), [1, 2, 3, 4, 5, 6], 2),
        ("tree:2x3", TREE, [1, 3], None),
    ],
    ids=["cycle", "line", "tree"],
)
@pytest.mark.slow
def test_the_vectors_of_a_factor_have_its_shape(factor, table, whole, reach):
    model = jaxsem.FactorModel(f"binary,{factor}", [0.5, 0.6])
    for target in ("pmi", "ratio"):
        vectors = model.spectrum(target).embedding().vectors[:8]
        result = geometry(jaxsem.WordVectors([f"w{n}" for n in range(8)], vectors), table)
        assert result["overlap"].dropna("modes")["modes"].values.tolist() == whole
        # The logarithm bends a line's modes a little.
        assert_allclose(result["overlap"].sel(modes=whole), 1, atol=3e-3 if "line" in factor else 1e-5)
    assert reach is None or result["reach"] == pytest.approx(reach, rel=0.03)


@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_places_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    degrees, centring = rng.uniform(-60, 60, (9, 2)), np.eye(9) - 1 / 9
    vectors = np.hstack([degrees / 30, rng.normal(size=(9, 7)) / 2])
    table = "word,latitude,longitude\n" + "".join(f"w{n},{x},{y}\n" for n, (x, y) in enumerate(degrees))
    result = geometry(jaxsem.WordVectors([f"w{n}" for n in range(9)], vectors), table)
    north, east = np.radians(degrees.T)
    halves = [np.sin((angle[:, None] - angle) / 2) ** 2 for angle in (north, east)]
    distances = 2 * 6371 * np.arcsin(np.sqrt(halves[0] + np.outer(np.cos(north), np.cos(north)) * halves[1]))
    reach = min(result["reach"].item(), 30 * distances.max())
    gram, off = centring @ vectors @ vectors.T @ centring, ~np.eye(9, dtype=bool)
    kernels = [centring @ np.exp(-distances / (x * reach)) @ centring for x in (1, 1 / 1.2)]
    assert np.corrcoef(kernels[0][off], gram[off])[0, 1] > np.corrcoef(kernels[1][off], gram[off])[0, 1]
    seen, predicted = (np.linalg.eigh(angle)[1][:, ::-1] for angle in (gram, kernels[0]))
    expected = [((seen[:, :k].T @ predicted[:, :k]) ** 2).sum() / k for k in range(1, 7)]
    assert_allclose(result["overlap"], expected, atol=1e-4)


@pytest.mark.slow
def test_p_values_are_uniform_on_random_vectors():
    sets = np.random.default_rng(0).normal(size=(120, 9, 12))
    results = [
        geometry(jaxsem.WordVectors(YEARS.words, points), LINE, seed=n) for n, points in enumerate(sets)
    ]
    for k in (1, 3):
        assert stats.kstest([points["p_value"].sel(modes=k) for points in results], "uniform").pvalue > 0.01
    p_values = np.array([points["concept_p_value"] for points in results])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01 and np.mean(p_values <= 0.05) <= 0.07
    assert np.mean([points["overlap"] > points["overlap_null"] for points in results]) < 0.04


def test_shuffles_that_turn_or_mirror_a_cycle_count_against_it():
    turns = np.arange(4) * np.pi / 2
    vectors = jaxsem.WordVectors(["a", "b", "c", "d"], np.c_[np.cos(turns), np.sin(turns)])
    result = geometry(vectors, "word,angle\na,0\nb,90\nc,180\nd,-90\n", shuffles=3000)
    assert result["p_value"].sel(modes=2) == pytest.approx(8 / 24, abs=0.03)
    assert result["concept_p_value"] == result["p_value"].sel(modes=2) and not result["is_cycle"]


def circle(size, width, noise, rng):
    turns = np.arange(size) * 2 * np.pi / size
    return np.c_[np.cos(turns), np.sin(turns), np.zeros((size, width - 2))] + rng.normal(
        0, noise, (size, width)
    )


def test_a_circle_is_called_a_cycle(capsys):
    vectors = jaxsem.WordVectors(DAYS, circle(7, 16, 0.05, np.random.default_rng(0)))
    result = geometry(vectors, concept="weekdays")
    assert result["is_cycle"] and result["cycle_lead"] > 0 and result["cycle_p_value"] < 0.01
    assert jaxsem.table(result)["is_cycle"].all()
    jaxsem.report(result)
    assert "a cycle\n" in capsys.readouterr().out.replace(" \n", "\n")


@pytest.mark.parametrize("start", [0, 3, 6])
def test_an_open_walk_passes_the_shuffles_but_is_no_cycle_wherever_it_starts(start, capsys):
    walk = np.random.default_rng(start).normal(size=(7, 64)).cumsum(0)
    result = geometry(jaxsem.WordVectors(DAYS, np.roll(walk, start, 0)), concept="weekdays", shuffles=1000)
    assert result["concept_p_value"] <= 0.05 and not result["is_cycle"]
    assert result["line_start"] == DAYS[start] and result["cycle_lead"] < 0
    jaxsem.report(result)
    assert "a line fits better" in capsys.readouterr().out


def test_words_on_half_a_circle_show_no_cycle():
    table = "word,angle\n" + "".join(f"{day},{30 * n}\n" for n, day in enumerate(DAYS))
    result = geometry(jaxsem.WordVectors(DAYS, circle(12, 8, 0.02, np.random.default_rng(0))[:7]), table)
    assert result["concept_p_value"] <= 0.05 and result["cycle_lead"] <= 0 and not result["is_cycle"]


@pytest.mark.slow
def test_a_large_cycle_in_any_order_of_rows():
    rng = np.random.default_rng(0)
    words = [f"w{n}" for n in range(60)]
    table = "word,angle\n" + "".join(f"w{n},{6 * n}\n" for n in rng.permutation(60))
    assert geometry(jaxsem.WordVectors(words, circle(60, 8, 0.05, rng)), table)["is_cycle"]
    assert not geometry(jaxsem.WordVectors(words, rng.normal(size=(60, 8)).cumsum(0)), table)["is_cycle"]


@pytest.mark.slow
def test_few_open_walks_and_most_noisy_circles_are_called_cycles():
    rng = np.random.default_rng(0)

    def share(sets):
        return np.mean(
            [geometry(jaxsem.WordVectors(DAYS, points), concept="weekdays")["is_cycle"] for points in sets]
        )

    assert share(rng.normal(size=(7, width)).cumsum(0) for width in (3, 8, 32) * 12) <= 0.1
    assert share(circle(7, width, 0.3 / width**0.5, rng) for width in (3, 8, 32) * 4) >= 0.8


def regular_tree(branches, leaves):
    """Return the table, the words, and vectors with a coordinate for each edge above the word."""
    parents = {"root": ""} | {f"b{n}": "root" for n in range(branches)}
    parents |= {f"b{n}l{leaf}": f"b{n}" for n in range(branches) for leaf in range(leaves)}
    vectors = [[edge in (word, parent, "root") for edge in parents] for word, parent in parents.items()]
    table = "word,parent\n" + "".join(f"{word},{parent}\n" for word, parent in parents.items())
    return table, list(parents), np.array(vectors, float)


@pytest.mark.parametrize(
    "branches, leaves",
    [(2, 5), *(pytest.param(*case, marks=pytest.mark.slow) for case in [(3, 10), (2, 10), (4, 4), (5, 8)])],
)
def test_a_regular_tree_has_a_result(branches, leaves):
    table, words, vectors = regular_tree(branches, leaves)
    result = geometry(jaxsem.WordVectors(words, vectors), table)
    assert result["overlap"].sel(modes=branches - 1) == pytest.approx(1, abs=1e-3)
    assert result["correlation"] > 0.999 and result["concept_p_value"] <= 0.01


def test_a_star_is_tested_by_its_correlation(capsys):
    table, words, vectors = regular_tree(12, 0)
    result = geometry(jaxsem.WordVectors(words, vectors), table, shuffles=3000)
    assert result["overlap"].isnull().all() and result["reach"].isnull()
    assert result["correlation"] == pytest.approx(1, abs=1e-5)
    # Only the root's place matters, and it has 13 to choose from.
    assert result["concept_p_value"] == pytest.approx(1 / 13, abs=0.02)
    jaxsem.report(result)
    assert "p tests the correlation" in capsys.readouterr().out


def test_words_at_equal_distances_show_nothing():
    table = "word,parent\n" + "".join(f"{word},\n" for word in YEARS.words)
    result = geometry(YEARS, table)
    assert result["concept_p_value"] == 1 and result["correlation"] == 0


@pytest.mark.parametrize(
    "files",
    [["vocab.txt", "config.json"], ["vocab.txt", "model.safetensors"], ["vocab.json", "pytorch_model.bin"]],
)
def test_a_model_without_its_fast_tokenizer_is_no_corpus(files):
    Path("model").mkdir()
    for name in files:
        Path("model", name).write_text("\n".join(YEARS.words))
    with pytest.raises(jaxsem.JaxsemError, match="without tokenizer.json"):
        geometry("model", LINE)


@pytest.mark.parametrize("zero, minus, separator", [(".", "-", " "), ("0,", "−", "\t"), ("0.", "-", "|")])
def test_vectors_are_not_taken_for_a_corpus(zero, minus, separator):
    vectors = (np.asarray(YEARS.embedding.vectors, float) / 20).round(4)
    rows = [
        [word, *(f"{value:.4f}" for value in row)] for word, row in zip(YEARS.words, vectors, strict=True)
    ]
    text = "".join(separator.join(row) + "\n" for row in rows)
    Path("v.txt").write_text(text.replace("0.", zero).replace("-", minus), "utf-8")
    expected = geometry(jaxsem.WordVectors(YEARS.words, vectors), LINE)
    assert_allclose(geometry("v.txt", LINE)["overlap"], expected["overlap"], atol=1e-5)


def test_text_keeps_rare_words_and_numbers_and_equals_its_counts(cli):
    rng = np.random.default_rng(0)
    years = 1900 + rng.integers(8, size=400)
    Path("text.txt").write_text(
        "".join(f"in the year {year} or {year + 1} the the in in\n" for year in years)
    )
    Path("own.csv").write_text(LINE)
    done = cli("geometry text.txt --concept own.csv --vocab 2 --out shapes")
    result = jaxsem.load_result("shapes").squeeze()
    assert done.code == 0 and Path("shapes/own.png").exists() and result["words"] == 9
    assert result["overlap"].sel(modes=2) > 0.9 and f"{result['overlap'].sel(modes=2):.3f}" in done.out
    counts = jaxsem.count("text.txt", tokenizer="words", vocab=["in", "the", *YEARS.words])
    assert_allclose(geometry(counts, LINE)["overlap"], result["overlap"], atol=1e-6)


def test_a_language_model_and_files_of_vectors_have_numbers_for_words():
    expected, vectors = geometry(YEARS, LINE)["overlap"], np.asarray(YEARS.embedding.vectors)
    tiny_models.write(Path("model"), YEARS.words, {"wte.weight": tiny_models.table_of(vectors)})
    for name in ("v.txt", "v.bin", "v.npz"):
        YEARS.save(name)
    Path("glove.txt").write_text(Path("v.txt").read_text().partition("\n")[2])
    for source in ("model", "v.txt", "v.bin", "v.npz", "glove.txt"):
        assert_allclose(geometry(source, LINE)["overlap"], expected, atol=1e-5)


@pytest.fixture
def model_with_layers(monkeypatch):
    """Make a model whose layer 0 holds noise and whose layer 2 a circle, and return what it is asked for."""
    rng = np.random.default_rng(0)
    states = {0: rng.normal(size=(7, 8)), 2: circle(7, 4, 0.01, rng)}
    asked = []

    def hidden_vectors(source, words, layers, progress, prompt, raw_states):
        asked.append((prompt, raw_states))
        return [states[layer] for layer in layers]

    monkeypatch.setattr("jaxsem.studies.layers.hidden_vectors", hidden_vectors)
    tiny_models.write(Path("model"), DAYS, {"wte.weight": tiny_models.table_of(states[0])})
    return asked


@pytest.mark.parametrize(
    "options, used, note",
    [
        ({}, ("The word {}", False), 'standardised states, with the prompt "The word {}"'),
        ({"prompt": "On {}", "raw_states": True}, ("On {}", True), 'raw states, with the prompt "On {}"'),
    ],
)
def test_the_report_says_how_the_states_were_taken(model_with_layers, options, used, note, capsys):
    result = geometry("model", concept="weekdays", layer="0,2", **options)
    assert model_with_layers == [used] and result["is_cycle"].values.tolist() == [False, True]
    jaxsem.report(result)
    assert note in capsys.readouterr().out


@pytest.mark.slow
def test_the_overlap_is_drawn_against_the_layer(model_with_layers):
    result = geometry("model", concept="weekdays", layer="2,0", out="shapes")
    assert Path("shapes/layers.png").exists()
    curves = {line.get_label(): line.get_xydata() for line in jaxsem.plot(result, "layers").lines}
    assert_allclose(curves["k = 2"], np.c_[[0, 2], result["overlap"].sel(modes=2, layer=[0, 2])])


def test_a_missing_word_is_named_and_left_out_of_the_prediction(capsys):
    fewer = jaxsem.WordVectors(YEARS.words[:3] + YEARS.words[4:], np.delete(YEARS.embedding.vectors, 3, 0))
    with pytest.warns(UserWarning, match="lacks 1903"):
        result = geometry(fewer, LINE)
    assert_allclose(result["overlap"], geometry(fewer, LINE.replace("1903,3\n", ""))["overlap"])
    assert result["link"].values.tolist() == [-1, *range(7)]
    jaxsem.report(result)
    assert "Left out of own: 1903" in capsys.readouterr().out


def test_concepts_of_different_sizes_share_a_result_and_each_has_its_plot():
    words = [*YEARS.words, *map(str.lower, DAYS)]
    Path("own.csv").write_text(LINE)
    vectors = jaxsem.WordVectors(words, np.random.default_rng(0).normal(size=(16, 9)))
    geometry(vectors, concept="Weekdays, own.csv", out="both")
    result = jaxsem.load_result("both")
    assert result["words"].values.tolist() == [7, 9] and jaxsem.table(result)["overlap"].count() == 2 + 6
    labels = {text.get_text() for text in jaxsem.plot(result, "weekdays").figure.axes[1].texts}
    assert labels == set(DAYS)


@pytest.mark.parametrize(
    "table",
    [
        "\ufeffMy years\r\n\r\n" + LINE.upper().replace(",", ";").replace("\n", "\r\n\r\n"),
        "position\tnote\tword\n" + "".join(f"{n},0\tx y\t{1900 + n}\n" for n in range(9)),
        '"","word","position"\n' + "".join(f'"{n + 1}","{1900 + n}",{n}\n' for n in range(9)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*for a title")
def test_a_table_as_people_save_it(table):
    assert geometry(YEARS, table)["overlap"].equals(geometry(YEARS, LINE)["overlap"])


@pytest.mark.parametrize(
    "table, message",
    [
        ("word,position\n1900,0\n1901,1\n1902,2\nemu,3\n", "has 3 words, and needs 4. The source lacks emu"),
        (LINE + "1900,12\n", "line 11: the word '1900' appears twice"),
        (LINE + "1910,soon\n", "line 11: 'soon' is not a number"),
        (LINE + "1910,inf\n", "line 11: 'inf' is not a number"),
        (LINE.replace("position", "size"), "is no concept"),
        ("word,angle,position\na,1,1\nb,2,2\n", "just one of"),
        ("word,parent\na,\nb,c\n", "The parent 'c' of 'b' is not in the table"),
        ("word,parent\na,\nb,c\nc,b\n", "form a cycle"),
        ("word,latitude,longitude\na,100,0\nb,0,0\n", "columns swapped"),
        ("word,position\n" + "".join(f"{word},1\n" for word in YEARS.words), "in one place"),
        ("word,position\n" + "".join(f"w{n},{n}\n" for n in range(4001)), "limit of 4,000"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_table(table, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        geometry(YEARS, table)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"layer": 1}, "layer applies to a language model"),
        ({"window": 2}, "window applies to text"),
        ({"target": "pmi"}, "target has no effect"),
        ({"prompt": "in {}"}, "prompt has no effect"),
        ({"raw_states": True}, "raw_states has no effect"),
        ({"tensor": "x"}, "tensor has no effect"),
        ({"concept": "monts"}, "no file, and none of months"),
    ],
)
def test_a_bad_option(options, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        geometry(YEARS, LINE, **options)
