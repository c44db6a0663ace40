import csv
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from jaxsem.scoring.word_questions import WordQuestions
from tests import planted

evaluate = partial(jaxsem.evaluate, progress=False)
RELATIONS = ["D01 [noun+less]", "E01 [country - capital]", "E02 [x]", "I01 [plural]", "L01 [nothing known]"]


@pytest.fixture(scope="module")
def bats(tmp_path_factory):
    """Relations with alternatives and unknown words, and noisy vectors for them."""
    folder, rng, table, pairs = tmp_path_factory.mktemp("bats"), np.random.default_rng(0), {}, {}
    for number, name in enumerate(RELATIONS):
        pairs[name] = [(f"a{number}{n}", [f"b{number}{n}", f"c{number}{n}"][: 1 + n % 2]) for n in range(9)]
        (folder / f"{name}.txt").write_text("".join(f"{a}\t{'/'.join(bs)}\n" for a, bs in pairs[name]))
        offset = rng.standard_normal(8)
        for a, bs in pairs[name] if number < 4 else []:
            table[a] = 1 + rng.standard_normal(8)
            table |= {b: table[a] + offset + 0.6 * rng.standard_normal(8) for b in bs}
    for unknown in ("a00", "b11", "b22"):
        del table[unknown]
    return folder, pairs, table, jaxsem.WordVectors(list(table), np.array(list(table.values())))


def nearest(table, terms, excluded):
    units = {word: vector / np.linalg.norm(vector) for word, vector in table.items()}
    target = sum(weight * units[word] for weight, word in terms)
    return max(units.keys() - set(excluded), key=lambda word: units[word] @ target)


def test_cosavg_agrees_with_a_plain_loop(bats):
    folder, pairs, table, vectors = bats
    result = evaluate(vectors, folder, protocol="cosavg", dims=[3, 8], order="file")
    for dim in (3, 8):
        cut = {word: vector[:dim] for word, vector in table.items()}
        for name in RELATIONS:
            right = []
            for c, ds in (pair for pair in pairs[name] if pair[0] in table and table.keys() & pair[1]):
                others = [(a, bs[0]) for a, bs in pairs[name] if a != c and a in table and bs[0] in table]
                terms = [
                    (sign / len(others), word)
                    for pair in others
                    for sign, word in zip((-1, 1), pair, strict=True)
                ]
                right.append(nearest(cut, [(1, c), *terms], [c]) in ds)
            at = result.sel(family=name, dim=dim)
            assert (at["correct"], at["answered"], at["total"]) == (sum(right), len(right), 9)
    assert 0 < result["correct"][0].sum() < result["correct"][1].sum() < result["answered"].sum()


@pytest.mark.slow
def test_baselines_agree_with_a_plain_loop(bats):
    folder, _, table, vectors = bats
    result = evaluate(vectors, folder, baselines=True)
    for name, questions in jaxsem.read_questions(folder).families.items():
        right = []
        for a, b, c, ds in questions:
            if {a, b, c} <= table.keys() and (d := next((answer for answer in ds if answer in table), None)):
                offsets = [(-1, a), (1, b)], [], [(1, b)], [(1, a), (-1, b)]
                right.append([nearest(table, [(1, c), *terms], [a, b, c]) in ds for terms in offsets])
                right[-1].append(nearest(table, [(-1, b), (1, a), (1, d)], [a, b, d]) == c)
        names = ["correct", "correct_only_c", "correct_sum", "correct_opposite", "correct_reversed"]
        assert_array_equal(result[names].sel(family=name).to_dataarray(), np.reshape(right, (-1, 5)).sum(0))
    assert len(set(result[names].sum().to_dataarray().values)) == 5


