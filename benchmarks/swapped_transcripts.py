"""How many of ten swapped transcripts `check --model` ranks among its first fifteen.

The audio is transcribed once, since what a model hears does not depend on the transcripts.

    python benchmarks/swapped_transcripts.py MODEL MANIFEST
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence

from deep_speech.reports.checking import check
from deep_speech.scoring.suspects import rank_suspects

SWAPPED, LISTED, TRIALS = 10, 15, 200


def found_in_trial(transcripts: Sequence[str], heard: Sequence[str], seed: int) -> int:
    generator = random.Random(seed)
    rows = generator.sample(range(len(transcripts)), SWAPPED)
    while len({transcripts[row] for row in rows}) < SWAPPED:  # swapping equal texts would change nothing
        rows = generator.sample(range(len(transcripts)), SWAPPED)
    partners = dict(zip(rows, reversed(rows), strict=True))
    swapped = [transcripts[partners.get(row, row)] for row in range(len(transcripts))]
    return sum(suspect.place in partners for suspect in rank_suspects(swapped, heard, LISTED))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("manifest")
    arguments = parser.parse_args()
    scores = check(arguments.manifest, arguments.model).scores
    assert scores is not None, "the manifest has no usable row"
    print(f"{scores.utterances} utterances, {scores.headline()}")
    trials = Counter(found_in_trial(scores.references, scores.hypotheses, seed) for seed in range(TRIALS))
    for found, count in sorted(trials.items(), reverse=True):
        print(f"{found} of {SWAPPED} found in {count} of {TRIALS} trials")


if __name__ == "__main__":
    main()
