import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.studies import fits
from tests import reference

compare = partial(jaxsem.compare, progress=False, realizations=2)


@pytest.mark.slow
@pytest.mark.numerical
def test_l2_matches_in_fifty_realizations_with_a_loss_above_zero():
    result = compare(attributes=8, dims=8, realizations=50).squeeze()
    assert (
        (result["gram_error"] < 1e-4).all()
        and (result["accuracy"] == 1).all()
        and (result["matches"] == 1).all()
    )
    negative_mode = 256 * np.log(1 - result["strengths"] ** 2).sum("attribute") / 2
    assert_allclose(result["optimal_loss"], negative_mode**2 / 256)
    assert (result["gram_error_course"].sel(step=0) > 0.9).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"strengths": 0.5, "dims": 2},
        {"asymmetry": 0.5, "dims": 6},
        {"noise": 0.3, "dims": 6},
    ],
    ids=["K < d cuts a band", "K > d with q ≠ 1", "noise"],
)
def test_the_verdict_holds(options):
    result = compare(attributes=4, **options)
    assert (result["matches"] == 1).all() and abs(result["excess_loss"]).max() < 1e-8
    assert result["subspace_angles"].max() < 1e-3 and result["procrustes_error"].max() < 1e-2
    assert (result["spectral_accuracy"].isnull() == (options["dims"] == 2)).all()


@pytest.mark.slow
def test_close_words_of_an_asymmetric_model_are_no_ties():
    result = compare(attributes=6, asymmetry=0.5, dims=1, realizations=6)
    assert (result["accuracy"] == 1).all() and (result["spectral_accuracy"] == 1).all()


@pytest.mark.slow
def test_an_undertrained_fit_fails_the_verdict(capsys):
    result = compare(attributes=4, steps=3)
    assert (result["matches"] == 0).all() and (result["excess_loss"] > 0).all()
    jaxsem.report(result)
    assert "does not match the spectral solution within 0.0001 in 2 of 2 trials: 2 ran out" in " ".join(
        capsys.readouterr().out.split()
    )


@pytest.mark.slow
def test_sgns_is_held_against_shifted_pmi_where_that_is_within_reach():
    result = compare(strengths="0.8,0.6,0.4", method="sgns", dims="1,8").squeeze()
    assert np.isnan(result["matches"].sel(dim=1)).all()
    full = result.sel(dim=8)
    assert (
        (full["matches"] == 1).all()
        and (full["accuracy"] == 1).all()
        and (full["context_mismatch"] > 0.01).all()
    )
    # With q = 1 the biases take only the constant mode, so the balanced vectors are the spectral ones.
    assert (full["gram_error"] < 1e-4).all()


@pytest.mark.slow
def test_text_in_blocks_of_rows(text, no_kept_programs, monkeypatch):
    monkeypatch.setattr("jaxsem.training.trainer.WHOLE_TABLE_WORDS", 8)
    monkeypatch.setattr("jaxsem.training.trainer.BLOCK_ROWS", 5)
    result = compare(text.counts, text.questions, method="sgns", dims=6, steps=200, realizations=1).squeeze()
    assert result["accuracy"] == 1 and np.isnan(result["matches"])
    assert 0 < result["excess_loss"] < 0.01 * (result["loss_course"][0] - result["optimal_loss"])


@pytest.mark.slow
def test_text(text):
    result = compare(text.counts, text.questions, dims=4, realizations=1, float64=True).squeeze()
    values = reference.eigh(np.log(reference.ratio_of(text.counts.matrix.toarray()) + 0.01))[0]
    assert_allclose(result["loss"], (values[4:] ** 2).sum() / 16)
    assert result["matches"] == result["accuracy"] == result["spectral_accuracy"] == 1


