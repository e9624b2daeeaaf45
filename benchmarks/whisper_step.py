"""One training step of `whisper_lora` on whisper-tiny, beside transformers with peft.

Both sides have the full 30 s of context. The last row is the recipe's default, a short one.
"""

import sys

from steps import PEERS, compare, make_parser


def main() -> None:
    options = make_parser(__doc__).parse_args()
    ours = [sys.executable, PEERS / "our_whisper_step.py"]
    commands = {
        "`whisper_lora`, full context": [*ours, "--context=full"],
        "transformers with peft": [options.peer_python.absolute(), PEERS / "peft_whisper_step.py"],
        "`whisper_lora`, short context": [*ours, "--context=short"],
    }
    compare(commands, options)


if __name__ == "__main__":
    main()
