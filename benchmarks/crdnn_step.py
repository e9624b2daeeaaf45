"""One training step of the full `crdnn_1000`, beside SpeechBrain."""

import sys

from steps import PEERS, compare, read_options


def main() -> None:
    options = read_options(__doc__)
    systems = {
        "`crdnn_1000`": [sys.executable, PEERS / "our_attention_step.py", "--recipe=crdnn_1000"],
        "SpeechBrain": [options.peer_python.absolute(), PEERS / "speechbrain_crdnn_step.py"],
    }
    commands = {
        f"{name}, {precision}": [*command, f"--precision={precision}"]
        for name, command in systems.items()
        for precision in ("bfloat16", "float32")
    }
    compare(commands, options)


if __name__ == "__main__":
    main()
