"""Two real workers on loopback, against one process."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import soundfile

from tests.support import TINY, checkpoint, data_flags, demo_rows, last_json, log_records, run_process

CHANGES = [
    *("model.dropout=0", "augmentation.speeds=[0.9,1,1.1]", "features.normalization=global"),
    # A large epsilon keeps Adam from turning the rounding of near-zero gradients into whole steps.
    *("optimizer.epsilon=1e-4", "optimizer.warmup_steps=2", "optimizer.average_epochs=2"),
    "run.checkpoint_minutes=0",
]
# The command, but a worker other than the chief fails if Python writes in the run folder.
WORKER = """
import json, os, sys
from deep_speech.commands import cli

def watch(event, details):
    writes = event in ("os.mkdir", "os.remove", "os.rename") or event == "open" and details[2] & os.O_ACCMODE
    assert not (writes and "two_workers" in str(details[0])), details

if json.loads(os.environ["TF_CONFIG"])["task"]["type"] != "chief":
    sys.addaudithook(watch)
cli.main()
"""
VARIABLES = """
from deep_speech.ds2.recipes import DS2_FAST
from deep_speech.training.running import joined

with joined(DS2_FAST) as workers, workers.strategy.scope():
    import tensorflow as tf

    print([float(tf.Variable(1.0 * workers.rank, dtype=dtype).numpy()) for dtype in ("bfloat16", "float32")])
"""


@contextmanager
def two_workers(arguments, program=WORKER):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = {"chief": first.getsockname()[1], "worker": second.getsockname()[1]}
    cluster = {job: [f"127.0.0.1:{port}"] for job, port in ports.items()}
    with ExitStack() as stack:
        processes = []
        for job in cluster:
            config = json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}})
            process = subprocess.Popen(
                [sys.executable, "-c", program, *arguments],
                env=os.environ | {"TF_CONFIG": config},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def saved_step(folder):
    return checkpoint(folder)[1]["progress"]["step"] if (folder / "checkpoint.safetensors").exists() else 0


def distance(first, second):
    kernels = [name for name in first if name.startswith("weight/") and name.endswith("kernel")]
    return np.linalg.norm([np.linalg.norm(first[name] - second[name]) for name in kernels])


def test_workers_pass_by_a_web_proxy_and_can_hold_a_base_in_bfloat16(monkeypatch):
    """What is trained starts from the chief's values."""
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with two_workers([], VARIABLES) as processes:
            outputs, errors = zip(*(process.communicate(timeout=120) for process in processes), strict=True)
    assert outputs == ("[0.0, 0.0]\n", "[1.0, 0.0]\n"), errors


def test_two_workers_train_as_one_process_does_and_resume_after_one_is_killed(command, tmp_path):
    """Each epoch ends in a batch of one, which leaves a worker idle, and one row is damaged inside."""
    soundfile.write(tmp_path / "nan.wav", np.r_[np.ones(8000), np.nan, np.ones(8000)] / 2, 16000, "FLOAT")
    data = data_flags(tmp_path, [*demo_rows("train", 20), ("nan.wav", "go")], 5)
    flags = ["train", *TINY, *data, "--train_epochs=2", "--precision=float32"]
    flags += [f"--set={change}" for change in CHANGES]
    whole, shared, shrunk = (tmp_path / name for name in ("one_process", "two_workers", "one_device"))

    with two_workers([*flags, f"--model_dir={shared}"]) as (chief, other):
        while saved_step(shared) < 3:
            assert (chief.poll(), other.poll()) == (None, None), (chief.communicate(), other.communicate())
            time.sleep(0.01)
        other.kill()
        output, errors = chief.communicate(timeout=300)
    assert (chief.returncode, output, "Traceback" in errors) == (2, "", False)
    assert "Another worker was lost" in errors
    assert saved_step(shared) < 12
    shutil.copytree(shared, shrunk)
    interrupted = checkpoint(shared)[0]

    with two_workers([*flags, f"--model_dir={shared}"]) as (chief, other):
        (output, errors), (silence, notes) = chief.communicate(timeout=600), other.communicate(timeout=60)
    assert (chief.returncode, other.returncode, silence) == (0, 0, ""), errors + notes
    assert "weights differ" not in errors
    results = {
        shared: last_json(output),
        shrunk: last_json(run_process(*flags, f"--model_dir={shrunk}").stdout),
    }
    starts = [(record["workers"], record["devices"]) for record in log_records(shrunk, "start")]
    assert starts == [(2, 2), (1, 1)]

    wanted = last_json(command(*flags, f"--model_dir={whole}")[1])
    assert (wanted["global_step"], wanted["utterances"], wanted["skipped"]) == (12, 5, 1)
    for key in ("global_step", "utterances", "skipped", "wer", "cer", "averaged_steps"):
        assert results[shared].get(key) == wanted.get(key), key
    for name in ("evaluation/hyp.trn", "skipped.txt"):
        assert (shared / name).read_text() == (whole / name).read_text()
    found, arrays = checkpoint(shared)[0], checkpoint(whole)[0]
    for name, value in arrays.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-3, atol=1e-4, err_msg=name)

    # One device sums in another order than two replicas, and this tiny network magnifies rounding: a
    # learning rate that differs by a millionth moves its kernels by 1e-3 within these steps.
    assert (results[shrunk]["global_step"], results[shrunk]["skipped"]) == (12, 1)
    assert distance(checkpoint(shrunk)[0], arrays) < 0.05 * distance(interrupted, arrays)
