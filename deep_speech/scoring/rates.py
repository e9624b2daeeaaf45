"""Word and character error rates over a set of utterances."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rapidfuzz.distance import Levenshtein

from deep_speech.core.errors import InputError
from deep_speech.scoring.alignment import align_words
from deep_speech.scoring.intervals import Interval, rate_interval
from deep_speech.scoring.origins import Groups, Origin, choose_groups
from deep_speech.scoring.sclite import align_weighted, count_errors
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.words import judging_rate, without_optional_spaces

# Edit distance is quadratic in the length of one utterance. This is about five hours of speech.
MAX_UTTERANCE_WORDS = 50_000
MAX_UTTERANCE_CHARACTERS = 500_000
SCORED_AS_SCLITE = "gigaspeech"  # the normaliser whose published figures come from sclite's weights


@dataclass(frozen=True)
class Scores:
    """Error counts, and the normalised texts that they came from, in the references' order.

    Rates are fractions, and insertions can take them above 1.
    """

    ids: tuple[str, ...]
    references: tuple[str, ...]
    hypotheses: tuple[str, ...]  # a missing one is empty
    normalizer: str
    missing: int
    utterance_words: tuple[int, ...]
    utterance_errors: tuple[int, ...]
    characters: int
    character_errors: int
    origins: Sequence[Origin] = ()  # empty where they are not known
    # sclite's alignment of each utterance, where the counts come from it. Otherwise empty.
    word_steps: tuple[str, ...] = ()
    character_steps: tuple[str, ...] = ()
    token_steps: tuple[str, ...] = ()
    truncated: int = 0  # hypotheses that met the search's length limit

    @property
    def utterances(self) -> int:
        return len(self.references)

    @cached_property
    def words(self) -> int:
        return sum(self.utterance_words)

    @cached_property
    def word_errors(self) -> int:
        return sum(self.utterance_errors)

    @property
    def wer(self) -> float:
        return error_rate(self.word_errors, self.words)

    @property
    def cer(self) -> float:
        return error_rate(self.character_errors, self.characters)

    @property
    def mean_utterance_wer(self) -> float:
        """The measure of the original DeepSpeech2 benchmark."""
        return error_rate(
            sum(map(error_rate, self.utterance_errors, self.utterance_words, strict=True)), self.utterances
        )

    @cached_property
    def groups(self) -> Groups:
        return choose_groups(self.origins)

    @cached_property
    def wer_interval(self) -> Interval:
        return rate_interval(*map(self.groups.totals, (self.utterance_errors, self.utterance_words)))

    def alignments(self) -> Iterable[str]:
        """Each utterance's steps, whose errors add up to the WER's."""
        words = (map(str.split, texts) for texts in (self.references, self.hypotheses))
        return self.word_steps or map(align_words, *words, strict=True)

    def headline(self) -> str:
        low, high = self.wer_interval
        advice = " (go by the CER: the script has no spaces)" * (judging_rate(self.references) == "cer")
        return f"WER {self.wer:.2%} (95% interval {low:.2%} to {high:.2%}), CER {self.cer:.2%}{advice}"

    def summary(self) -> dict[str, Any]:
        """The figures for a command's closing line of JSON."""
        return {
            "wer": self.wer,
            "wer_interval": list(self.wer_interval),
            "resampled": self.groups.unit,
            "cer": self.cer,
            "mean_utterance_wer": self.mean_utterance_wer,
            "utterances": self.utterances,
            "words": self.words,
            "missing": self.missing,
            "normalizer": self.normalizer,
        }


def error_rate(errors: float, total: int) -> float:
    """An empty reference counts as one item: the rate stays finite, and is 0 only without errors."""
    return errors / max(total, 1)


