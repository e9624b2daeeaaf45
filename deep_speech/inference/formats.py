"""A transcription or an alignment as the text of a file."""

import json
import re
from collections.abc import Sequence

from deep_speech.core.errors import InputError
from deep_speech.core.registry import suggestion
from deep_speech.inference.aligning import Alignment
from deep_speech.inference.hearing import CANNOT_TIME_WORDS
from deep_speech.inference.subtitles import cues, srt, vtt
from deep_speech.inference.timed import Transcription, Word, sentences, spread
from deep_speech.text.words import split_words

FORMATS = ("txt", "json", "srt", "vtt", "ctm")


def render(result: Transcription | Alignment, format: str, name: str = "audio", nbest: bool = False) -> str:
    """`name` is the `file` of JSON and the recording of CTM. `nbest` adds the other texts to JSON."""
    if format not in FORMATS:
        raise InputError(f"There is no format named {format!r}. {suggestion(format, FORMATS)}")
    if format == "txt":
        return result.text + "\n"
    if format == "json":
        return json.dumps({"file": name} | _fields(result, nbest), ensure_ascii=False) + "\n"
    words = result.words
    if format == "ctm":
        if words is None:
            raise InputError(f"{CANNOT_TIME_WORDS}, and CTM needs that. Choose json, srt or vtt.")
        return _ctm(words, re.sub(r"^;|\s", "_", name))
    if words is None and isinstance(result, Transcription):
        words = [word for text, *span in result.segments for word in spread(split_words(text), *span)]
    return (srt if format == "srt" else vtt)(cues(words or []))


def _fields(result: Transcription | Alignment, nbest: bool) -> dict[str, object]:
    words = result.words
    segments = sentences(words or []) if isinstance(result, Alignment) else result.segments
    fields: dict[str, object] = {
        "text": result.text,
        "words": words and [{key: getattr(word, key) for key in Word._fields[:4]} for word in words],
        "segments": [segment._asdict() for segment in segments],
    }
    if isinstance(result, Alignment):
        return fields | {"mismatches": [mismatch._asdict() for mismatch in result.mismatches]}
    if result.truncated:
        fields["truncated"] = True
    if nbest:
        fields["nbest"] = [transcript._asdict() for transcript in result.nbest]
    return fields


def _ctm(words: Sequence[Word], recording: str) -> str:
    return "".join(
        f"{recording} 1 {word.start:.3f} {word.end - word.start:.3f} {word.word} {word.confidence:.4f}\n"
        for word in words
    )
