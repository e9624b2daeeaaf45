"""The files that an evaluation leaves: `ref.trn`, `hyp.trn`, `wer_<split>.txt`, sclite's tables and notes."""

from functools import lru_cache
from pathlib import Path

from deep_speech.core.files import write_text
from deep_speech.scoring.alignment import CORRECT, DELETION, INSERTION, SUBSTITUTION
from deep_speech.scoring.notes import write_notes
from deep_speech.scoring.rates import Scores, error_rate
from deep_speech.scoring.speaker_table import format_speaker_table
from deep_speech.scoring.transcripts import format_trn

_RULE = "=" * 80
_NO_WORD = "<eps>"
_LEGEND = f"""\
ALIGNMENTS

Each utterance has its id and its counts, then three rows:
  the reference    we ; {_NO_WORD} ; sat ; right ; down
  what happened    =  ;   I   ;  S  ;   D   ;  =
  the hypothesis   we ;  all  ; set ; {_NO_WORD} ; down
= is a correct word, S a substitution, I an insertion and D a deletion.
{_NO_WORD} stands where one side has no word."""


def report_paths(folder: Path, split: str) -> tuple[Path, Path, Path]:
    """Where `write_reports` puts the references, the hypotheses and the alignments."""
    return folder / "ref.trn", folder / "hyp.trn", folder / f"wer_{split}.txt"


def table_paths(folder: Path, split: str) -> tuple[Path, Path]:
    """Where `write_reports` puts the word and character tables of scores that follow sclite."""
    return folder / f"sclite_wer_{split}.txt", folder / f"sclite_cer_{split}.txt"


def write_reports(scores: Scores, folder: Path, split: str, system: str = "") -> None:
    """Writes the normalised texts for sclite, every utterance's alignment for people, and a page's notes."""
    references, hypotheses, alignments = report_paths(folder, split)
    write_text(references, format_trn(scores.ids, scores.references))
    # A missing hypothesis gets an empty line of its own, or sclite would leave its words out.
    write_text(hypotheses, format_trn(scores.ids, scores.hypotheses))
    write_text(alignments, format_report(scores))
    write_notes(scores, folder, split, system)
    if scores.word_steps:
        words, characters = table_paths(folder, split)
        write_text(words, format_speaker_table(scores.ids, scores.word_steps, "Words"))
        write_text(characters, format_speaker_table(scores.ids, scores.character_steps, "Characters"))
    if scores.token_steps:
        table = format_speaker_table(scores.ids, scores.token_steps, "Tokens")
        write_text(folder / f"sclite_ter_{split}.txt", table)


def format_report(scores: Scores) -> str:
    all_steps = list(scores.alignments())
    utterances = zip(scores.ids, scores.references, scores.hypotheses, all_steps, strict=True)
    blocks = [
        f"{name}, {_counts(steps)}\n{_rows(said, heard, steps)}" for name, said, heard, steps in utterances
    ]
    wrong = scores.utterances - scores.utterance_errors.count(0)
    low, high = scores.wer_interval
    totals = (
        f"{_counts(''.join(all_steps))}{' [PARTIAL]' if scores.missing else ''}\n"
        f"%SER {error_rate(100 * wrong, scores.utterances):.2f} [ {wrong} / {scores.utterances} ]\n"
        f"Scored {scores.utterances} sentences, {scores.missing} not present in hyp.\n"
        f"95% interval of the WER: {100 * low:.2f} to {100 * high:.2f}, resampling {scores.groups.unit}."
    )
    return f"\n{_RULE}\n".join([totals, _LEGEND, *blocks]) + "\n"


def _counts(steps: str) -> str:
    inserted, deleted, substituted = steps.count(INSERTION), steps.count(DELETION), steps.count(SUBSTITUTION)
    return _described(len(steps) - inserted, inserted, deleted, substituted)


@lru_cache(maxsize=1 << 12)
def _described(words: int, inserted: int, deleted: int, substituted: int) -> str:
    errors = inserted + deleted + substituted
    return (
        f"%WER {error_rate(100 * errors, words):.2f} "
        f"[ {errors} / {words}, {inserted} ins, {deleted} del, {substituted} sub ]"
    )


def _rows(reference: str, hypothesis: str, steps: str) -> str:
    top, bottom = reference.split(), hypothesis.split()
    for column, step in enumerate(steps):
        if step != CORRECT:  # most columns are correct, and their two words need no padding
            if step == INSERTION:
                top.insert(column, _NO_WORD)
            elif step == DELETION:
                bottom.insert(column, _NO_WORD)
            width = max(len(top[column]), len(bottom[column]))
            top[column], bottom[column] = top[column].center(width), bottom[column].center(width)
    middle = map(str.center, steps, map(len, top), strict=True)
    return f"{' ; '.join(top)}\n{' ; '.join(middle)}\n{' ; '.join(bottom)}"
