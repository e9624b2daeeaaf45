"""One training step of the full `rnn_lm` and `transformer_lm`, beside SpeechBrain."""

import argparse
import sys
from pathlib import Path

from steps import PEERS, compare

RECIPES = ("rnn_lm", "transformer_lm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with benchmarks/requirements.txt"
    )
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=10, help="a sentence has 4 tokens for each")
    parser.add_argument("--steps", type=int, default=3, help="timed steps, after one to warm up")
    options = parser.parse_args()
    for recipe in options.recipes:
        flags = [f"--recipe={recipe}", f"--precision={options.precision}"]
        commands = {
            f"`{recipe}`": [sys.executable, PEERS / "our_lm_step.py", *flags],
            "SpeechBrain": [options.peer_python.absolute(), PEERS / "speechbrain_lm_step.py", *flags],
        }
        compare(commands, options)


if __name__ == "__main__":
    main()