@pytest.mark.slow
def test_a_fit_that_diverges_is_a_result_and_rates_share_a_program(no_kept_programs, monkeypatch, capsys):
    traces, train = [], fits.train
    monkeypatch.setattr(fits, "train", lambda *given, **more: traces.append(1) or train(*given, **more))
    options = {"strengths": "0.9,0.7,0.5,0.3", "optimizer": "sgd"}
    alone = compare(learning_rate=0.05, **options)
    for_one_rate = len(traces)
    grid = compare(vary={"learning_rate": [0.02, 0.03, 0.04, 0.05, 0.1, 1, 10, 40]}, **options)
    assert len(traces) == 2 * for_one_rate
    for name in ("matches", "valid"):
        assert grid[name].squeeze().transpose(..., "learning_rate").values.tolist() == [[1] * 5 + [0] * 3] * 2
    assert grid["gram_error"].sel(learning_rate=40).isnull().all()
    assert_allclose(grid["loss_course"].sel(learning_rate=0.05), alone["loss_course"])
    jaxsem.report(grid)
    printed = " ".join(capsys.readouterr().out.split())
    assert "learning_rate 0.02: matches" in printed and "2 of 2 trials: 2 diverged" in printed


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_fit_that_diverged_counts_as_the_worst_in_the_median(capsys):
    options = {"strengths": "0.9,0.7,0.5,0.3", "optimizer": "sgd", "realizations": 3}
    grid = compare(vary={"learning_rate": [0.002, 40]}, **options)
    errors = grid["gram_error"].sel(learning_rate=0.002).values.ravel()
    is_kept = grid["gram_error"] > errors.min()
    jaxsem.report(grid.assign(gram_error=grid["gram_error"].where(is_kept), valid=grid["valid"] * is_kept))
    lines = capsys.readouterr().out.splitlines()
    slow, diverged, *_ = (line.split() for line in lines if line.startswith((" 0.002", " 40")))
    assert f"{errors.max():.1e}" in slow and f"{np.sort(errors)[1:].mean():.1e}" not in slow
    assert diverged[-2:] == ["–", "–"]


@pytest.mark.slow
def test_stalls_are_local_minima_and_fits_at_the_optimum_answer_all_once_balanced(capsys):
    result = compare(attributes=4, method="sgns", dims=4, realizations=20).squeeze()
    is_good = result["matches"] == 1
    assert is_good.any() and (result["accuracy"][is_good] == 1).all() and "balanced_accuracy" not in result
    assert (result["accuracy_course"].isel(step=-1) == result["accuracy"]).all()
    stalled = ~is_good & (result["at_local_minimum"] == 1)
    assert stalled.any() and (result["excess_loss"][stalled] > 1e-6).all()
    jaxsem.report(result.expand_dims(["method", "dim", "noise_seed"]))
    assert f"{int(stalled.sum())} converged to a true local minimum" in " ".join(
        capsys.readouterr().out.split()
    )


@pytest.mark.slow
def test_text_beyond_one_block_goes_to_conjugate_gradients(text, no_kept_programs, monkeypatch):
    monkeypatch.setattr("jaxsem.training.trainer.WHOLE_TABLE_WORDS", 8)
    result = compare(text.counts, text.questions, dims=4, float64=True, realizations=1)
    assert result["matches"] == result["converged"] == 1
    assert json.loads(result.options).items() >= {"optimizer": "cg", "training_version": 5}.items()


@pytest.mark.slow
def test_the_order_of_the_methods_changes_nothing(text):
    study = partial(compare, text.corpus, text.questions, dims=3, optimizer="sgd", steps=2, realizations=1)
    first, second = (study(method=method).sortby("method") for method in ("l2,sgns", "sgns,l2"))
    xr.testing.assert_allclose(first, second)


@pytest.mark.parametrize("release", ["d833a6c", "cee305d"])
def test_an_old_result_shows_no_number_of_unbalanced_vectors(release, capsys):
    old = jaxsem.load_result(Path(__file__).parents[1] / "fixtures/released" / release / "compare")
    tied, untied = (old.sel({"method": method}) for method in ("l2", "sgns"))
    jaxsem.report(old)
    rows = {words[0]: words for line in capsys.readouterr().out.splitlines()[::-1] if (words := line.split())}
    shown = [float(cell.split("±")[0].replace("–", "nan")) for cell in rows["accuracy"][1:]]
    balanced = untied["balanced_accuracy"].mean() if release == "cee305d" else np.nan
    assert_allclose(shown, [tied["accuracy"].mean(), balanced], atol=1e-3)
    assert rows["Gram"][-1] == "–" != rows["Gram"][-2]
    for figure in ("gram_error", "accuracy", "singular_values"):
        for result in (old, old.sel({"method": ["sgns"]})):
            jaxsem.plot(result, figure, Figure().subplots())


