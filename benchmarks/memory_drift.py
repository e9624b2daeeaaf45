"""Trains for half an hour, and reports how far resident memory moved over the last 25 minutes.

python -m benchmarks.memory_drift [--minutes=30] -- --recipe=ds2_fast --train_data_dir=train.tsv

What follows `--` goes to `train`. The status is 1 if the spread is over 5%.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure, memory_spread

WARM_UP_SHARE, ALLOWED_SPREAD = 1 / 6, 0.05
LEAST_SHARE_RUN = 0.9  # a run stops a little early, to leave time for its last evaluation


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("flags", nargs="+", help="the flags of `train`")
    options = parser.parse_args()
    limits = [f"--max_minutes={options.minutes}", "--train_epochs=1000000", "--set=run.patience=null"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "deep_speech", "train", *options.flags, *limits]
        result = measure([*command, f"--model_dir={folder}"], Path.cwd())
    seconds, resident = 60 * options.minutes, result["resident"]
    spread = memory_spread(resident, WARM_UP_SHARE * seconds)
    if not spread or result["process_seconds"] < LEAST_SHARE_RUN * seconds:
        raise SystemExit(f"The run ended after {result['process_seconds']:.0f} s. Leave out what stopped it.")

    by_minute: dict[int, float] = {}
    for moment, gigabytes in resident:
        by_minute[int(moment // 60)] = max(gigabytes, by_minute.get(int(moment // 60), 0))
    figures = {key: result[key] for key in ("global_step", "process_seconds", "peak_gigabytes")}
    print(json.dumps(figures | spread | {"highest_by_minute": list(by_minute.values())}))
    raise SystemExit(spread["spread"] > ALLOWED_SPREAD)


if __name__ == "__main__":
    main()
