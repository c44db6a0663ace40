"""`analyze` as a study, held against counts that are made directly and solved by NumPy."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxsem
from jaxsem.text.sampling import Part, thinned
from tests import planted, reference

ROWS = reference.questions(4)
DIMS = (3, 4, 9)
PAIRS = [line.split() for line in planted.corpus(6000).splitlines()]
# 600 documents of 20 tokens. Within one, a window of 1 sees the planted pairs and the chance ones between.
DOCUMENTS = [sum(PAIRS[start : start + 10], []) for start in range(0, len(PAIRS), 10)]
QUESTIONS = {
    f"family-{family}": [[planted.WORDS[word] for word in row[:4]] for row in ROWS[ROWS[:, 4] == family]]
    for family in range(6)
}
analyze = partial(jaxsem.analyze, questions=QUESTIONS, progress=False, dims=DIMS, target="pmi")


def direct_counts(documents, window):
    cells = np.zeros((16, 16))
    for document in documents:
        words = [planted.WORDS.index(word) for word in document]
        for distance in range(1, window + 1):
            np.add.at(cells, (words[:-distance], words[distance:]), 1)
    return cells + cells.T


def direct_scores(cells, protocol="cosadd", epsilon=0.01):
    """Words without counts are dropped, and their questions earn nothing."""
    seen = np.flatnonzero(cells.sum(1))
    matrix = np.log(reference.ratio_of(cells[seen][:, seen]) + epsilon)
    vectors = reference.embed(matrix)
    rows = ROWS[np.isin(ROWS[:, :4], seen).all(1)]
    renumbered = np.column_stack([np.searchsorted(seen, rows[:, :4]), rows[:, 4]])
    credits = [reference.credits(vectors[:, :k], renumbered, protocol) for k in DIMS]
    return np.array([np.bincount(rows[:, 4], credit, 6) for credit in credits]), reference.eigh(matrix)[0]


def dealt(documents, parts, seed):
    """The documents of equal length, in the parts of a shuffled corpus."""
    return [
        [documents[n] for n in part]
        for part in np.split(np.random.default_rng(seed).permutation(len(documents)), parts)
    ]


@pytest.fixture(scope="module")
def curve():
    return analyze(DOCUMENTS, tokens="3000,6000,all", vary={"window": [1, 2]}, seed=7, per_question=True)


def test_each_trial_is_that_of_counts_made_directly(curve):
    assert curve["correct"].dims == ("window", "target", "tokens", "realization", "dim", "family")
    assert curve["tokens"].values.tolist() == [3000, 6000, 12000]
    for window in (1, 2):
        for size, places in ((3000, [0, 2, 1, 3]), (6000, [0, 1]), (12000, [0])):
            at = curve.sel(window=window, tokens=size, target="pmi")
            sets = dealt(DOCUMENTS, len(places), 7)
            for realization, place in enumerate(places):
                correct, eigenvalues = direct_scores(direct_counts(sets[place], window))
                assert_allclose(at["correct"][realization], correct)
                assert_allclose(at["accuracy"][realization], correct / 4)
                assert_allclose(at["eigenvalues"][realization], eigenvalues[:9], atol=1e-4)
                assert at["counted_tokens"][realization] == size
            beyond = at.isel(realization=slice(len(places), None))
            assert beyond["overall_accuracy"].isnull().all() and (beyond["best_word"] == "").all()


def test_a_trial_has_the_intervals_and_the_ranks_that_evaluate_gives(curve):
    part = jaxsem.count(DOCUMENTS, part="1/2", seed=7, window=2)
    embedding = jaxsem.eigenpairs(jaxsem.target_matrix(part), 9).embedding()
    vectors = jaxsem.WordVectors(part.words, embedding)
    expected = jaxsem.evaluate(vectors, QUESTIONS, dims=DIMS, order="file", per_question=True)
    at = curve.sel(window=2, tokens=6000, realization=1, target="pmi")
    for name in ("accuracy_low", "accuracy_high", "overall_accuracy_low", "answer_rank", "margin"):
        assert_allclose(at[name], expected[name], atol=1e-4)
    assert_array_equal(at["best_word"], expected["best_word"])


@pytest.mark.parametrize("protocol", ["cosadd", "nearest"])
def test_a_word_that_a_set_lacks_makes_its_questions_wrong(protocol):
    rare = planted.WORDS[5]
    documents = [[word for word in document if word != rare][:10] for document in DOCUMENTS]
    documents[0][3] = rare
    result = analyze(documents, tokens=3000, window=1, protocol=protocol, per_question=True).squeeze()
    assert sorted(result["lacking_words"].values[:2]) == [0, 1] and result["answered"].sum() == 24
    for realization, held in enumerate(dealt(documents, 2, 0)):
        at = result.isel(realization=realization)
        correct, eigenvalues = direct_scores(direct_counts(held, 1), protocol)
        assert_allclose(at["correct"], correct)
        assert_allclose(at["eigenvalues"].clip(0), eigenvalues[:9].clip(0), atol=1e-4)
        needs_it = (ROWS[:, :4] == 5).any(1) & bool(at["lacking_words"])
        assert_array_equal(np.isposinf(at["answer_rank"]).all("dim"), needs_it)
        assert_allclose((at["answer_rank"] == 1).sum("question"), correct.sum(1))


def test_lanczos_solves_a_set_that_lacks_words_as_eigh_does():
    rng = np.random.default_rng(0)
    documents = [[*document, *(f"w{n}" for n in rng.zipf(1.2, 8) % 400)] for document in DOCUMENTS]
    both = [analyze(documents, tokens=1400, realizations=1, solver=name) for name in ("eigh", "lanczos")]
    assert both[0]["lacking_words"] > 100
    assert_allclose(both[1]["eigenvalues"], both[0]["eigenvalues"], rtol=1e-3)


def test_the_text_is_read_once():
    once = (document for document in DOCUMENTS)
    result = analyze(once, tokens=[3000, 6000], realizations=2, vary=["window=1,2", "epsilon=0.01,1"])
    expected, _ = direct_scores(direct_counts(dealt(DOCUMENTS, 2, 0)[1], 2), epsilon=1)
    assert_allclose(result["correct"].sel(tokens=6000, realization=1, window=2, epsilon=1)[0], expected)


def test_the_summary_has_errors_over_sets_and_paired_differences(curve):
    summary = jaxsem.summarize(curve, reference={"window": 1})
    trials = curve["overall_accuracy"].sel(tokens=3000, dim=4, target="pmi").values
    at = summary.sel(tokens=3000, dim=4, target="pmi", window=2)
    assert_allclose(
        [at["overall_accuracy_mean"], at["overall_accuracy_se"]], [trials[1].mean(), stats.sem(trials[1])]
    )
    assert_allclose(at["overall_accuracy_difference_se"], stats.sem(trials[1] - trials[0]))
    assert summary["overall_accuracy_count"].sel(dim=4, window=1).values.tolist() == [[4, 2, 1]]
    assert_allclose(summary["accuracy_low"], np.nanmean(curve["accuracy_low"], 3))
    with pytest.raises(jaxsem.JaxsemError, match="Pass the result itself"):
        jaxsem.report(summary)
    against_all = jaxsem.summarize(curve, reference={"tokens": "all"})
    assert (against_all["accuracy_difference_mean"].sel(tokens=12000) == 0).all()


def test_the_turning_points_of_known_curves(curve):
    by_size = xr.DataArray([0.25, 0.75, 1], {"tokens": curve["tokens"]})
    by_dim = xr.DataArray([0.1, 0.75, 0.8], {"dim": curve["dim"]})
    known = curve.assign(
        accuracy=0 * curve["accuracy"] + by_size * by_dim, overall_accuracy=1 + 0 * curve["overall_accuracy"]
    )
    summary = jaxsem.summarize(known)
    assert (summary["emergence"] == 4).all() and (summary["peak_dim"] == 9).all()
    assert (jaxsem.summarize(known, emergence_level=0.99)["emergence"] == 9).all()
    assert_allclose(summary["half_tokens"], np.sqrt(3000 * 6000))
    assert (summary["half_tokens_low"] == 3000).all() and (summary["half_tokens_high"] == 6000).all()
    assert (
        summary["overall_half_tokens"].isnull().all() and (summary["overall_half_tokens_high"] == 3000).all()
    )


def test_thinned_parts_are_disjoint_and_binomial():
    rng = np.random.default_rng(0)
    upper = np.triu(rng.integers(200, 400, (40, 40)))
    whole = jaxsem.Counts(upper + upper.T)
    parts = [thinned(whole, Part(place, 5), 3).matrix.toarray() for place in range(5)]
    assert_array_equal(sum(parts), whole.matrix.toarray())
    cells = np.triu_indices(40)
    for part, share in ((Part(3, 5), 0.2), (Part(1, 2, 0.7), 0.35)):
        drawn = thinned(whole, part, 3).matrix.toarray() / (1 + np.eye(40))
        scores = (drawn[cells] - share * upper[cells]) / np.sqrt(upper[cells] * share * (1 - share))
        assert abs(scores.mean()) < 4 / len(scores) ** 0.5
        assert 1e-3 < stats.chi2.sf((scores**2).sum(), len(scores)) < 1 - 1e-3


def test_counts_are_thinned_as_the_curve_beside_documents_is(curve, capsys):
    counts = jaxsem.count(DOCUMENTS, window=1)
    result = analyze(counts, tokens="3000,all", seed=7)
    beside = curve["correct_thinned"].sel(window=1, tokens=result["tokens"], realization=0)
    assert_allclose(result["correct"].sel(realization=0), beside)
    order = [counts.words.index(word) for word in planted.WORDS]
    expected, _ = direct_scores(thinned(counts, Part(2, 4), 7).matrix.toarray()[order][:, order])
    assert_allclose(result["correct"].sel(tokens=3000, realization=1)[0], expected)
    assert json.loads(result.options)["sampling"] == "pairs"
    jaxsem.report(result)
    assert "keep each pair independently" in capsys.readouterr().out


@pytest.mark.parametrize("how", ["each", "all"])
@pytest.mark.parametrize("as_text", [True, False])
def test_pruning_by_sentences_deletes_those_that_hold_a_pair(how, as_text):
    sentences = [[document[start : start + 2] for start in range(0, 20, 2)] for document in DOCUMENTS]
    ends = (".", "!", '?"')
    texts = [
        " ".join(" ".join(sentence) + ends[n % 3] for n, sentence in enumerate(own)) for own in sentences
    ]
    tokens = [sum(([*sentence, "."] for sentence in own), []) for own in sentences]
    result = analyze(
        texts if as_text else tokens, vocab=planted.WORDS, window=2, prune_family=how, prune_by="sentences"
    ).squeeze("target")
    assert_allclose(result["correct"], direct_scores(direct_counts(DOCUMENTS, 2))[0])
    for family in range(6):
        rows = ROWS[(ROWS[:, 4] == family) | (how == "all"), :4].reshape(-1, 2)
        pairs = {frozenset(planted.WORDS[word] for word in pair) for pair in rows}
        left = [
            sum((sentence for sentence in own if frozenset(sentence) not in pairs), []) for own in sentences
        ]
        expected, _ = direct_scores(direct_counts(left, 2))
        assert_allclose(result["correct_pruned"][:, family], expected[:, family])
        assert result["deleted_tokens"][family] == (12000 - sum(map(len, left))) // 2 * (2 if as_text else 3)


def test_the_control_deletes_as_many_tokens_at_random(monkeypatch):
    counted = []
    build = jaxsem.Counts.__init__

    def recording(self, *arguments):
        build(self, *arguments)
        counted.append(self)

    monkeypatch.setattr(jaxsem.Counts, "__init__", recording)
    texts = [
        " ".join(f"{a} {b}." for a, b in zip(document[::2], document[1::2], strict=True))
        for document in DOCUMENTS
    ]
    result = analyze(texts, vocab=planted.WORDS, window=1, prune_family="all", prune_by="sentences")
    whole, pruned, control = counted
    assert control.frequencies.sum() == pruned.frequencies.sum() == 12000 - result["deleted_tokens"][0, 0]
    assert_allclose(result["correct_control"][0], direct_scores(control.matrix.toarray())[0])
    own = tuple(ROWS[:, :2].T)
    kept_share = control.matrix[own].sum() / whole.matrix[own].sum()
    assert abs(kept_share - control.frequencies.sum() / 12000) < 0.05
    effect = jaxsem.summarize(result)["pruning_effect_mean"]
    assert_allclose(effect, (result["correct_pruned"] - result["correct_control"]) / 4)


def test_an_initial_ends_no_sentence_and_a_blank_line_does(tmp_path):
    (tmp_path / "text").write_bytes(
        b"Man J. Woman met. King\r\n\r\nqueen sat. man 3.5 woman\nran! king and men\n"
    )
    questions = {"gender": [("man", "woman", "king", "queen")]}
    options = {"document": "file", "dims": 2, "prune_family": "all", "prune_by": "sentences"}
    assert analyze(tmp_path / "text", questions=questions, **options)["deleted_tokens"].item() == 4 + 3


def test_a_study_grows_by_computing_only_what_is_missing(tmp_path, curve, no_plots):
    options = {"seed": 7, "per_question": True, "out": tmp_path}
    analyze(DOCUMENTS, tokens=6000, realizations=1, vary={"window": [2]}, **options)
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("chunks/*.npz")}
    grown = analyze(DOCUMENTS, tokens="3000,6000,all", vary={"window": [1, 2]}, **options)
    xr.testing.assert_equal(grown, curve)
    assert len(stored) == 1 and all(path.stat().st_mtime_ns == stored[path] for path in stored)
    assert sum(path.name.startswith(next(iter(stored)).name[:33]) for path in tmp_path.glob("chunks/*")) == 2
    assert len(pd.read_csv(tmp_path / "questions.csv")) == 2 * 7 * 3 * 24
    xr.testing.assert_equal(jaxsem.load_result(tmp_path), curve)


@pytest.mark.parametrize(
    "change",
    [{"source": DOCUMENTS[::-1]}, {"window": 2}, {"weighting": "linear"}, {"seed": 1}, {"tokens": 3000}],
)
def test_a_folder_of_another_study_is_kept(change, tmp_path, no_plots):
    options = {"source": DOCUMENTS, "tokens": 6000, "realizations": 1, "out": tmp_path}
    analyze(**options)
    with pytest.raises(jaxsem.JaxsemError, match="holds a different study"):
        analyze(**options | change)


def test_shards_and_parts_of_the_grid_merge(tmp_path, curve, no_plots):
    options = {"seed": 7, "per_question": True, "vary": {"window": [1, 2]}}
    analyze(DOCUMENTS, tokens="all", out=tmp_path / "all", **options)
    for index in range(2):
        analyze(DOCUMENTS, tokens=[3000, 6000], shard=(index, 2), out=tmp_path / str(index), **options)
    folders = [tmp_path / name for name in ("all", "1", "0")]
    merged = jaxsem.merge(folders, out=tmp_path / "whole", progress=False)
    xr.testing.assert_equal(merged, curve)
    stored = set(tmp_path.glob("whole/chunks/*"))
    xr.testing.assert_equal(
        analyze(DOCUMENTS, tokens="3000,6000,all", out=tmp_path / "whole", **options), curve
    )
    assert set(tmp_path.glob("whole/chunks/*")) == stored
    with pytest.raises(jaxsem.JaxsemError, match="lack the realizations 0 to 1"):
        jaxsem.merge(folders[:2])


@pytest.mark.parametrize(
    "place",
    [
        {},
        {"window": 0, "target": 0},
        {"window": 0, "target": 0, "tokens": 0, "dim": 1},
        {"realization": 3, "tokens": [1, 2]},
        {"family": 2},
    ],
)
def test_a_result_and_its_slices_are_shown(place, curve, capsys):
    result = curve.isel(place)
    jaxsem.report(result)
    shown = capsys.readouterr().out
    assert "standard error" in shown and "95% interval is over the questions' pairs" in shown
    frame = jaxsem.table(result)
    assert len(frame) == result["accuracy"].size // result.sizes.get("realization", 1)
    assert {"accuracy_mean", "accuracy_se", "accuracy_low", "emergence", "half_tokens"} <= set(frame)


def test_the_default_plot_is_the_learning_curve(curve):
    from matplotlib.figure import Figure

    ax = jaxsem.plot(curve.sel(window=1), ax=Figure().subplots())
    lines = {line.get_label(): line for line in ax.lines}
    expected = curve.sel(window=1, dim=4, target="pmi").mean("realization")
    assert_allclose(lines["K = 4"].get_xydata().T, [curve["tokens"], expected["overall_accuracy"]])
    dotted = [line.get_ydata() for line in ax.lines if line.get_linestyle() == ":"]
    assert_allclose(dotted[1], expected["overall_accuracy_thinned"])


@pytest.mark.parametrize("figure", [None, "accuracy"])
def test_x_chooses_between_the_tokens_and_the_dimension(figure, curve):
    from matplotlib.figure import Figure

    result = curve.sel(window=1)
    for x, label in (("tokens", "tokens in the corpus"), ("dim", "dimension K")):
        assert jaxsem.plot(result, figure, Figure().subplots(), x=x).get_xlabel() == label
    with pytest.raises(jaxsem.JaxsemError, match="x must be dim or tokens"):
        jaxsem.plot(result, figure, x="nothing")


def test_the_command_writes_its_plots(cli, text):
    line = f"analyze {text.corpus} --questions {text.questions} --dims 3,4 --tokens 2e4,all --realizations 2"
    done = cli(f"{line} --prune-family all --prune-by sentences --per-question --out curve")
    assert done.code == 0 and "control" in done.out and "In the first set at" in done.out
    assert jaxsem.load_result("curve").figures.split()[0] == "learning_curve"
    assert cli("report curve --row target").code == 0


def test_a_shard_without_some_sizes_is_drawn(tmp_path):
    result = analyze(DOCUMENTS, tokens="3000,all", shard="1/2", out=tmp_path)
    assert result["overall_accuracy"].count("realization").values.ravel().tolist() == [2, 2, 2, 0, 0, 0]
    assert len(list(tmp_path.glob("*.png"))) == 5


def test_an_axis_on_counts_of_unknown_size_needs_no_sets(capsys, tmp_path):
    counts = jaxsem.Counts(direct_counts(DOCUMENTS, 1), planted.WORDS)
    result = analyze(counts, vary={"epsilon": [0.01, 1]}, out=tmp_path)
    assert_allclose(
        result["correct"].sel(epsilon=1).squeeze(), direct_scores(counts.matrix.toarray(), epsilon=1)[0]
    )
    jaxsem.report(result)
    assert "in the whole corpus" in capsys.readouterr().out


WEIGHTED = jaxsem.Counts([[0.5, 1], [1, 2]], settings={"tokens": 100})


@pytest.mark.parametrize(
    "source, options, message",
    [
        (DOCUMENTS, {"tokens": 12001}, "has 12,000 tokens, so it cannot give 12,001"),
        ([sum(DOCUMENTS, [])], {"tokens": 3000}, "single document"),
        (DOCUMENTS, {"tokens": 5}, "documents are too long for sets of 5 tokens"),
        (DOCUMENTS, {"tokens": "1.5M,20k"}, "cannot give 1,500,000"),
        (DOCUMENTS, {"tokens": "3,000"}, "Commas part the values"),
        (DOCUMENTS, {"tokens": 0.5}, "tokens must be a whole number"),
        (DOCUMENTS, {"tokens": 3000, "shard": "0/5"}, "5 shards need at least as many"),
        (DOCUMENTS, {"tokens": 3000, "realizations": 10**6}, "at most 10,000"),
        (DOCUMENTS, {"realizations": 2}, "realizations has no effect without tokens"),
        (DOCUMENTS, {"seed": 2}, "seed has no effect"),
        (DOCUMENTS, {"shard": "0/2"}, "shard has no effect"),
        (DOCUMENTS, {"prune_by": "sentences"}, "prune_by has no effect without prune_family"),
        (
            DOCUMENTS,
            {"prune_by": "sentences", "prune_family": "all", "prune_to": "independent"},
            "prune_to has",
        ),
        (DOCUMENTS, {"vary": "shift=1,2"}, "Varying shift has no effect"),
        (DOCUMENTS, {"vary": "vocab=8,9"}, "vocab cannot be varied"),
        (DOCUMENTS, {"vary": "window=1,2", "window": 3}, "window has no effect beside vary"),
        (WEIGHTED, {"tokens": 50}, "not whole numbers, so they cannot be thinned"),
        (jaxsem.count(DOCUMENTS, weighting="linear"), {"tokens": 50}, "linear weights"),
        (jaxsem.Counts([[2, 1], [1, 2]]), {"tokens": 2}, "do not record how many tokens"),
        (WEIGHTED, {"vary": "window=1,2"}, "Varying window applies to text"),
        (WEIGHTED, {"prune_by": "sentences", "prune_family": "all"}, "sentences applies to text"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused_before_any_solve(source, options, message, monkeypatch):
    monkeypatch.delattr("jaxsem.studies.text_trial.eigenpairs")
    with pytest.raises(jaxsem.JaxsemError, match=message):
        analyze(source, **options)
