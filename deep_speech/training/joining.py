"""Joining the other workers, and ending cleanly when one of them fails or is lost."""

import faulthandler
import json
import logging
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.distribute import collective_all_reduce_strategy, cross_device_utils
from tensorflow.python.eager.context import context  # the coordination service has no public interface

from deep_speech.core import settings
from deep_speech.core.backend import native_logs_hidden
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.training.cluster import JOIN_SECONDS, Cluster, await_workers
from deep_speech.training.devices import take_gpus
from deep_speech.training.identity import Identity
from deep_speech.training.workers import SAME_COMMAND, Workers

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 30
GROUP_KEY = 2**30  # the strategy counts its own groups from 1
SHORT_BYTES = 256  # a message this short takes one exchange
REASON_CHARACTERS = 600  # gRPC cuts long errors short
LOST = (tf.errors.UNAVAILABLE, tf.errors.DEADLINE_EXCEEDED, tf.errors.ABORTED, tf.errors.CANCELLED)
_REASON = re.compile(r"<reason>(.*?)</reason>", re.DOTALL)


@contextmanager
def join(cluster: Cluster, recipe: Recipe) -> Iterator[Workers]:
    """An error that leaves the block on one worker ends it on all. They leave it together otherwise."""
    workers = _connect(cluster, recipe.run.num_gpus)
    package = logging.getLogger("deep_speech")
    level = package.level
    if not workers.is_chief:
        logger.info("The chief, worker %s, reports on the run.", cluster.name(0))
        package.setLevel(logging.ERROR)
    try:
        workers.agree(partial(_command, recipe), SAME_COMMAND)
        yield workers
        workers.wait()
    except BaseException as error:
        if isinstance(error, tf.errors.OpError) and (failure := _failure_elsewhere(error)):
            raise failure from None
        why = str(error) if isinstance(error, InputError | OSError) else repr(error)
        reason = f"Worker {cluster.name(cluster.rank)} has stopped: {why[:REASON_CHARACTERS]}"
        with suppress(tf.errors.OpError):  # another has been quicker
            context().report_error_to_cluster(tf.errors.ABORTED, f"<reason>{reason}</reason>")
        raise
    finally:
        package.setLevel(level)


def _command(recipe: Recipe) -> dict[str, Any]:
    """All but where the data lies."""
    plain = settings.flatten(settings.to_plain(recipe))
    limits = {key: value for key, value in plain.items() if key.startswith("run.")}
    releases = {"deep-speech": version("deep-speech"), "TensorFlow": tf.__version__}
    return releases | limits | Identity(recipe, "", None).facts()


def _failure_elsewhere(error: tf.errors.OpError) -> Exception | None:
    if reason := _REASON.search(error.message):
        return InputError(reason[1])
    if error.error_code not in LOST:
        return None
    return ConnectionError(
        "Another worker was lost: it was killed, or its machine or the network failed. Start the job again, "
        f"on any number of workers, to resume from the last checkpoint.\nTensorFlow says: {_brief(error)}"
    )


@cache  # a process can join only once
def _connect(cluster: Cluster, num_gpus: int) -> Workers:
    count, name = len(cluster.addresses), cluster.name(cluster.rank)
    logger.info(f"This is worker {name} of {count}. Waiting up to {JOIN_SECONDS} s for the others.")
    await_workers(cluster)
    gpus, on_sigterm = len(take_gpus(num_gpus)), signal.getsignal(signal.SIGTERM)
    # TensorFlow would wait for ever, and hold Python's lock, for a worker that is lost in this moment.
    errors = os.dup(2)  # as 2 itself is about to be hidden
    faulthandler.dump_traceback_later(JOIN_SECONDS, exit=True, file=errors)
    try:
        with native_logs_hidden():
            strategy = _start_strategy(cluster, gpus)
    except RuntimeError:
        raise InputError(
            "This program has used TensorFlow already, so it cannot join other workers. Train first."
        ) from None
    except tf.errors.OpError as error:
        raise ConnectionError(
            f"Worker {name} could not join the others. Give all the same cluster, and start the job again."
            f"\nTensorFlow says: {_brief(error)}"
        ) from None
    finally:
        faulthandler.cancel_dump_traceback_later()
        os.close(errors)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # TensorFlow has taken it, and would ignore it
    return Workers(cluster.rank, count, partial(_exchange, count), strategy)


def _start_strategy(cluster: Cluster, gpus: int) -> tf.distribute.Strategy:
    # gRPC would call the other workers through the proxy that a cluster sets for the web.
    direct = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy", ""))  # noqa: SIM112
    hosts = [direct, *(host for host, _ in cluster.places())]
    os.environ["no_grpc_proxy"] = ",".join(filter(None, hosts))  # noqa: SIM112
    job = collective_all_reduce_strategy.coordination_config_pb2.CoordinatedJob
    context().configure_coordination_service(
        "standalone",
        "/job:worker/task:0",
        cluster_register_timeout_in_ms=1000 * JOIN_SECONDS,
        heartbeat_timeout_in_ms=1000 * SILENCE_SECONDS,
        coordinated_jobs=[job(name="worker", num_tasks=len(cluster.addresses))],
    )
    # Each fresh key costs a call to the chief. Fixed ones are safe, as all workers trace in the same order.
    cross_device_utils.CollectiveReplicaLauncher._prefer_unique_instance_key = False
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec({"worker": list(cluster.addresses)}),
        task_type="worker",
        task_id=cluster.rank,
        num_accelerators={"GPU": gpus},
    )
    options = tf.distribute.experimental.CommunicationOptions(implementation="NCCL" if gpus else "RING")
    strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver, options)
    usual = strategy.extended._get_variable_creator_initial_value
    strategy.extended._get_variable_creator_initial_value = partial(_first_value, usual)
    return strategy


def _first_value(from_chief: Callable, replica_id: int, **variable: Any) -> Any:
    """TensorFlow cannot broadcast bfloat16. Only a frozen base has it, and each worker loads that itself."""
    if replica_id == 0 and variable.get("dtype") == tf.bfloat16:
        return variable["initial_value"]
    return from_chief(replica_id=replica_id, **variable)


def _exchange(count: int, message: Any) -> list[Any]:
    """As JSON, so that nothing a worker receives can run code."""
    text = json.dumps(message).encode()
    heads = _gather(count, len(text).to_bytes(8, "little") + text[: SHORT_BYTES - 8], SHORT_BYTES)
    longest = max(int.from_bytes(head[:8], "little") for head in heads)
    if longest <= SHORT_BYTES - 8:
        return [json.loads(head[8:]) for head in heads]
    return [json.loads(each) for each in _gather(count, text, 1 << longest.bit_length())]


def _gather(count: int, data: bytes, size: int) -> list[bytes]:
    """Each worker's data, padded with spaces to `size`, a power of two. A key stands for one shape."""
    with tf.device("CPU:0"):
        gathered = tf.raw_ops.CollectiveGatherV2(
            input=np.frombuffer(data.ljust(size), "<i4"),
            group_size=count,
            group_key=GROUP_KEY,
            instance_key=GROUP_KEY + size.bit_length(),
            ordering_token=[],
        )
    return [row.tobytes() for row in gathered.numpy().reshape(count, -1)]


def _brief(error: tf.errors.OpError) -> str:
    lines = error.message.rpartition("Collective ops is aborted by: ")[2].splitlines()
    return " ".join(line for line in lines[:3] if not line.startswith("The error could be"))[:400]
