"""Starting TensorFlow quietly. Call this before importing any module that needs it."""

import contextlib
import os
import platform
import sys
import tempfile
from collections.abc import Iterator


def start_tensorflow(threads_per_op: int = 0) -> None:
    """Imports TensorFlow, unless the caller's program already has, in which case its settings stand."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine() == "x86_64":
        # TensorFlow turns oneDNN on only for recent processors, but older ones gain from it too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if threads_per_op:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(threads_per_op))
    with native_logs_hidden():
        import tensorflow as tf

        tf.config.list_physical_devices()
    # On recent GPUs, float32 products would otherwise keep only ten bits.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    tf.get_logger().setLevel("ERROR")


@contextlib.contextmanager
def native_logs_hidden() -> Iterator[None]:
    """TensorFlow's C++ writes some start-up notes to descriptor 2 whatever its log level."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":
        yield
        return
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
