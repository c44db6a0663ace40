"""Lets the processes of one `jax.distributed` job work as a group. A lone process is a group of one."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType
from typing import TypeVar

import numpy as np

from ..errors import JaxsemError, LostContact, require

Arrays = dict[str, np.ndarray]
Plain = TypeVar("Plain")
# How long a process waits for a slower one. One that has died is noticed much sooner.
WAIT_SECONDS = 7 * 24 * 3600
WAIT_FLAG = "--xla_cpu_collective_timeout_seconds"


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Join a multi-host job. With no arguments, JAX detects Slurm, Open MPI or a TPU pod."""
    import jax

    require(sys.platform != "win32", "JAX cannot exchange data between processes on Windows. Use WSL2.")
    given = [value is not None for value in (coordinator, processes, process_id)]
    remedy = "Give --coordinator HOST:PORT, --processes and --process-id together."
    require(all(given) or not any(given), remedy)
    if coordinator is not None and processes is not None and process_id is not None:
        require(0 <= process_id < processes, f"--process-id must be from 0 to {processes - 1}.")
        port = coordinator.rpartition(":")[2]
        require(port.isdigit(), f"--coordinator must be HOST:PORT; got {coordinator}.")
    else:
        _check_slurm(os.environ)
    # XLA reads this only from its flags. By default an exchange waits half an hour.
    if WAIT_FLAG not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {WAIT_FLAG}={WAIT_SECONDS}".strip()
    # By default JAX listens on every interface. A job on one machine has no need to be reachable.
    on_loopback = (coordinator or "").startswith(("localhost:", "127.", "[::1]:"))
    # That service swallows SIGTERM, so that kill, timeout and scancel would not stop a run.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            local_device_ids=None if coordinator else _slurm_devices(os.environ),
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator if on_loopback else None,
        )
    except (ValueError, RuntimeError) as error:
        raise JaxsemError(f"Could not join a multi-host job ({error}). {remedy}") from error


def _check_slurm(environment: Mapping[str, str]) -> None:
    """Refuse the Slurm jobs in which JAX would not find its first host."""
    nodes = environment.get("SLURM_STEP_NODELIST")
    require(
        nodes or "SLURM_JOB_ID" not in environment or "OMPI_COMM_WORLD_SIZE" in environment,
        "Under Slurm, --distributed needs srun to start the processes: srun jaxsem sweep --distributed.",
    )
    # JAX drops what follows the brackets, and would wait five minutes for a host that does not exist.
    if nodes and re.match(r"[^,\[]*\[[^\]]*\][^,]", nodes) and not environment.get("JAX_COORDINATOR_ADDRESS"):
        first = re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).split(",")[0]
        raise JaxsemError(
            f"JAX cannot read the list of nodes {nodes}. Set JAX_COORDINATOR_ADDRESS to the first node and a "
            f"free port, such as {first}:61234."
        )


def _slurm_devices(environment: Mapping[str, str]) -> list[int] | None:
    """Return all the GPUs that a Slurm task sees, if they are its own. Otherwise JAX chooses.

    JAX takes the GPU numbered as the task is on its node. That one does not exist if each task sees only its
    own, and it leaves the others idle if a node has one task.
    """
    visible = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    if not visible or "SLURM_LOCALID" not in environment or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    count = len(visible.split(","))
    is_alone = environment.get("SLURM_NTASKS", "") == environment.get("SLURM_STEP_NUM_NODES")
    is_bound = count == 1 or environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2] == str(count)
    return list(range(count)) if is_alone or is_bound else None


def _distributed_jax() -> ModuleType | None:
    """Return JAX if a job was joined. Counting has no other use for it, and saves the import."""
    jax = sys.modules.get("jax")
    return jax if jax is not None and jax.distributed.is_initialized() else None


def group_size() -> int:
    return jax.process_count() if (jax := _distributed_jax()) else 1


def rank() -> int:
    return jax.process_index() if (jax := _distributed_jax()) else 0


def _allgather_rows(row: np.ndarray) -> np.ndarray:
    """Return every process's row. JAX's `process_allgather` would need as many devices on each host."""
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    # The rows go between CPUs, since NCCL may not reach a GPU that belongs to another task of its node.
    backend = "cpu" if "cpu" in (jax.config.values["jax_platforms"] or "cpu") else None
    devices = [jax.local_devices(process, backend)[0] for process in range(group_size())]
    mesh = Mesh(np.array(devices), ("process",))
    rows = jax.make_array_from_process_local_data(NamedSharding(mesh, PartitionSpec("process")), row[None])
    replicated = jax.device_put(rows, NamedSharding(mesh, PartitionSpec()))
    return np.asarray(replicated.addressable_data(0))


@cache
def _connect() -> None:
    """Wait for all processes, and then make the first exchange, for which Gloo allows only 30 seconds."""
    from jax._src.distributed import global_state  # JAX has no public barrier that does without Gloo.

    assert global_state.client is not None
    global_state.client.wait_at_barrier("jaxsem", 1000 * WAIT_SECONDS)
    try:
        _allgather_rows(np.zeros(1, np.int32))
    except (RuntimeError, ValueError) as error:
        raise LostContact(
            f"The processes cannot reach each other ({str(error).splitlines()[0]}). Each listens on a free "
            "port, at the address that its host's name has there. That must not be a loopback address, and "
            "no firewall may close the port."
        ) from error


def _allgather_bytes(payload: bytes) -> list[bytes]:
    try:
        _connect()
        lengths = _allgather_rows(np.array([len(payload)], np.int32))[:, 0]
        # Padding to a power of two keeps the number of compiled shapes small.
        padded_length = 1 << int(lengths.max()).bit_length()
        padded = np.frombuffer(payload.ljust(padded_length, b"\0"), np.uint8)
        return [row[:length].tobytes() for row, length in zip(_allgather_rows(padded), lengths, strict=True)]
    except (RuntimeError, ValueError) as error:
        raise LostContact(
            f"Lost contact with another process ({str(error).splitlines()[0]}). Start all of them again: "
            "finished chunks of a study are kept."
        ) from error


def gather(work: Callable[[], Arrays]) -> list[Arrays]:
    """Run `work` in every process, and give each all the results. An error in one is raised in all."""
    if group_size() == 1:
        return [work()]
    packed = io.BytesIO()
    try:
        np.savez(packed, **work())  # type: ignore[arg-type]
    except JaxsemError as error:
        packed.write(b"!" + str(error).encode())
    payloads = _allgather_bytes(packed.getvalue())
    for payload in payloads:
        require(payload[:1] != b"!", payload[1:4000].decode(errors="replace"))
    return [dict(np.load(io.BytesIO(payload))) for payload in payloads]


def agree(work: Callable[[], Plain]) -> list[Plain]:
    """Do what `gather` does, for values that JSON can hold."""
    results = gather(lambda: {"json": np.frombuffer(json.dumps(work()).encode(), np.uint8)})
    return [json.loads(result["json"].tobytes()) for result in results]


def on_leader(work: Callable[[], Plain]) -> Plain:
    """Run `work` in process 0, the one that writes, and give every process its result or its error."""
    return agree(lambda: [work()] if rank() == 0 else [])[0][0]
