"""TF_CONFIG and Slurm's variables. Only `await_workers` opens sockets, on ports that are free."""

import json
import os
import socket

import pytest

from deep_speech.core.errors import InputError
from deep_speech.training.cluster import Cluster, await_workers, find_cluster

PAIR = {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}
STEP = {"JOB_ID": 7, "STEP_ID": 0, "STEP_NUM_TASKS": 5}
STEP |= {"STEP_NODELIST": "node[9-10],big07", "STEP_TASKS_PER_NODE": "2(x2),1", "NODEID": 0, "LOCALID": 0}


@pytest.fixture(autouse=True)
def never_connect(monkeypatch):
    monkeypatch.setattr("deep_speech.training.joining._connect", lambda *_: pytest.fail("it tried to join"))


@pytest.fixture
def slurm(monkeypatch):
    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        return find_cluster()

    return set_variables


def tf_config(cluster, job="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})


@pytest.mark.parametrize(("job", "index", "rank"), [("chief", 0, 0), ("worker", 0, 1), ("worker", "1", 2)])
def test_the_chief_comes_first(monkeypatch, job, index, rank):
    monkeypatch.setenv("TF_CONFIG", tf_config(PAIR | {"chief": ["[::1]:3"]}, job, index))
    assert find_cluster() == (("[::1]:3", *PAIR["worker"]), rank)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("{'cluster': {}}", "not a JSON object"),
        ("[]", "not a JSON object"),
        (tf_config(PAIR | {"ps": ["127.0.0.1:3"]}), "the job 'ps'"),
        (tf_config({"worker": ["first", "second"]}), "HOST:PORT"),
        (tf_config({"worker": "127.0.0.1:1,127.0.0.1:2"}), "HOST:PORT"),
        (tf_config({"worker": ["127.0.0.1:1"] * 2}), "twice"),
        (tf_config(PAIR, index=2), "not in its cluster"),
        (json.dumps({"cluster": PAIR}), "not in its cluster"),
    ],
)
def test_a_wrong_tf_config_is_refused(command, monkeypatch, text, why):
    monkeypatch.setenv("TF_CONFIG", text)
    status, _, errors = command("train", "--demo")
    assert (status, "TF_CONFIG" in errors, why in errors) == (2, True, True)


@pytest.mark.parametrize("verb", [["benchmark"], ["train", "--test_only"]])
def test_jobs_for_one_machine_refuse_a_cluster(command, monkeypatch, verb):
    monkeypatch.setenv("TF_CONFIG", tf_config(PAIR))
    status, _, errors = command(*verb, "--demo")
    assert (status, "runs on one machine" in errors) == (2, True)


@pytest.mark.parametrize(
    "variables",
    [
        {"JOB_ID": 7, "NTASKS": 4, "PROCID": 0, "JOB_NODELIST": "node[1-4]"},
        STEP | {"STEP_NUM_TASKS": 1},
    ],
    ids=["sbatch without srun", "one task"],
)
def test_a_process_that_slurm_starts_once_trains_alone(slurm, variables):
    assert slurm(**variables) is None


def test_an_interactive_shell_trains_alone_but_an_srun_typed_in_it_does_not(slurm, monkeypatch, tmp_path):
    """Both have the shell's variable, but only the shell has a terminal."""
    monkeypatch.setattr(os, "ctermid", lambda: tmp_path / "terminal")
    assert len(slurm(**STEP, PTY_PORT=40000).addresses) == 5
    (tmp_path / "terminal").touch()
    assert slurm() is None


@pytest.mark.parametrize("text", ["{}", tf_config({"chief": ["127.0.0.1:1"]}, "chief")])
def test_a_tf_config_without_others_overrules_slurm(slurm, monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    assert slurm(**STEP) is None


def test_a_missing_worker_and_a_taken_port_are_named(monkeypatch):
    monkeypatch.setattr("deep_speech.training.cluster.JOIN_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as present, socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as own:
            addresses = tuple(f"127.0.0.1:{each.getsockname()[1]}" for each in (own, present, absent))
            with pytest.raises(InputError, match="cannot have its port"):
                await_workers(Cluster(addresses, 0))
        await_workers(Cluster(addresses[:2], 0))
        with pytest.raises(ConnectionError, match=rf"Worker 2 \({addresses[2]}\) has not answered"):
            await_workers(Cluster(addresses, 0))


def test_each_slurm_task_gets_an_address_on_its_own_node(slurm, monkeypatch):
    """The nodes are not in the order of their names, the tasks are dealt in turn, and there is no GPU."""
    other_steps = {slurm(**STEP | change).addresses for change in ({}, {"JOB_ID": 8}, {"STEP_ID": 1})}
    assert len(other_steps) == 3
    monkeypatch.setenv("DEEP_SPEECH_PORT", "100")
    addresses = ("node9:100", "node9:101", "node10:100", "node10:101", "big07:100")
    for task, (node, local, rank) in enumerate([(0, 0, 0), (1, 0, 2), (2, 0, 4), (0, 1, 1), (1, 1, 3)]):
        assert slurm(PROCID=task, NODEID=node, LOCALID=local) == (addresses, rank)
    with pytest.raises(InputError, match="Set TF_CONFIG instead"):
        slurm(STEP_NODELIST="rack[1-2]node[1-2]")
