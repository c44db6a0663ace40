"""In shards, in parts of its grid, or grown by a value, a sweep equals one undisturbed run."""

import json
import shutil
from functools import partial
from pathlib import Path

import jax
import pytest
from matplotlib import image

import jaxsem
from tests.released.cases import FIXTURES
from tests.trivial import assert_same_study, merge

SWEEP = {"attributes": 3, "target": "pmi", "noise": [0.3, 1], "realizations": 5, "noise_seeds": 2}


def sweep(out=None, **options):
    return jaxsem.sweep(out=out, progress=False, **SWEEP | options)


@pytest.mark.slow
@pytest.mark.parametrize("summary_only", [False, True])
def test_three_shards_of_a_sweep_merge_into_one_run(summary_only, here, computed, capsys):
    study = partial(sweep, summary_only=summary_only, chunk_size=1)
    shards = [study(f"part{index}", shard=f"{index}/3") for index in range(3)]
    count = len(computed)
    whole = study("undivided")
    assert len(computed) == 2 * count
    jaxsem.report(shards[2])
    assert "of 2 realizations" in (printed := capsys.readouterr().out) and "*" not in printed
    if not summary_only:
        trial = jaxsem.rebuild_trial(shards[2], 4, noise=1)
        assert trial.model.strengths.tolist() == whole["strengths"][4].values.tolist()
    assert_same_study(merge(["part2", "part0", "part1", "part0"], out="whole"), whole)
    assert_same_study(jaxsem.load_result("whole"), whole)
    with pytest.raises(jaxsem.JaxsemError, match="lack the realizations 1 to 2 at every point"):
        merge(["part0", "part2"])
    computed.clear()
    assert_same_study(study("whole"), whole)
    assert summary_only or not computed


@pytest.mark.slow
@pytest.mark.parametrize("summary_only", [False, True])
def test_sweeps_merge_and_grow_along_axes_that_they_did_not_show(summary_only, here, computed):
    study = partial(sweep, summary_only=summary_only, noise=0.3, dims="1..4", chunk_size=1)
    parts = [study(f"d{d}", attributes=d) for d in (3, 2)]
    assert "attributes" not in parts[0].dims
    merged = merge(["d3", "d2"])
    computed.clear()
    grown = study("d3", attributes=[3, 2])
    assert len(computed) == 10
    assert_same_study(grown, whole := study(attributes=[3, 2]))
    assert_same_study(merged, whole)


@pytest.mark.slow
def test_a_sweep_grows_by_a_target_and_a_varied_value_also_with_own_code(here, computed):
    def measure(trial, key):
        return {"top": trial.spectrum.values[0], "draw": jax.random.uniform(key)}

    study = partial(sweep, noise=0.3, dims=3, realizations=2, noise_seeds=1, measure=measure)
    study("out", target="ratio", vary={"asymmetry": [1]})
    grown = study("out", target="ratio,pmi", vary={"asymmetry": [0.5, 1]})
    assert len(computed) == 8
    assert_same_study(grown, study(target="ratio,pmi", vary={"asymmetry": [0.5, 1]}))
    draws = grown["draw"].values.reshape(4, 2)
    assert (draws == draws[0]).all() and draws[0, 0] != draws[0, 1]
    assert jaxsem.table(grown)["top_mean"].tolist() == pytest.approx(
        grown["top"].mean("realization").values.ravel()
    )
    assert "top_se" in Path("out/summary.csv").read_text()
    with pytest.raises(jaxsem.JaxsemError, match="different study"):
        study(
            "out", target="ratio,pmi,mstar", vary={"asymmetry": [0.5, 1]}, measure=lambda trial: {"top": 1.0}
        )


def test_the_folder_that_differs_is_named_beside_one_that_it_differs_from(here):
    for folder, pairs in (("few", [100]), ("exact", None), ("many", [1000])):
        stored = jaxsem.load_result(FIXTURES / "fa10467" / "pairs")
        options = json.loads(stored.options) | {"pairs": pairs}
        Path(folder).mkdir()
        stored.assign_attrs(options=json.dumps(options)).to_netcdf(
            Path(folder, "result.nc"), engine="h5netcdf"
        )
    for folders in (["exact", "few"], ["few", "exact"], ["few", "many", "exact"]):
        with pytest.raises(jaxsem.JaxsemError, match="^(exact and few|few and exact) hold different studies"):
            merge(folders)


def test_the_result_of_another_command_is_named_by_that_command():
    with pytest.raises(jaxsem.JaxsemError, match="holds a result of analyze. Only those of sweep, "):
        merge([FIXTURES / "fa10467" / "analyze"])


@pytest.mark.slow
def test_the_commands_merge_and_report(cli):
    for index in range(2):
        line = f"sweep --attributes 2 --target pmi --noise 0.3,1 --realizations 3 --shard {index}/2"
        assert cli(f"{line} --out part{index}").code == 0
    merged = cli("merge part0 part1 --out whole")
    assert "3 realizations" in merged.out and "Wrote result.nc" in merged.err
    assert "one of the folders to merge" in cli("merge part0 part1 --out part1").err
    Path("part1/result.nc").unlink()
    assert "part1 is not finished" in cli("merge part0 part1").err

    assert cli("report whole").out == merged.out
    first = image.imread("whole/report.png")
    assert cli("report whole --plot heatmap --x dim --y noise --value accuracy").code == 0
    assert not (image.imread("whole/report.png") == first).all()
    assert "Each cell has the peak" in cli("report whole --col noise --col-wrap 1 --out own.pdf").out
    assert (
        Path("own.pdf").read_bytes().startswith(b"%PDF")
        and "--force" in cli("report whole --out own.pdf").err
    )
    shutil.copy("own.pdf", "whole/report.png")
    assert "--force" in cli("report whole").err
    assert cli("report whole --force --row noise --hue target").code == 0
    assert "figure must be one of accuracy" in cli("report whole --plot nothing").err
