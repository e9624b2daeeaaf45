"""Scoring a recogniser on a manifest."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path, write_text
from deep_speech.core.recipe import Search
from deep_speech.corpora.audit import Problem, audit, describe_problems
from deep_speech.corpora.manifest import Manifest, read_manifests
from deep_speech.inference.transcripts import Transcript
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.scoring.origins import origins_of
from deep_speech.scoring.rates import Scores, rescoring_normalizer, score_texts, with_tokens
from deep_speech.scoring.report import format_report, report_paths, write_reports
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.tokenizers import split_tokens

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

JOINED = "all"


def evaluation_refusal(problems: list[Problem]) -> InputError:
    return InputError(
        "Leaving out evaluation rows would flatter the score, so mend or remove these:\n"
        + describe_problems(problems)
    )


def read_for_scoring(paths: Iterable[str | os.PathLike]) -> Manifest:
    """The manifests joined and audited. Any row whose audio does not decode is refused."""
    manifest, problems = audit(read_manifests([user_path(path) for path in paths]), decode=True)
    if problems:
        raise evaluation_refusal(problems)
    return manifest


def require_words(manifest: Manifest, normalizer: str, name: str, purpose: str = "score") -> None:
    if not any(map(get_normalizer(normalizer), manifest["transcript"])):
        raise InputError(f"{name} has no words to {purpose}. Give its rows their transcripts.")


def evaluate(
    recognizer: Recognizer,
    manifest: Manifest,
    normalizer: str | None = None,
    on_progress: Callable[[float], None] = lambda share_done: None,
) -> Scores:
    """Scores every row of an audited manifest, however long or unalignable."""
    results = decode_manifest(recognizer, manifest, on_progress=on_progress)
    return score_results(recognizer, manifest, results, normalizer)


def decode_manifest(
    recognizer: Recognizer,
    manifest: Manifest,
    search: Search | None = None,
    batch_size: int | None = None,
    nbest: int = 1,
    on_progress: Callable[[float], None] = lambda share_done: None,
) -> list[list[Transcript]]:
    audio = AudioSpans(manifest, recognizer.sample_rate)
    rows = manifest["duration"].to_numpy().argsort(kind="stable")  # like lengths waste no padding
    done, total = 0.0, max(manifest["duration"].sum(), 1e-9)

    def on_batch(seconds: float) -> None:
        nonlocal done
        done += seconds
        on_progress(done / total)

    results = list(recognizer.decode_each(map(audio.read, rows), search, batch_size, nbest, on_batch))
    return [results[place] for place in rows.argsort()]


def score_results(
    recognizer: Recognizer, manifest: Manifest, results: list[list[Transcript]], normalizer: str | None
) -> Scores:
    normalizer = normalizer or recognizer.recipe.tokens.normalizer
    best = [transcripts[0] for transcripts in results]
    texts = [transcript.text for transcript in best]
    references, ids = manifest["transcript"].tolist(), manifest["id"].tolist()
    scores = score_texts(references, texts, normalizer, ids, origins_of(manifest))
    scores = with_tokens(scores, partial(split_tokens, recognizer.tokenizer))
    return replace(scores, truncated=sum(transcript.truncated for transcript in best))


def write_nbest(results: list[list[Transcript]], manifest: Manifest, folder: Path, name: str) -> Path:
    lines = (
        json.dumps({"id": row, "nbest": [each._asdict() for each in transcripts]}, ensure_ascii=False) + "\n"
        for row, transcripts in zip(manifest["id"], results, strict=True)
    )
    write_text(path := folder / f"nbest_{name}.jsonl", "".join(lines))
    return path


def write_evaluation(scores: Scores, manifest: Manifest, folder: Path, name: str, system: str = "") -> Path:
    """Writes the trn files and `wer_<name>.txt`, which it returns, and a report for each joined manifest."""
    write_reports(scores, folder, name, system)
    splits = manifest["source"].map(_split_names(manifest))
    if splits.nunique() > 1:
        for split, rows in manifest.groupby(splits).indices.items():
            references, hypotheses, ids = (
                [column[row] for row in rows] for column in (scores.references, scores.hypotheses, scores.ids)
            )
            origins = origins_of(manifest.iloc[rows])
            part = score_texts(references, hypotheses, rescoring_normalizer(scores.normalizer), ids, origins)
            write_text(report_paths(folder, split)[-1], format_report(part))
    return report_paths(folder, name)[-1]


def split_name(manifest: Manifest) -> str:
    """The manifest's file name, or `all` for several joined."""
    first, *others = _split_names(manifest).values()
    return JOINED if others else first


def _split_names(manifest: Manifest) -> dict[str, str]:
    """A distinct name for each joined manifest: its file's, numbered in order if any two would clash."""
    stems = {source: Path(source).stem for source in manifest["source"].unique()}
    if len(stems) == 1 or len({JOINED, *stems.values()}) > len(stems):
        return stems
    return {source: f"{number}_{stem}" for number, (source, stem) in enumerate(stems.items(), start=1)}