@pytest.mark.parametrize("protocol", ["cosadd", "nearest"])
def test_dims_are_the_principal_components_of_the_centred_vectors(protocol, bats):
    folder, _, table, vectors = bats
    rows = np.array(list(table.values()))
    left, singular, _ = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
    result = evaluate(vectors, folder, dims="2,5,8", protocol=protocol)
    questions = jaxsem.read_questions(folder).encode(vectors.words)
    assert_allclose(result["correct"], jaxsem.score(left * singular, questions, [2, 5, 8], protocol).correct)
    assert_allclose(result["eigenvalues"], singular**2, rtol=1e-5)
    with pytest.raises(jaxsem.JaxsemError, match="above the vectors' 8"):
        evaluate(vectors, folder, dims=9)


def test_the_order_file_gives_what_analyze_does(text):
    analyzed = jaxsem.analyze(text.counts, text.questions, target="pmi", dims="2..5", progress=False)
    epsilon = json.loads(analyzed.options)["epsilon"]
    vectors = jaxsem.embed(text.counts, dim=5, epsilon=epsilon, progress=False)
    result = evaluate(vectors, text.questions, dims="2..5", order="file")
    for name in ("correct", "answered", "total"):
        assert result[name].equals(analyzed.isel(target=0, drop=True)[name])


def test_bats_is_reported_by_category_with_coverage(bats, cli):
    folder, _, _, vectors = bats
    vectors.save("v.txt")
    record = json.loads(cli(f"evaluate v.txt --questions {folder} --json").out)
    assert not Path("results").exists()
    both = {name: rows for name, rows in jaxsem.read_questions(folder).families.items() if name[0] == "E"}
    alone, category = (
        evaluate(vectors, WordQuestions(both)),
        record["categories"]["encyclopedic"],
    )
    assert [category[name] for name in ("correct", "answered", "total")] == [
        alone[name].sum() for name in ("correct", "answered", "total")
    ]
    assert_allclose(
        record["intervals"]["categories"]["encyclopedic"],
        [alone["overall_accuracy_low"], alone["overall_accuracy_high"]],
    )
    assert_allclose(alone["overall_accuracy"], category["accuracy"])
    assert_allclose(alone["accuracy"], alone["correct"] / alone["answered"])
    assert record["intervals"]["all"][0] < record["accuracy"] < record["intervals"]["all"][1]
    assert record["intervals"]["categories"]["lexicographic"] is None
    printed = cli(f"evaluate v.txt --questions {folder} --dims 2,8").out
    assert f"encyclopedic {category['answered']}/144" in " ".join(printed.split())


@pytest.mark.slow
def test_a_folder_holds_the_result_its_table_and_its_plots(bats, cli):
    folder, _, _, vectors = bats
    vectors.save("v.txt")
    Path("=rated.txt").write_text("".join(f"a1{n} a2{n} {n}\n" for n in range(9)))
    line = f"evaluate v.txt --questions {folder} --baselines --similarity ./=rated.txt --dims 2,8 --out out"
    assert cli(line).code == 0 and cli(line + " --restrict 40").code == 2
    result = jaxsem.load_result("out")
    assert result.figures == "accuracy families eigenvalues similarity" and result["correct"].dims == (
        "dim",
        "family",
    )
    with open("out/summary.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["category"] for row in rows[:2]] == ["derivational", "encyclopedic"] and len(rows) == 10
    assert float(rows[-1]["rho_=rated"]) == pytest.approx(result["rho"][1, 0].item())


@pytest.mark.parametrize("prefix", ["E", "family "])
@pytest.mark.parametrize("is_own_axes", [False, True])
def test_every_curve_of_forty_families_is_named_with_its_coverage(prefix, is_own_axes, text):
    a, b, c, d = (planted.WORDS[index] for index in (0, 1, 2, 3))
    questions = {f"{prefix}{n:02}": [(a, b, c, d), (a, b, c, "unknown")] for n in range(40)}
    result = jaxsem.analyze(text.counts, questions, target="pmi", dims="3,4", progress=False)
    figure = jaxsem.plot(result, "families", Figure().subplots() if is_own_axes else None).figure
    labels = {entry.get_text() for ax in figure.axes for entry in ax.get_legend().get_texts()}
    assert labels - {"encyclopedic (40/80)"} == {f"{name} (1/2)" for name in questions}
