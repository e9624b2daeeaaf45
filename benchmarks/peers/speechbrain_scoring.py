"""Scores with SpeechBrain, and writes every utterance's alignment."""

from typing import TextIO

from scoring_workload import report_score
from speechbrain.utils.metric_stats import ErrorRateStats


def score(ids: list[str], references: list[str], hypotheses: list[str], report: TextIO) -> float:
    scores = ErrorRateStats()
    scores.append(ids, list(map(str.split, hypotheses)), list(map(str.split, references)))
    scores.write_stats(report)
    return scores.summarize("WER") / 100


if __name__ == "__main__":
    report_score(score)