@pytest.mark.slow
def test_a_folder_never_mixes_two_versions_of_training(
    tmp_path, no_kept_programs, monkeypatch, computed, no_plots
):
    study = partial(compare, attributes=2, optimizer="sgd", steps=2, out=tmp_path)
    study(realizations=1)
    monkeypatch.setattr("jaxsem.studies.compare.TRAINING_VERSION", 6)
    with pytest.warns(UserWarning, match="computed again"):
        study(realizations=2)
    assert computed == [0, 0, 1]


@pytest.mark.slow
def test_by_default_sgns_has_spare_dimensions_and_runs_until_it_matches(monkeypatch):
    # These are too few, as 2,000 are for a weak attribute.
    monkeypatch.setattr("jaxsem.studies.methods.WHOLE_STEPS", 40)
    result = compare(strengths="0.9,0.6,0.3,0.1", method="sgns", realizations=6).squeeze()
    assert result["dim"] == 6
    assert (result["matches"] == 1).all()
    assert 40 < result["steps_taken"].max() < 400


@pytest.mark.slow
def test_l2_on_a_large_table_runs_to_the_tolerance_and_other_fits_keep_their_steps(
    text, no_kept_programs, monkeypatch
):
    for module in ("training.trainer", "studies.methods"):
        monkeypatch.setattr(f"jaxsem.{module}.WHOLE_TABLE_WORDS", 8)
    result = compare(text.counts, text.questions, method="l2,sgns", dims=4, realizations=1).squeeze()
    l2, sgns = (result.sel({"method": method}) for method in ("l2", "sgns"))
    assert result["step"][-1] == 2000
    assert l2["matches"] == 1
    assert l2["steps_taken"] == result["step"].values[np.argmax(l2["gram_error_course"].values < 0.01)]
    assert sgns["steps_taken"] == 20
    assert (sgns["loss_course"].sel(step=slice(20, None)) == sgns["loss_course"][-1]).all()


@pytest.mark.slow
def test_the_default_dimension_holds_the_attributes_of_the_ternary_model():
    model = {"model": "ternary", "strengths": "0.6,0.4,0.05"}
    result = compare(**model).squeeze()
    assert result["dim"] == 6
    assert (result["accuracy"] == 1).all()
    assert (result["spectral_accuracy"] == 1).all()
    assert (jaxsem.cspmi(**model, sample=20, progress=False)["accuracy"].sel(bound="estimate") == 1).all()


def test_a_batch_that_cannot_fit_is_refused_at_once():
    batch, message = 2**24, "16,777,216 pairs needs .* Lower --batch, --negatives"
    unopened = "a corpus that is never opened"
    for command in (compare, partial(compare, unopened), partial(jaxsem.embed, unopened)):
        with pytest.raises(jaxsem.JaxsemError, match=message):
            command(method="sgns", negatives=10**5, batch=batch)
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.train(jaxsem.Counts([[3, 1], [1, 3]]), jaxsem.SGNS(10**5), 2, batch=batch)


@pytest.mark.slow
def test_words_that_faint_noise_parts_are_no_ties():
    result = compare(attributes=4, dims=2, vary={"noise": [1e-4, 1e-3]}, realizations=4)
    assert_allclose(result["accuracy"], result["spectral_accuracy"])
    assert (result["accuracy"].mean("realization") > 0.28).all()


@pytest.mark.parametrize("command", [jaxsem.compare, jaxsem.cspmi, jaxsem.sample])
def test_a_pseudocount_that_cannot_apply_is_refused(command):
    with pytest.raises(jaxsem.JaxsemError, match="pseudocount"):
        command(attributes=2, pairs=10, pseudocount=0, progress=False)


def test_a_stored_accuracy_under_noise_is_shown_without_false_ties(capsys):
    old = jaxsem.load_result(Path(__file__).parents[1] / "fixtures/released/fa10467/compare")
    old["accuracy"][...] = 0.25
    old["accuracy_course"][..., -1] = 0.625
    jaxsem.report(old)
    printed = capsys.readouterr().out
    assert "accuracy 0.625" in " ".join(printed.split())
    assert "0.250" not in printed
