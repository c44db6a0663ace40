"""Word similarity, from tables in any layout."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxsem

rng = np.random.default_rng(0)
WORDS = [f"{first}{second}" for first in ("re", "un", "é", "мир") for second in ("do", "tie", "mean", "ism")]
VECTORS = jaxsem.WordVectors(WORDS, TABLE := rng.standard_normal((16, 3)))
PAIRS, SCORES = rng.permutation(16).reshape(8, 2), rng.permutation(np.arange(-3, 5)) + 0.25
UNITS = TABLE / np.linalg.norm(TABLE, axis=1, keepdims=True)
RHO = stats.spearmanr(UNITS[PAIRS].prod(1).sum(1), SCORES).statistic
NEEDED = {
    "Word1": [WORDS[at] for at in PAIRS[:, 0]],
    "Word2": [WORDS[at] for at in PAIRS[:, 1]],
    "Mean": SCORES,
}
OTHERS = {
    "id": range(10, 18),
    "POS": "NVANVANV",
    "relation": ["synonym", "antonym"] * 4,
    "votes": rng.integers(5, 20, 8),
    "rating1": rng.integers(0, 9, 8),
    "rating2": rng.integers(0, 9, 8),
    "SD(score)": rng.random(8).round(2),
    "mean_frequency": rng.random(8).round(2),
}
SAVED_AS = st.sampled_from([("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n"), ("utf-8", "\r")])


def rated(path, **options):
    return jaxsem.evaluate(VECTORS, {"f": [WORDS[:4]]}, similarity=path, **options).isel(similarity=0)


def written(path, columns, has_header=True, separator=",", saved_as=("utf-8", "\n"), title="", **form):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=saved_as[1], **form)
    writer.writerows([list(columns)] * has_header + list(zip(*columns.values(), strict=True)))
    path.write_bytes((title.replace("\n", saved_as[1]) + text.getvalue()).encode(saved_as[0]))
    return path


@pytest.mark.filterwarnings("ignore:.*for a title")
@given(
    names=st.lists(st.sampled_from(list(OTHERS)), unique=True).flatmap(
        lambda more: st.permutations([*NEEDED, *more])
    ),
    separator=st.sampled_from("\t ,;|"),
    saved_as=SAVED_AS,
    title=st.sampled_from(["", "# a comment, with; marks\n", "Ratings of pairs\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    as_spreadsheet=st.booleans(),
)
def test_a_header_finds_the_columns_in_any_order(
    names, separator, saved_as, title, quoting, as_spreadsheet, tmp_path
):
    columns = {name: (NEEDED | OTHERS)[name] for name in names}
    if as_spreadsheet:
        columns["Mean"] = [str(score).replace(".", ",").replace("-", "−") for score in SCORES]
    result = rated(written(tmp_path / "rated", columns, True, separator, saved_as, title, quoting=quoting))
    assert (result["rho"], result["rated_known"], result["rated_total"]) == (pytest.approx(RHO), 8, 8)
    assert set(result["rated_columns"].item().split(", ")) == set(NEEDED)


@given(
    names=st.lists(st.sampled_from(["POS", "relation", "votes"]), unique=True).flatmap(
        lambda more: st.permutations([*NEEDED, *more])
    ),
    is_numbered=st.booleans(),
    separator=st.sampled_from("\t ,;|"),
    saved_as=SAVED_AS,
)
def test_without_a_header_a_second_column_of_numbers_needs_the_option(
    names, is_numbered, separator, saved_as, tmp_path
):
    names = ["id"] * is_numbered + names
    path = written(
        tmp_path / "rated", {name: (NEEDED | OTHERS)[name] for name in names}, False, separator, saved_as
    )
    assert rated(path, similarity_columns=[1 + names.index(name) for name in NEEDED])["rho"] == pytest.approx(
        RHO
    )
    if "votes" in names:
        with pytest.raises(jaxsem.JaxsemError, match="the rating, and has 2. .*--similarity-columns"):
            rated(path)
    else:
        assert rated(path)["rho"] == pytest.approx(RHO)


@pytest.mark.parametrize(
    "header",
    [
        "word1 word2 POS SimLex999 conc(w1) Assoc(USF) SimAssoc333 SD(SimLex)",  # SimLex-999's own
        "first second tag avg 1 2 3 4",
        "w1 w2 kind human_score n freq1 freq2 std",
    ],
)
def test_the_header_names_the_rating_among_other_numbers(header, tmp_path):
    cells = [*list(NEEDED.values())[:2], OTHERS["POS"], SCORES, *rng.integers(0, 9, (4, 8))]
    result = rated(written(tmp_path / "rated", dict(zip(header.split(), cells, strict=True)), separator="\t"))
    assert result["rho"] == pytest.approx(RHO) and result["rated_columns"].item().endswith(header.split()[3])


def test_rs_row_numbers_and_rows_with_more_raters(tmp_path):
    rows = [" ".join(f'"{cell}"' for cell in row) for row in zip(range(1, 9), *NEEDED.values(), strict=True)]
    (tmp_path / "r").write_text("\n".join(['"word1" "word2" "score"', *rows]))
    assert rated(tmp_path / "r")["rated_columns"] == "word1, word2, score"
    (tmp_path / "r").write_text("\n".join(row + " 5" * (at % 3) for at, row in enumerate(rows)))
    assert rated(tmp_path / "r", similarity_columns="2,3,4")["rho"] == pytest.approx(RHO)


def test_the_command_takes_columns_by_name_and_says_which_it_read(cli):
    VECTORS.save("v.txt")
    Path("q.txt").write_text(" ".join(WORDS[:4]), "utf-8")
    written(
        Path("=two.csv"),
        dict(zip(("Word 1", "Word 2", "Similarity"), NEEDED.values(), strict=True))
        | {"Relatedness": -SCORES},
    )
    line = "evaluate v.txt --questions q.txt --similarity ./=two.csv"
    assert "--similarity-columns" in cli(line).err
    printed = " ".join(cli(f"{line} --similarity-columns 'word 1, Word 2,3'").out.split())
    assert "=two 8/8" in printed and "Read =two from its columns Word 1, Word 2, Similarity" in printed
    entry = json.loads(cli(f"{line} --similarity-columns 1,2,Relatedness --json").out)["similarity"]["=two"]
    assert (entry["rho"], entry["columns"]) == (pytest.approx(-RHO), "Word 1, Word 2, Relatedness")


@pytest.mark.parametrize(
    "content, columns, cause",
    [
        ("redo undo 1\nretie untie 2\nredo retie\n", None, "line 3: expected two words and a number"),
        ("redo undo 1\nretie untie 1e999\n", None, "line 2: expected a number in the column 3"),
        ("redo,undo,1.5\nretie,untie,2.5\nredo,retie,3,5\n", None, "line 3: expected two words"),
        ("w1,w2,score\nredo,undo,n/a\n" + "retie,untie,2\n" * 3, None, "line 2: .* column score; got 'n/a'"),
        ("redo undo retie 1\nuntie redo undo 2\n", None, "the words, and has 3"),
        ("1 redo undo\n2 retie untie\n", None, "the rating, and has 0"),
        ("\n", None, "no rated"),
        ("redo undo 1\n", "1,2,4", "no single column '4'"),
        ("redo undo 1\n", "1,1,3", "twice"),
        ("redo undo 1\n", "1,2", "three columns"),
        ("redo undo 1\n", "3,1,2", "expected a number in the column 2"),
    ],
)
def test_bad_ratings_name_their_cause(content, columns, cause, tmp_path):
    (tmp_path / "rated").write_text(content)
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        rated(tmp_path / "rated", similarity_columns=columns)


def test_gensims_files_give_gensims_rho_on_its_own_vectors():
    files = [datapath("wordsim353.tsv"), datapath("simlex999.txt")]
    lines = [line for file in files for line in Path(file).read_text().lower().splitlines() if line[0] != "#"]
    words = [*WORDS[:4], *sorted({word for line in lines for word in line.split()[:2]})[::2]]
    peer = KeyedVectors(5)
    peer.add_vectors(words, np.random.default_rng(0).standard_normal((len(words), 5)))
    result = jaxsem.evaluate(peer, {"f": [WORDS[:4]]}, similarity=files)
    assert result["rated_total"].values.tolist() == [353, 999]
    for index, file in enumerate(files):
        _, spearman, unknown = peer.evaluate_word_pairs(file)
        at = result.isel(similarity=index)
        assert at["rho_low"] < at["rho"] < at["rho_high"]
        assert at["rho"] == pytest.approx(spearman.statistic, abs=1e-6)
        assert 100 * (1 - at["rated_known"] / at["rated_total"]) == pytest.approx(unknown)
