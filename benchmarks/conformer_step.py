"""One training step of the full `conformer_small`, beside SpeechBrain."""

import sys

from steps import PEERS, compare, read_options


def main() -> None:
    options = read_options(__doc__)
    systems = {
        "`conformer_small`": [sys.executable, PEERS / "our_attention_step.py", "--recipe=conformer_small"],
        "SpeechBrain": [options.peer_python.absolute(), PEERS / "speechbrain_conformer_step.py"],
    }
    commands = {
        f"{name}, {precision}": [*command, f"--precision={precision}"]
        for name, command in systems.items()
        for precision in ("bfloat16", "float32")
    }
    compare(commands, options)


if __name__ == "__main__":
    main()
