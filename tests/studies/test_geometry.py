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
    halves = [np.sin((each[:, None] - each) / 2) ** 2 for each in (north, east)]
    distances = 2 * 6371 * np.arcsin(np.sqrt(halves[0] + np.outer(np.cos(north), np.cos(north)) * halves[1]))
    reach = min(result["reach"].item(), 30 * distances.max())
    gram, off = centring @ vectors @ vectors.T @ centring, ~np.eye(9, dtype=bool)
    kernels = [centring @ np.exp(-distances / (x * reach)) @ centring for x in (1, 1 / 1.2)]
    assert np.corrcoef(kernels[0][off], gram[off])[0, 1] > np.corrcoef(kernels[1][off], gram[off])[0, 1]
    seen, predicted = (np.linalg.eigh(each)[1][:, ::-1] for each in (gram, kernels[0]))
    expected = [((seen[:, :k].T @ predicted[:, :k]) ** 2).sum() / k for k in range(1, 7)]
    assert_allclose(result["overlap"], expected, atol=1e-4)


@pytest.mark.slow
def test_p_values_are_uniform_on_random_vectors():
    sets = np.random.default_rng(0).normal(size=(120, 9, 12))
    results = [geometry(jaxsem.WordVectors(YEARS.words, each), LINE, seed=n) for n, each in enumerate(sets)]
    for k in (1, 3):
        assert stats.kstest([each["p_value"].sel(modes=k) for each in results], "uniform").pvalue > 0.01
    assert np.mean([each["overlap"] > each["overlap_null"] for each in results]) < 0.04


def test_shuffles_that_turn_or_mirror_a_cycle_count_against_it():
    turns = np.arange(4) * np.pi / 2
    vectors = jaxsem.WordVectors(["a", "b", "c", "d"], np.c_[np.cos(turns), np.sin(turns)])
    result = geometry(vectors, "word,angle\na,0\nb,90\nc,180\nd,-90\n", shuffles=3000)
    assert result["p_value"].sel(modes=2) == pytest.approx(8 / 24, abs=0.03)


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
        (LINE + "1910,soon\n", "line 11: expected a word and its position"),
        (LINE + "1910,nan\n", "line 11: expected"),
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
        ({"tensor": "x"}, "tensor has no effect"),
        ({"concept": "monts"}, "no file, and none of months"),
    ],
)
def test_a_bad_option(options, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        geometry(YEARS, LINE, **options)