def score_texts(
    references: Sequence[str],
    hypotheses: Sequence[str | None],
    normalizer: str = "basic",
    ids: Sequence[str] | None = None,
    origins: Sequence[Origin] = (),
) -> Scores:
    """Scores texts pair by pair. `None` is a missing hypothesis, so its words are deletions."""
    if len(references) != len(hypotheses):
        raise InputError(
            f"There are {len(references)} references but {len(hypotheses)} hypotheses. "
            "Give one hypothesis for each reference, with None where it is missing."
        )
    if ids is None:
        ids = [f"utt-{number}" for number in range(1, len(references) + 1)]
    normalize = get_normalizer(normalizer)
    clean_references, clean_hypotheses = [], []
    word_steps, character_steps = [], []
    utterance_words, utterance_errors = [], []
    characters = character_errors = 0
    for utterance_id, reference, hypothesis in zip(ids, references, hypotheses, strict=True):
        reference_words = normalize(reference).split()
        hypothesis_words = [] if hypothesis is None else normalize(hypothesis).split()
        reference, hypothesis = " ".join(reference_words), " ".join(hypothesis_words)
        _check_length(utterance_id, reference, reference_words)
        _check_length(utterance_id, hypothesis, hypothesis_words)
        clean_references.append(reference)
        clean_hypotheses.append(hypothesis)
        if normalizer == SCORED_AS_SCLITE:
            word_steps.append(align_weighted(reference_words, hypothesis_words))
            character_steps.append(align_weighted(reference, hypothesis))
            errors = count_errors(word_steps[-1])
            character_errors += count_errors(character_steps[-1])
        else:
            errors = Levenshtein.distance(reference_words, hypothesis_words)
            reference, hypothesis = without_optional_spaces(reference), without_optional_spaces(hypothesis)
            character_errors += Levenshtein.distance(reference, hypothesis)
        characters += len(reference)
        utterance_words.append(len(reference_words))
        utterance_errors.append(errors)
    return Scores(
        ids=tuple(ids),
        references=tuple(clean_references),
        hypotheses=tuple(clean_hypotheses),
        normalizer=normalizer,
        missing=sum(hypothesis is None for hypothesis in hypotheses),
        utterance_words=tuple(utterance_words),
        utterance_errors=tuple(utterance_errors),
        characters=characters,
        character_errors=character_errors,
        origins=origins,
        word_steps=tuple(word_steps),
        character_steps=tuple(character_steps),
    )


def with_tokens(scores: Scores, split: Callable[[str], Sequence[str]]) -> Scores:
    """Adds an alignment of tokens to scores that follow sclite. The words are cleaned before the split."""
    if not scores.word_steps:
        return scores
    steps = map(align_weighted, map(split, scores.references), map(split, scores.hypotheses), strict=True)
    return replace(scores, token_steps=tuple(steps))


def rescoring_normalizer(normalizer: str) -> str:
    """For texts that are normalised already. `gigaspeech` also stands for sclite's weights."""
    return SCORED_AS_SCLITE if normalizer == SCORED_AS_SCLITE else "none"


def score(
    refs: str | Sequence[str],
    hyps: str | Sequence[str | None],
    normalizer: str = "basic",
    speakers: Sequence[str] | None = None,
) -> Scores:
    """The scores of two strings, or of two lists of them. `speakers` names one for each reference."""
    references = [refs] if isinstance(refs, str) else refs
    hypotheses = [hyps] if isinstance(hyps, str) else hyps
    if speakers is not None and len(speakers) != len(references):
        raise InputError(
            f"There are {len(references)} references but {len(speakers)} speakers. Name one for each."
        )
    origins = [] if speakers is None else [Origin(str(speaker)) for speaker in speakers]
    return score_texts(references, hypotheses, normalizer, origins=origins)


def wer(refs: str | Sequence[str], hyps: str | Sequence[str | None], normalizer: str = "basic") -> float:
    """The corpus word error rate of two strings, or of two lists of them, as a fraction."""
    return score(refs, hyps, normalizer).wer


def wer_interval(
    refs: str | Sequence[str],
    hyps: str | Sequence[str | None],
    normalizer: str = "basic",
    speakers: Sequence[str] | None = None,
) -> Interval:
    """The 95% interval of that rate."""
    return score(refs, hyps, normalizer, speakers).wer_interval


def _check_length(utterance_id: str, text: str, words: list[str]) -> None:
    if len(words) > MAX_UTTERANCE_WORDS or len(text) > MAX_UTTERANCE_CHARACTERS:
        raise InputError(
            f"Utterance {utterance_id!r} has {len(words):,} words and {len(text):,} characters; the limit is "
            f"{MAX_UTTERANCE_WORDS:,} words and {MAX_UTTERANCE_CHARACTERS:,} characters. "
            "Score it in shorter parts."
        )
