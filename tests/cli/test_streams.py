"""Pipes, logs and full disks."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import jaxsem
from jaxsem.system import progress

COUNT = [sys.executable, "-m", "jaxsem", "count"]


def test_a_named_pipe_is_counted(cli):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=["the king rules"], daemon=True).start()
    assert cli("count pipe").code == 0 and jaxsem.Counts.load("counts.npz").size == 3


def test_a_reader_that_goes_away_loses_no_counts(text, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COUNT, text.corpus], cwd=tmp_path, stdout=writer, stderr=writer)
    assert done.returncode == 0 and jaxsem.Counts.load(tmp_path / "counts.npz").size == 16


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="It needs Linux's full device.")
def test_output_to_a_full_disk_is_an_error_after_the_work(text, tmp_path):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COUNT, text.corpus], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2 and "No space left" in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "counts.npz").exists()


def test_a_log_gets_a_line_of_progress_now_and_then(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.01)
    with progress.progress_bar("Trials", 4, True) as advance:
        advance(1)
        for _ in range(1000):
            time.sleep(0.01)
            if "Trials: 25% after" in capsys.readouterr().err:
                return
    pytest.fail("No line was printed.")


def test_a_flag_given_twice_is_refused_and_numbers_may_have_exponents(cli, text):
    assert "Error: --window is given 2 times" in cli(f"count {text.corpus} --window 3 --window 4").err
    assert "--window 10 " in cli(f"count {text.corpus} --vocab 1e20 --window 1e1").out
    assert "1,000" in cli("sweep --attributes 2 --target pmi --noise 0.5 --realizations 1e3 --dry-run").out
