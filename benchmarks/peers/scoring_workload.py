"""What the scoring peers share: reading the two trn files that they are given, and their output."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO


def report_score(score: Callable[[list[str], list[str], list[str], TextIO], float]) -> None:
    """`score` takes ids, references and hypotheses, writes every alignment and gives the WER."""
    said, heard = (
        {name: text for text, name in (line[:-1].split("(") for line in Path(path).read_text().splitlines())}
        for path in sys.argv[1:]
    )
    with open("alignments.txt", "w") as report:
        wer = score(list(said), list(said.values()), [heard[name] for name in said], report)
    print(json.dumps({"wer": wer}))
