import csv
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from jaxsem.reports.per_question import save_questions, worst_failures
from jaxsem.reports.tables import show
from tests import planted, reference, tiny_models

evaluate = partial(jaxsem.evaluate, progress=False)
WORDS = ["=sum", "NA", "007", 'say,"x"', "é", *(f"w{number}" for number in range(25))]
TABLE = np.random.default_rng(0).standard_normal((30, 6)).astype(np.float32)
VECTORS = jaxsem.WordVectors(WORDS, TABLE)
QUESTIONS = {
    "@first": [("w0", "w1", "unknown", "w2"), *(WORDS[start : start + 4] for start in range(14))],
    "none known": [("x", "y", "z", "w0")],
    "last": [("W3", "w9", "w4", "w20/unknown/w21"), ("w5", "w6", "w7", "w6")],
}
NUMBERS = [*range(1, 15), 16, 17]
COLUMNS = ["question", "question_family", "word_a", "word_b", "word_c", "word_d"]
VARIABLES = ["answer_rank", "margin", "best_word"]


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def assert_agrees(result, words, table, questions, dims, protocol):
    encoded = jaxsem.read_questions(questions).encode(words)
    rank, margin, best = reference.ranks(table, encoded, dims, protocol)
    assert_array_equal(np.atleast_2d(result["answer_rank"]), rank)
    assert_allclose(np.atleast_2d(result["margin"]), margin, rtol=1e-4, atol=1e-5)
    assert_array_equal(np.atleast_2d(result["best_word"]), np.array(words)[best.astype(int)])


@pytest.mark.parametrize("protocol", ["nearest", "cosadd", "cosmul"])
def test_each_answerable_question_agrees_with_numpy(protocol):
    result = evaluate(VECTORS, QUESTIONS, per_question=True, protocol=protocol)
    assert_agrees(result, WORDS, TABLE, QUESTIONS, [6], protocol)
    assert result["answer_rank"].dims == ("question",)
    assert result["question"].values.tolist() == NUMBERS
    asked = result.sel(question=16)
    assert [asked[name].item() for name in COLUMNS[1:]] == ["last", "W3", "w9", "w4", "w20/unknown/w21"]


def test_dims_rank_the_principal_components():
    left, singular, _ = np.linalg.svd(TABLE - TABLE.mean(0, dtype=float), full_matrices=False)
    result = evaluate(VECTORS, QUESTIONS, per_question=True, dims="3,6")
    assert_agrees(result, WORDS, left * singular, QUESTIONS, [3, 6], "cosadd")


def test_squared_distances_beyond_float32_keep_their_units():
    huge = jaxsem.WordVectors(WORDS, 1e60 * TABLE.astype(float))
    result = evaluate(huge, QUESTIONS, per_question=True, protocol="nearest")
    assert_agrees(result.assign(margin=result["margin"] / 1e120), WORDS, TABLE, QUESTIONS, [6], "nearest")


def test_ranking_in_parts_shows_progress_and_changes_nothing(monkeypatch, capsys):
    monkeypatch.setattr("jaxsem.scoring.scorer.PART_CELLS", 1)
    monkeypatch.setattr("jaxsem.scoring.ranks.CPU_CELLS", 1)
    questions = {"many": np.random.default_rng(0).choice(WORDS[5:], (41, 4)).tolist()}
    result = jaxsem.evaluate(VECTORS, questions, per_question=True, protocol="nearest")
    assert "Ranking" in capsys.readouterr().err
    assert_agrees(result, WORDS, TABLE, questions, [6], "nearest")


@pytest.mark.parametrize("dims", [None, "3,6"])
def test_the_files(dims, tmp_path):
    result = evaluate(VECTORS, QUESTIONS, per_question=True, dims=dims, out=tmp_path / "with")
    evaluate(VECTORS, QUESTIONS, dims=dims, out=tmp_path / "without")
    assert not (tmp_path / "without" / "questions.csv").exists()
    for file in [tmp_path / "without" / "summary.csv", *(tmp_path / "without").glob("*.png")]:
        assert file.read_bytes() == (tmp_path / "with" / file.name).read_bytes()
    xr.testing.assert_equal(jaxsem.load_result(tmp_path / "with"), result)

    rows = rows_of(tmp_path / "with" / "questions.csv")
    assert list(rows[0]) == ["dim"] * bool(dims) + COLUMNS + VARIABLES
    assert [rows[0][name] for name in COLUMNS] == ["1", "'@first", "'=sum", "NA", "007", 'say,"x"']
    assert [int(row["answer_rank"]) for row in rows] == result["answer_rank"].values.ravel().tolist()
    assert_allclose([float(row["margin"]) for row in rows], result["margin"].values.ravel(), rtol=1e-7)
    best_words = [word.replace("=", "'=") for word in result["best_word"].values.flat]
    assert [row["best_word"] for row in rows] == best_words


def test_words_that_no_file_could_hold_are_written_out(tmp_path):
    odd = "a\0\r\udc80"
    vectors = jaxsem.WordVectors([odd, "b", "c", "d"], [[1], [2], [3], [9]])
    evaluate(vectors, {"one": [("b", odd, "b", "d")]}, per_question=True, protocol="nearest", out=tmp_path)
    (row,) = rows_of(tmp_path / "questions.csv")
    assert row["best_word"] == row["word_b"] == r"a\x00\r\udc80"


