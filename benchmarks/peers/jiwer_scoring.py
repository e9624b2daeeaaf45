"""Scores with jiwer, and writes every utterance's alignment."""

from typing import TextIO

import jiwer
from scoring_workload import report_score


def score(ids: list[str], references: list[str], hypotheses: list[str], report: TextIO) -> float:
    scores = jiwer.process_words(references, hypotheses)
    report.write(jiwer.visualize_alignment(scores, skip_correct=False))
    return scores.wer


if __name__ == "__main__":
    report_score(score)
