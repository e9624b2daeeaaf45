"""One training step of the full `ds2` network, beside stock tf-keras layers and PyTorch."""

import sys

from steps import PEERS, compare, make_parser


def main() -> None:
    options = make_parser(__doc__).parse_args()
    ours = [sys.executable, PEERS / "our_ds2_step.py"]
    torch = [options.peer_python.absolute(), PEERS / "torch_ds2_step.py"]
    commands = {
        "`ds2`, `--precision=auto`": ours,
        "`ds2`, float32": [*ours, "--precision=float32"],
        "PyTorch, bfloat16": [*torch, "--precision=bfloat16"],
        "PyTorch, float32": [*torch, "--precision=float32"],
        "stock tf-keras, float32": [sys.executable, PEERS / "keras_ds2_step.py"],
    }
    compare(commands, options)


if __name__ == "__main__":
    main()
