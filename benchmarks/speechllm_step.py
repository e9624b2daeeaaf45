"""One training step of a SpeechLLM on cached features, beside transformers with peft."""

import argparse
import sys
from pathlib import Path

from steps import PEERS, compare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with benchmarks/requirements.txt"
    )
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--steps", type=int, default=3, help="timed steps, after one to warm up")
    options = parser.parse_args()
    precision = f"--precision={options.precision}"
    commands = {
        "`speechllm_ssl_feats_librispeech`": [sys.executable, PEERS / "our_speechllm_step.py", precision],
        "transformers, peft": [options.peer_python.absolute(), PEERS / "peft_speechllm_step.py", precision],
    }
    compare(commands, options)


if __name__ == "__main__":
    main()
