"""The part of `train_lm` that makes an n-gram model, when --out names an ARPA file."""

import json
import logging
import math
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.progress import progress_bar
from deep_speech.text.sentences import no_words_in, sentences
from deep_speech.text.words import spaced_out
from deep_speech.words.kneser_ney import estimate
from deep_speech.words.ngram import NgramModel

logger = logging.getLogger(f"deep_speech.{__name__}")

# The search folds both the LM's words and the recogniser's in this way, so the model suits any recogniser.
NORMALIZER = "basic"
MAX_TEXT_BYTES = 512 << 20


def train_ngram(text: Sequence[str], eval_text: Sequence[str], out: Path, order: int, started: float) -> None:
    if out.exists():
        raise InputError(f"{out} exists and is left as it is. Remove it, or name another --out.")
    size = sum(path.stat().st_size for name in text if (path := user_path(name)).is_file())
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"--text has {size >> 20:,} MiB, and n-grams are counted in memory, for up to "
            f"{MAX_TEXT_BYTES >> 20} MiB. Use a part of it, or give --lm a model from KenLM's lmplz."
        )
    train, dev = _sentences(text), list(_sentences(eval_text))
    if eval_text and not dev:
        raise no_words_in("--eval_text")
    out.parent.mkdir(parents=True, exist_ok=True)
    model = estimate(_with_progress(train), order)
    model.write(out)
    summary = {"train_sentences": model.sentences, "train_words": model.words, "ngrams": model.counts}
    figures = _judged(NgramModel(out), dev) if dev else {}
    logger.info(f"Use it with --lm={out}. `deep-speech tune` finds its best weight.")
    print(json.dumps(summary | figures | {"seconds": round(time.monotonic() - started, 3), "lm": str(out)}))


def _sentences(paths: Sequence[str]) -> Iterable[str]:
    """In a script without spaces, the n-grams are of characters."""
    return map(spaced_out, sentences(paths, NORMALIZER))


def _with_progress(lines: Iterable[str]) -> Iterable[str]:
    with progress_bar("Reading sentences", None, in_bytes=False) as show:
        for number, line in enumerate(lines, start=1):
            if number % 10_000 == 0:
                show(number)
            yield line


def _judged(lm: NgramModel, dev: list[str]) -> dict[str, float]:
    """The perplexity leaves unknown words out, as is usual, and counts each sentence's end."""
    nats, words, unknown = 0.0, 0, 0
    for sentence in dev:
        context = lm.start
        for word in sentence.split():
            score, context = lm.score(context, word)
            nats, words, unknown = nats - score * (word in lm), words + 1, unknown + (word not in lm)
        nats -= lm.end_score(context)
    perplexity = math.exp(nats / (words - unknown + len(dev)))
    return {"perplexity": perplexity, "sentences": len(dev), "words": words, "unknown_words": unknown}
