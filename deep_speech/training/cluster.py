"""Which machines train together, as TF_CONFIG or Slurm says."""

import json
import os
import re
import socket
import time
from typing import NamedTuple

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.errors import InputError

EXAMPLE = '{"cluster": {"worker": ["first:20000", "second:20000"]}, "task": {"type": "worker", "index": 0}}'
JOBS = ("chief", "worker")
JOIN_SECONDS, CALL_SECONDS = 600, 5
PORT_VARIABLE = "DEEP_SPEECH_PORT"
# Below the ports that Linux gives to outgoing connections.
FIRST_PORT, PORT_BLOCKS, PORTS_IN_BLOCK = 16000, 997, 16


class Cluster(NamedTuple):
    addresses: tuple[str, ...]  # HOST:PORT of each worker, the chief first
    rank: int  # this process's place among them

    def name(self, rank: int) -> str:
        return f"{rank} ({self.addresses[rank]})"

    def places(self) -> list[tuple[str, int]]:
        parts = (address.rsplit(":", 1) for address in self.addresses)
        return [(host.strip("[]"), int(port)) for host, port in parts]


def find_cluster(threads_per_op: int = 0) -> Cluster | None:
    """None for a process that trains alone, which then has not had to start TensorFlow."""
    if text := os.environ.get("TF_CONFIG", "").strip():
        return _from_tf_config(text)
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") == "1" or _is_in_slurm_shell():  # only srun sets it
        return None
    start_tensorflow(threads_per_op)
    try:
        return _from_slurm()
    except (KeyError, IndexError, ValueError) as error:
        raise InputError(
            f"Slurm's variables do not say where the tasks of this step run ({error}). "
            "Set TF_CONFIG instead: see docs/distributed.md."
        ) from None


def refuse_cluster(job: str) -> None:
    """Or every worker would do all of the job, and write the same files."""
    if cluster := find_cluster():
        raise InputError(
            f"{job} runs on one machine, but this is one of {len(cluster.addresses)} workers. "
            "Start it once, without TF_CONFIG or with `srun --ntasks=1`."
        )


def await_workers(cluster: Cluster) -> None:
    """Until every port answers. TensorFlow's own wait has no end, heeds no signal and names nobody."""
    places = cluster.places()
    both = socket.has_dualstack_ipv6()  # on every interface, as TensorFlow's server that takes over the port
    try:
        listener = socket.create_server(
            ("", places[cluster.rank][1]),
            family=socket.AF_INET6 if both else socket.AF_INET,
            backlog=socket.SOMAXCONN,
            dualstack_ipv6=both,
        )
    except OSError as error:
        raise InputError(
            f"Worker {cluster.name(cluster.rank)} cannot have its port: {error.strerror}. "
            f"Name another in TF_CONFIG or, under Slurm, in {PORT_VARIABLE}."
        ) from None
    deadline = time.monotonic() + JOIN_SECONDS
    with listener:
        for rank, place in enumerate(places):
            while rank != cluster.rank and (trouble := _call(place)):
                if time.monotonic() > deadline:
                    raise ConnectionError(
                        f"Worker {cluster.name(rank)} has not answered in {JOIN_SECONDS} s: {trouble}. "
                        "See that it has started, and that no firewall closes its port."
                    )
                time.sleep(0.2)


def _call(place: tuple[str, int]) -> OSError | None:
    try:
        socket.create_connection(place, CALL_SECONDS).close()
    except OSError as error:
        return error
    return None


def _from_tf_config(text: str) -> Cluster | None:
    def refusal(why: str) -> InputError:
        return InputError(f"TF_CONFIG {why}. It should be like {EXAMPLE}")

    try:
        config = json.loads(text)
        jobs, task = dict(config.get("cluster", {})), dict(config.get("task", {}))
    except (ValueError, TypeError, AttributeError) as error:
        raise refusal(f"is not a JSON object with a cluster and a task ({error})") from None
    for job, addresses in jobs.items():
        if job not in JOBS:
            raise refusal(f"has the job {job!r}, but only {' and '.join(JOBS)} train")
        if not isinstance(addresses, list) or not all(map(_is_address, addresses)):
            raise refusal(f"gives the job {job!r} {addresses!r}, which is not a list of HOST:PORT")
    places = {(job, str(at)): address for job in JOBS for at, address in enumerate(jobs.get(job, ()))}
    if len(set(places.values())) < len(places):
        raise refusal("names an address twice, but each worker needs its own")
    if len(places) < 2:
        return None
    if (own := (str(task.get("type")), str(task.get("index")))) not in places:
        raise refusal(f"has the task {json.dumps(task)}, which is not in its cluster")
    return Cluster(tuple(places.values()), list(places).index(own))


def _is_address(text: object) -> bool:
    found = re.fullmatch(r"[^\s/,]+:(\d{1,5})", str(text))
    return found is not None and 0 < int(found[1]) < 2**16


def _is_in_slurm_shell() -> bool:
    """Under `srun --pty` only the first task gets a shell to type a command in.

    The tasks of an srun that is typed in such a shell inherit the variable, but not the terminal.
    """
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY))
    except OSError:
        return False
    return True


def _from_slurm() -> Cluster:
    """SlurmClusterResolver itself fails without GPUs, and takes the wrong host for a rank where the tasks
    are dealt out in turn or node10 sorts before node9.
    """
    from tensorflow.python.distribute.cluster_resolver import slurm_cluster_resolver as slurm

    variables = os.environ
    hosts = slurm.expand_hostlist(variables["SLURM_STEP_NODELIST"])
    counts = slurm.expand_tasks_per_node(variables["SLURM_STEP_TASKS_PER_NODE"])
    # Jobs and steps that share a node should not share a port.
    block = (31 * int(variables["SLURM_JOB_ID"]) + int(variables["SLURM_STEP_ID"])) % PORT_BLOCKS
    port = int(variables.get(PORT_VARIABLE) or FIRST_PORT + PORTS_IN_BLOCK * block)
    addresses = tuple(
        f"{host}:{port + task}" for host, count in zip(hosts, counts, strict=True) for task in range(count)
    )
    own = f"{hosts[int(variables['SLURM_NODEID'])]}:{port + int(variables['SLURM_LOCALID'])}"
    return Cluster(addresses, addresses.index(own))
