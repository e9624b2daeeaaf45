"""The text that tokenizers and language models learn from."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.text.files import stream_lines
from deep_speech.text.headings import MANIFEST, TEXTS, TEXTS_BY_ID
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.tables import MAX_LINES_ABOVE_HEADER, find_schema, read_parts
from deep_speech.text.words import without_sentence_marks


def sentences(paths: Iterable[Path | str], normalizer: str) -> Iterator[str]:
    """The normalised lines of text files and transcripts of tables, in order, less the empty ones.

    Every file is checked before the first sentence is given. Text files are streamed.
    """
    normalize = get_normalizer(normalizer)
    sources = [lines_of(user_path(path)) for path in paths]
    return filter(None, (normalize(line.strip()) for line in chain.from_iterable(sources)))


def lines_of(path: Path) -> Iterable[str]:
    lines = stream_lines(path)
    head = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
    if not (schema := find_schema(path, head, (MANIFEST, TEXTS, TEXTS_BY_ID))):
        return map(without_sentence_marks, chain(head, lines))
    with closing(lines):
        return [text for part in read_parts(path, schema=schema) for text in part.columns["transcript"]]


def no_words_in(flag: str) -> InputError:
    return InputError(f"{flag} has no words. Name text with a sentence on each line, or manifests.")
