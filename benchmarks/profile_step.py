"""Where one of the toolkit's benchmarks spends its time, and how near it is to the processor's ceiling.

    python benchmarks/profile_step.py benchmarks/peers/our_lm_step.py --recipe=rnn_lm --seconds=10

All runs on one thread, and rates are by processor time, so other jobs disturb them little. The arithmetic
is that of the products and convolutions that oneDNN ran, counted from the shapes in its log.
"""

import argparse
import math
import os
import re
import runpy
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from unittest.mock import patch

import numpy as np

CEILING_SIZE = 2048
OPERATION = re.compile(r"[^:]+:(_Mkl)?(Native)?(?P<kind>\w+)")

Work = Callable[[], object]


def processor_seconds(work: Work) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def matrix_product_rate(dtype: str) -> float:
    """FLOP in a second of processor time, at best."""
    import tensorflow as tf

    matrix = tf.cast(tf.random.normal([CEILING_SIZE, CEILING_SIZE]), dtype)
    return 2 * CEILING_SIZE**3 / min(processor_seconds(lambda: matrix @ matrix) for _ in range(4))


def time_by_operation(work: Work) -> Counter[str]:
    """Picoseconds, by the kind of operation."""
    import tensorflow as tf
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            work()
        trace = XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    times: Counter[str] = Counter()
    for plane in trace.planes:
        for event in (event for line in plane.lines for event in line.events):
            if found := OPERATION.fullmatch(plane.event_metadata[event.metadata_id].name):
                times[found["kind"]] += event.duration_ps
    return times


def arithmetic(log: Iterable[str]) -> float:
    """The FLOP in lines of oneDNN's log."""
    total = 0.0
    for *fields, problem, _ in (line.split(",") for line in log if ",exec," in line):
        if {"gemm_api", "matmul"} & {*fields}:  # as in 8x300x64:8x64x300
            first, second = ([*map(int, shape.split("x"))] for shape in problem.split(":")[:2])
            total += (
                2
                * math.prod(map(max, first[:-2], second[:-2], strict=False))
                * math.prod(first[-2:])
                * second[-1]
            )
        elif {"convolution", "inner_product"} & {*fields}:  # as in mb2_ic64oc64_ih50oh24kh3...
            sizes = {name: int(size) for name, size in re.findall(r"([a-z]+)(\d+)", problem)}
            factors = (sizes.get(name, 1) for name in ("mb", "ic", "oc", "oh", "ow", "kh", "kw"))
            total += 2 * math.prod(factors) / sizes.get("g", 1)
    return total


def report(work: Work, log: Path) -> str:
    work()  # which traces the graphs
    first = log.stat().st_size
    seconds = processor_seconds(work)
    lines = log.read_text()[first:].splitlines()
    flop = arithmetic(lines)
    dtype = "bfloat16" if arithmetic(line for line in lines if "bf16" in line) > flop / 2 else "float32"
    ceiling = matrix_product_rate(dtype)
    kinds = time_by_operation(work)
    shares = ", ".join(f"{kind} {spent / kinds.total():.1%}" for kind, spent in kinds.most_common(12))
    return (
        f"{flop / 1e9:.0f} GFLOP in {seconds:.2f} s of processor time: {flop / seconds / ceiling:.0%} "
        f"of this processor's {ceiling / 1e9:.0f} GFLOP/s in {dtype}.\n{shares}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("script", type=Path, help="a step, search or transcription among peers/our_*.py")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="the script's own")
    options = parser.parse_args()
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", ONEDNN_VERBOSE="profile_exec")
    sys.argv, sys.path[0] = [str(options.script), *options.flags], str(options.script.parent)

    with tempfile.NamedTemporaryFile() as log, os.fdopen(os.dup(1), "w") as output:
        os.dup2(log.fileno(), 1)  # where oneDNN writes

        def profile(work: Work, *_: object) -> None:
            print(report(work, Path(log.name)), file=output)

        def profile_transcription(transcribe: Callable, audio: str) -> None:
            clips = list(np.load(audio).values())
            profile(lambda: transcribe(clips))

        with (
            patch("ds2_workload.report_step_time", profile),
            patch("search_workload.report_search_time", profile),
            patch("transcription_workload.report_transcription_time", profile_transcription),
        ):
            runpy.run_path(str(options.script), run_name="__main__")


if __name__ == "__main__":
    main()
