"""Real processes: device counts, two hosts on loopback, and kills."""

import os
import random
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr

import jaxsem

OPTIONS = {"attributes": 4, "target": "pmi", "noise": 0.3, "realizations": 7}


@pytest.fixture
def start():
    started = []

    def run(*arguments, devices=1):
        environment = os.environ | {
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(devices),
            "no_proxy": "*",
        }
        command = [sys.executable, *map(str, arguments)]
        started.append(
            subprocess.Popen(
                command, env=environment, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        )
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def finish(*processes):
    outputs = [process.communicate(timeout=200) for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), outputs
    return outputs


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def on_two_hosts(start, *arguments, program=("-m", "jaxsem")):
    with socket.create_server(("127.0.0.1", 0)) as free:
        job = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"]
    return [start(*program, *arguments, *job, f"--process-id={n}", devices=1 + n) for n in (0, 1)]


@pytest.mark.parametrize(
    "layout",
    [*(pytest.param(f"{n} × cpu", marks=pytest.mark.slow) for n in (1, 4)), "3 × cpu in 2 processes"],
)
@pytest.mark.slow
def test_devices_and_hosts_change_no_draw(layout, start, tmp_path):
    command = ["sweep", *flags(OPTIONS), "--out", tmp_path]
    if "processes" in layout:
        assert ["Emergence" in out for out, _ in finish(*on_two_hosts(start, *command))] == [True, False]
    else:
        finish(start("-m", "jaxsem", *command, devices=int(layout[0])))
    result, expected = jaxsem.load_result(tmp_path), jaxsem.sweep(progress=False, **OPTIONS)
    assert result.attrs["device"] == layout
    assert np.array_equal(result["strengths"], expected["strengths"])
    xr.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.slow
def test_hosts_stop_at_an_error_where_one_host_does(start, tmp_path):
    options = OPTIONS | {"attributes": 3, "realizations": 5000, "until_error": 0.01}
    # The looks fall within the calls of both processes.
    finish(*on_two_hosts(start, "sweep", *flags(options), "--chunk-size=100", "--out", tmp_path))
    result = jaxsem.load_result(tmp_path)
    assert 128 < result["stopped_at"].item() < 5000
    xr.testing.assert_allclose(result, jaxsem.sweep(progress=False, **options), atol=1e-5)


@pytest.mark.slow
def test_hosts_share_the_files_of_a_corpus(start, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, text in enumerate(["a b c a d", "e e e b", "d e a f"]):
        (corpus / str(number)).write_text(text)
    finish(*on_two_hosts(start, "count", corpus, "--vocab=4", "--out", tmp_path / "c.npz"))
    assert jaxsem.Counts.load(tmp_path / "c.npz").fingerprint() == jaxsem.count(corpus, vocab=4).fingerprint()


# The second process lags once JAX has started, for longer than Gloo waits for a first exchange.
LAGGING = """
import time
import jax
from jaxsem.cli import main
join = jax.distributed.initialize
jax.distributed.initialize = lambda *job, **more: (join(*job, **more), time.sleep(35 * jax.process_index()))
main()
"""


@pytest.mark.slow
def test_a_process_that_lags_is_waited_for(start, tmp_path):
    (corpus := tmp_path / "corpus").write_text("a b c a d")
    finish(*on_two_hosts(start, "count", corpus, "--out", tmp_path / "c.npz", program=("-c", LAGGING)))
    assert jaxsem.Counts.load(tmp_path / "c.npz").fingerprint() == jaxsem.count(corpus).fingerprint()


# Saves after every call, and then waits, so that a kill finds the study unfinished on any machine.
SLOWED = """
import itertools, time
import numpy as np
from jaxsem.cli import main
time.monotonic = itertools.count(time.monotonic(), 3).__next__
savez = np.savez
np.savez = lambda file, **arrays: (savez(file, **arrays), time.sleep(0.05))
main()
"""


LONG = {"attributes": 2, "target": "pmi", "noise": 0.3, "realizations": 200, "chunk_size": 1}


def chunks(folder):
    return len(list(folder.glob("chunks/[!.]*.npz")))


def kill_after_another_chunk(process, folder, delay, how=signal.SIGKILL):
    saved = chunks(folder)
    while chunks(folder) <= saved:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    time.sleep(delay)
    process.send_signal(how)
    process.wait(30)


def assert_resumes(folder, **more):
    assert not (folder / "result.nc").exists()
    resumed, undisturbed = (jaxsem.sweep(out=out, progress=False, **LONG, **more) for out in (folder, None))
    # A summary's sums are grouped by device, so their last bits depend on the devices.
    xr.testing.assert_allclose(resumed, undisturbed, rtol=1e-12 if more else 0, atol=0)


@pytest.mark.slow
def test_a_sweep_killed_five_times_ends_equal_to_an_undisturbed_one(start, tmp_path):
    rng = random.Random(0)
    for _ in range(5):
        process = start("-c", SLOWED, "sweep", *flags(LONG), "--out", tmp_path)
        kill_after_another_chunk(process, tmp_path, rng.uniform(0, 0.3))
    assert_resumes(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("from_python", [False, True])
def test_ctrl_c_ends_a_study_cleanly_and_says_what_is_saved(from_python, start, tmp_path):
    options = {"attributes": 5, "target": "pmi", "noise": 0.1, "dims": "1..8", "realizations": 900_000}
    if from_python:
        process = start("-c", f"import jaxsem; jaxsem.sweep(**{options}, out={str(tmp_path)!r})", devices=2)
    else:
        process = start("-m", "jaxsem", "sweep", *flags(options), "--out", tmp_path, devices=2)
    kill_after_another_chunk(process, tmp_path, 0.1, signal.SIGINT)
    saved = max(int(path.stem.rpartition("-")[2]) for path in tmp_path.glob("chunks/*.npz"))
    said = process.communicate()[1]
    assert process.returncode == (-signal.SIGINT if from_python else 130)
    assert f"{saved:,} of 900,000 trials are saved in {tmp_path}. Run the same command again" in said
    assert ("Traceback" in said) == from_python


@pytest.mark.slow
def test_a_lost_process_stops_the_other_and_loses_nothing(start, tmp_path):
    leader, other = on_two_hosts(start, "sweep", *flags(LONG), "--out", tmp_path, program=("-c", SLOWED))
    kill_after_another_chunk(other, tmp_path, 0.1)
    assert "Lost contact" in leader.communicate(timeout=200)[1] and leader.returncode == 2
    assert_resumes(tmp_path)


@pytest.mark.slow
def test_sigterm_stops_a_distributed_summary_and_it_resumes(start, tmp_path):
    command = ["sweep", *flags(LONG), "--summary-only", "--out", tmp_path]
    leader, other = on_two_hosts(start, *command, program=("-c", SLOWED))
    kill_after_another_chunk(other, tmp_path, 0.1, signal.SIGTERM)
    leader.terminate()
    assert other.returncode == -signal.SIGTERM and leader.wait(30) in (-signal.SIGTERM, 2)
    assert_resumes(tmp_path, summary_only=True)
