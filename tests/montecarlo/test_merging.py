"""In shards or in parts of its grid, a study equals one undisturbed run."""

from functools import partial

import jax
import pytest

import jaxsem
from tests.trivial import assert_same_study, draw, merge, monte_carlo, without_replays


def own(out=None, grid=None, shift=0, **options):
    def trial(key, scale, size):
        return {"y": shift + scale * jax.numpy.full(size, draw(key)).sum()}

    grid = {"scale": [2.0, 1.0], "size": [4, 2]} | (grid or {})
    return monte_carlo(trial, grid, out=out, **{"realizations": 5} | options)


@pytest.mark.parametrize("summary_only", [False, True])
def test_three_shards_merge_into_one_run(summary_only, here, log, capsys):
    def trial(key, scale, size):
        log.record(key, scale * size)
        return {"y": scale * jax.numpy.full(size, draw(key)).sum()}

    grid = {"scale": [3.0, 1.0], "size": [4, 2]}
    study = partial(monte_carlo, trial, grid, realizations=60, summary_only=summary_only, chunk_size=2)
    shards = []
    for index, held in enumerate([range(20), range(20, 40), range(40, 60)]):
        shards.append(study(out=f"part{index}", shard=f"{index}/3"))
        assert without_replays(log.take()) == without_replays(sorted([*held] * 4))
    whole = study()
    jaxsem.report(shards[2])
    printed = capsys.readouterr().out
    assert "of 20 realizations" in printed
    assert "*" not in printed
    assert_same_study(merge(["part2", "part0", "part1", "part0"], out="whole"), whole)
    assert_same_study(jaxsem.load_result("whole"), whole)
    with pytest.raises(jaxsem.JaxsemError, match="lack the realizations 20 to 39 at every point"):
        merge(["part0", "part2"])
    log.take()
    assert_same_study(study(out="whole"), whole)
    assert summary_only or not log.take()


@pytest.mark.parametrize("summary_only", [False, True])
def test_parts_of_a_grid_merge_and_what_they_lack_is_named(summary_only, here):
    study = partial(own, summary_only=summary_only)
    study("a", {"size": 4})
    study("b", {"scale": 2.0})
    with pytest.raises(jaxsem.JaxsemError, match="lack the realizations 0 to 4 at scale 1.0, size 2\\."):
        merge(["a", "b"])
    study("c", {"size": 2, "scale": 1.0})
    study("few", realizations=2)
    assert_same_study(merge(["a", "b", "few", "c"]), study())


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"seed": 1}, "seed is 1 in the first and 0 in the second"),
        ({"shift": 1}, "another function"),
        ({"summary_only": True}, "summary_only"),
    ],
)
def test_different_studies_are_refused(change, cause, here):
    own("a", {"size": 2}, shard="0/2")
    own("b", {"size": 2}, shard="1/2", **change)
    with pytest.raises(jaxsem.JaxsemError, match=f"b and a hold different studies: .*{cause}"):
        merge(["a", "b"])


def test_different_trials_are_refused_even_if_they_share_no_program(here):
    own("a", {"size": 2})
    own("b", {"size": 4}, shift=1)
    with pytest.raises(jaxsem.JaxsemError, match="^b and a hold .* cannot be shown to be the same"):
        merge(["a", "b"])


@pytest.mark.filterwarnings("ignore:wait is not finite")
def test_merged_summaries_have_no_mean_that_leaves_out_many_values(tmp_path, no_plots):
    def waiting(key):
        draw = jax.random.uniform(key)
        return {"wait": jax.numpy.where(draw > 0.5, jax.numpy.inf, draw)}

    run = partial(jaxsem.monte_carlo, waiting, realizations=20, summary_only=True, progress=False)
    for part in range(2):
        run(shard=(part, 2), out=tmp_path / str(part))
    merged = jaxsem.merge(sorted(tmp_path.iterdir()), progress=False)
    assert merged["wait_mean"].isnull() and 0 < merged["wait_count"] == run()["wait_count"]
