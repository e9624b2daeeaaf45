"""One training step of the full `rnn_lm` and `transformer_lm`, beside SpeechBrain."""

import sys

from steps import PEERS, compare, make_parser

RECIPES = ("rnn_lm", "transformer_lm")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    parser.set_defaults(batch=16, seconds=10)  # a sentence has 4 tokens for each second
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