def test_a_folder_is_known_by_the_option_and_keeps_no_stale_file(here):
    evaluate(VECTORS, QUESTIONS, per_question=True, out="out")
    with pytest.raises(jaxsem.JaxsemError, match="per_question was True"):
        evaluate(VECTORS, QUESTIONS, out="out")
    result = evaluate(VECTORS, QUESTIONS, out="out", force=True)
    assert not Path("out/questions.csv").exists()

    options = json.loads(result.options)
    del options["per_question"]
    result.assign_attrs(options=json.dumps(options)).to_netcdf("out/result.nc", engine="h5netcdf")
    jaxsem.report(jaxsem.load_result("out"))
    evaluate(VECTORS, QUESTIONS, out="out")


def test_the_report_lists_the_ten_worst_at_the_last_dimension(capsys):
    result = evaluate(VECTORS, QUESTIONS, per_question=True, dims="3,6")
    jaxsem.report(result)
    printed = capsys.readouterr().out.split("The questions that fail worst at K = 6")[1]
    frame = result.sel(dim=6)[VARIABLES].to_dataframe().drop(index=17)
    worst = frame.sort_values(["answer_rank", "margin"], ascending=[False, True])[:10]
    assert [line.split()[1:] for line in printed.splitlines() if "::" in line] == [
        f"{row.word_a} : {row.word_b} :: {row.word_c} : {row.word_d} {row.best_word} "
        f"{row.answer_rank} {row.margin:.3g}".split()
        for row in worst.itertuples()
    ]
    assert "ruled out as one of their own words, which fail too: 1" in printed


def test_json_lists_the_questions(cli):
    VECTORS.save("v.npz")
    Path("q.txt").write_text(": one\nw0 w1 w2 w3\nw5 w6 w7 w6\n")
    line = "evaluate v.npz --questions q.txt --per-question --json"
    first, ruled_out = json.loads(cli(line).out)["questions"]
    at = evaluate("v.npz", "q.txt", per_question=True).isel(question=0)
    assert first == {name: at[name].item() for name in COLUMNS + VARIABLES}
    assert ruled_out["margin"] is None
    assert len(json.loads(cli(f"{line} --dims 3,6").out)["dims"]["3"]["questions"]) == 2


def test_cosavg_is_refused():
    with pytest.raises(jaxsem.JaxsemError, match="per_question is for questions of two pairs"):
        evaluate(VECTORS, QUESTIONS, per_question=True, protocol="cosavg")


@pytest.mark.parametrize("dims", ["", "--dims 3,4 --order file"])
def test_each_layer_has_its_own_ranks_and_may_lack_a_word(dims, cli, monkeypatch, no_plots):
    tables = np.random.default_rng(0).normal(size=(2, 16, 4)).astype(np.float32)
    tables[0, 3] = 0
    monkeypatch.setattr("jaxsem.studies.layers.hidden_vectors", lambda *arguments: list(tables))
    monkeypatch.setattr("jaxsem.vectors.language_model.words_of", lambda *arguments: (planted.WORDS, {}))
    tiny_models.write(Path("model"), planted.WORDS, {"wte.weight": tiny_models.table_of(tables[1])})
    Path("q.txt").write_text(planted.questions())
    line = f"evaluate model --questions q.txt --per-question {dims}"
    done = cli(f"{line} --layer 0,1 --out layers")
    assert done.code == 0 and done.out.count("The questions that fail worst") == 2, done.err
    result = jaxsem.load_result("layers")
    cuts = [3, 4] if dims else [4]
    assert_agrees(result.sel(layer=1), planted.WORDS, tables[1], "q.txt", cuts, "cosadd")
    assert "" not in result["word_a"] and result["answer_rank"].sel(layer=0).isnull().any()
    assert len(rows_of("layers/questions.csv")) == len(cuts) * result["answered"].sum()

    first = json.loads(cli(f"{line} --layer 0,1 --json").out)["layers"]["0"]
    listed = (first["dims"]["4"] if dims else first)["questions"]
    assert len(listed) == result["answered"].sel(layer=0).sum()
    assert all(isinstance(question["answer_rank"], int) for question in listed)

    assert cli(f"{line} --out input").code == 0
    assert_agrees(jaxsem.load_result("input"), planted.WORDS, tables[1], "q.txt", cuts, "cosadd")


def test_further_axes_with_missing_trials_and_missing_words(tmp_path, capsys):
    one = evaluate(VECTORS, QUESTIONS, per_question=True, dims="3,6")[VARIABLES]
    result = one.expand_dims(target=["=pmi"], tokens=[1e6, 4e6], realization=2).copy(deep=True)
    result["answer_rank"] = result["answer_rank"].astype(float)
    for name, absent, lacking in zip(VARIABLES, (np.nan, np.nan, ""), (np.inf, np.nan, ""), strict=True):
        result[name][0, 1, 1] = absent
        result[name][0, 0, 0, :, 2] = lacking
    result["answer_rank"][0, 1, 0, 1, 5] = 1234

    save_questions(result, tmp_path / "questions.csv")
    rows = rows_of(tmp_path / "questions.csv")
    assert len(rows) == 3 * 2 * len(NUMBERS)
    assert list(rows[2].values())[:5] == ["'=pmi", "1000000", "0", "3", "3"]
    assert [rows[2][name] for name in VARIABLES] == ["inf", "", ""]

    show(worst_failures(result))
    printed = capsys.readouterr().out
    listed = [line.split() for line in printed.splitlines() if "::" in line]
    assert listed[0][-5:-1] == ["=pmi", "4e+06", "0", "1,234"]
    assert len({tuple(cells[1:8]) for cells in listed}) == 10
    assert "with a word that is missing, which fail too: 1" in printed
