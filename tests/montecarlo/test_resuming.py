"""A study that is interrupted, damaged or extended computes only what it lacks, and equals one run."""

import errno
from functools import partial

import jax
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem
from tests.trivial import Log, draw, draws, monte_carlo, trial, without_replays

pytestmark = pytest.mark.usefixtures("no_plots")
# A call then takes one trial on each of two devices, so an even number of trials needs no padding.
study = partial(monte_carlo, chunk_size=1)


@pytest.mark.parametrize("summary_only", [False, True])
def test_more_realizations_extend_a_study(summary_only, log, computed, tmp_path):
    run = partial(study, log.trial, summary_only=summary_only)
    run(realizations=6, out=tmp_path)
    log.take()
    extended = run(realizations=10, out=tmp_path)
    assert log.take() == [6, 7, 8, 9]
    assert computed == list(range(10))
    xr.testing.assert_identical(extended, jaxsem.load_result(tmp_path))
    xr.testing.assert_allclose(extended, run(realizations=10), rtol=1e-12, atol=1e-15)
    assert_allclose(jaxsem.summarize(extended)["y_mean"], draws(10).mean(), 1e-6)
    with pytest.raises(jaxsem.JaxsemError, match="10 realizations, and fewer would lose some"):
        run(realizations=4, out=tmp_path)


@pytest.mark.parametrize("damage", ["cut", "flipped", "swapped"])
def test_a_damaged_chunk_is_computed_again(damage, log, tmp_path, saves_each_call):
    run = partial(study, log.trial, realizations=6, out=tmp_path)
    whole = run()
    first, second, _ = sorted(tmp_path.glob("chunks/*.npz"))
    data = second.read_bytes()
    place = data.index(whole["y"].values[2].tobytes())
    damaged = {
        "cut": data[:99],
        "flipped": data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :],
        "swapped": first.read_bytes(),
    }
    second.write_bytes(damaged[damage])
    log.take()
    with pytest.warns(UserWarning, match="damaged"):
        xr.testing.assert_equal(run(), whole)
    assert log.take() == [2, 3]


@pytest.mark.parametrize(
    "fault, raised",
    [(OSError(errno.ENOSPC, "No space left"), jaxsem.JaxsemError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_full_disk_or_ctrl_c_loses_no_finished_chunk(fault, raised, log, tmp_path, saves_each_call):
    savez = np.savez

    def failing(file, **arrays):
        if list(tmp_path.glob("chunks/[!.]*.npz")):
            file.write(b"half")
            raise fault
        savez(file, **arrays)

    # Its own log takes the call that is still running when the study ends.
    interrupted = Log()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(raised):
        patch.setattr(np, "savez", failing)
        study(interrupted.trial, realizations=6, out=tmp_path)
    resumed = study(log.trial, realizations=6, out=tmp_path)
    assert log.take() == [2, 3, 4, 5]
    assert not list(tmp_path.rglob(".partial*"))
    xr.testing.assert_equal(resumed, study(trial, realizations=6))


@pytest.mark.parametrize("summary_only", [False, True])
def test_interrupted_grown_and_extended_it_equals_one_run(summary_only, log, computed, tmp_path):
    def signed(key, scale, sign):
        factor = scale if sign == "plus" else -scale
        log.record(key, factor)
        return {"y": factor * draw(key), "powers": draw(key) ** np.arange(3, dtype=np.float32)}

    call = jax.stages.Compiled.__call__

    def interrupted(*arguments):
        jax.effects_barrier()
        if (-2.0, 19) in log.entries:
            raise KeyboardInterrupt
        return call(*arguments)

    saved = partial(study, signed, out=tmp_path, summary_only=summary_only, chunk_size=2)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jax.stages.Compiled, "__call__", interrupted)
        saved({"scale": 2.0, "sign": "minus"}, realizations=24)
    assert computed == list(range(20))
    saved({"scale": [0.5, 2], "sign": "minus"}, realizations=24)
    grid = {"scale": [0.5, 2], "sign": ["plus", "minus"]}
    result = saved(grid, realizations=28)
    assert len(computed) == 4 * 28
    for factor in (0.5, 2, -0.5, -2):
        logged = log.take(factor)
        assert without_replays(logged) == without_replays(range(28))
        assert summary_only or logged == list(range(28))
    whole = study(signed, grid, realizations=28)
    xr.testing.assert_allclose(result, jaxsem.summarize(whole) if summary_only else whole, atol=1e-6)
    with pytest.raises(jaxsem.JaxsemError, match="different study: grid was"):
        saved(grid | {"scale": 0.5}, realizations=28)
