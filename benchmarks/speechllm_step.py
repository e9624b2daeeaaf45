"""One training step of a SpeechLLM on cached features, beside transformers with peft."""

import sys

from steps import PEERS, compare, make_parser


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    options = parser.parse_args()
    precision = f"--precision={options.precision}"
    commands = {
        "`speechllm_ssl_feats_librispeech`": [sys.executable, PEERS / "our_speechllm_step.py", precision],
        "transformers, peft": [options.peer_python.absolute(), PEERS / "peft_speechllm_step.py", precision],
    }
    compare(commands, options)


if __name__ == "__main__":
    main()
