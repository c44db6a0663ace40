import os

import jax
import numpy as np
import pytest

import jaxsem
from jaxsem.system import hosts, machine


@pytest.mark.parametrize(
    "groups, files",
    [
        (
            "0::/job/step",
            {"job/memory.max": "3000", "job/step/memory.max": "max", "cpu.max": "250000 100000"},
        ),
        (
            "5:memory:/slurm/job\n3:cpu,cpuacct:/docker/absent\n1:name=systemd:/\n0::/",
            {
                "memory/slurm/job/memory.limit_in_bytes": "3000",
                "memory/memory.limit_in_bytes": "9223372036854771712",
                "cpu,cpuacct/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/docker/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/docker/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_control_groups_limit_memory_and_cores(groups, files, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "GROUPS", tmp_path)
    assert machine.usable_cores() == 96 and machine.host_memory() > 10**8
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (machine.usable_cores(), machine.host_memory()) == (3, 3000)


@pytest.mark.parametrize(
    "environment, expected",
    [
        ({"CUDA_VISIBLE_DEVICES": "2"}, [0]),
        ({"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_GPUS_PER_TASK": "h100:2"}, [0, 1]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3", "SLURM_NTASKS": "2"}, [0, 1, 2, 3]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),
        ({"CUDA_VISIBLE_DEVICES": "2", "JAX_LOCAL_DEVICE_IDS": "0"}, None),
        ({}, None),
    ],
)
def test_a_slurm_task_takes_the_gpus_that_are_its_own(environment, expected, monkeypatch):
    job, calls = {"SLURM_LOCALID": "2", "SLURM_NTASKS": "8", "SLURM_STEP_NUM_NODES": "2"}, []
    monkeypatch.setattr(os, "environ", job | environment)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **keywords: calls.append(keywords))
    hosts.join(None, None, None)
    assert calls[0]["local_device_ids"] == expected


def test_a_gpus_own_limits_decide_what_eigh_takes(monkeypatch):
    class Card:
        def memory_stats(self):
            return {"bytes_limit": 10**6}

    matrix = jax.numpy.asarray(np.eye(500))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with pytest.raises(jaxsem.JaxsemError, match="at most 24,000 words"):
        jaxsem.sweep(attributes=15, keep=0.8, solver="eigh", dims=4)
    monkeypatch.setattr(jax, "local_devices", lambda: [Card()])
    with pytest.raises(jaxsem.JaxsemError, match="of memory"):
        jaxsem.eigenpairs(matrix)
