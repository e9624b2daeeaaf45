"""One training step of the full `conformer_small` or `crdnn_1000`, beside SpeechBrain."""

import sys

from steps import PEERS, compare, make_parser

PEER_OF = {"conformer_small": "speechbrain_conformer_step.py", "crdnn_1000": "speechbrain_crdnn_step.py"}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--recipe", choices=PEER_OF, default="conformer_small")
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    options = parser.parse_args()
    precision = f"--precision={options.precision}"
    ours = [sys.executable, PEERS / "our_attention_step.py", f"--recipe={options.recipe}", precision]
    peer = [options.peer_python.absolute(), PEERS / PEER_OF[options.recipe], precision]
    compare({f"`{options.recipe}`": ours, "SpeechBrain": peer}, options)


if __name__ == "__main__":
    main()
