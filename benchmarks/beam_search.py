"""40 steps of joint beam search on the features of 12 s, encoder included, beside SpeechBrain and ESPnet."""

import argparse
import sys
from pathlib import Path

from measure import measure

PEERS = Path(__file__).resolve().parent / "peers"
PEER_OF = {"conformer_small": "SpeechBrain", "gigaspeech_e_branchformer": "ESPnet"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with benchmarks/requirements.txt"
    )
    parser.add_argument("--recipes", nargs="+", choices=PEER_OF, default=list(PEER_OF))
    parser.add_argument("--runs", type=int, default=5, help="timed searches, after one to warm up")
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "float32"], help="the peers'")
    options = parser.parse_args()

    print("| Recipe | System | Median search (s) | Against ours | First search (s) | Peak GB |")
    print("|---|---|---|---|---|---|")
    for recipe in options.recipes:
        peer = [options.peer_python.absolute(), PEERS / f"{PEER_OF[recipe].lower()}_search.py"]
        commands = {"ours, float32": [sys.executable, PEERS / "our_search.py", f"--recipe={recipe}"]}
        for precision in options.precisions:
            commands[f"{PEER_OF[recipe]}, {precision}"] = [*peer, f"--precision={precision}"]
        seconds = []
        for name, command in commands.items():
            result = measure([*command, f"--runs={options.runs}"])
            seconds.append(result["search_seconds"])
            figures = (
                f"{seconds[-1]:.2f} | {seconds[-1] / seconds[0]:.1f}x | {result['first_search_seconds']:.1f}"
            )
            print(f"| `{recipe}` | {name} | {figures} | {result['peak_gigabytes']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
