"""The data that the stored examples were made from, and what is measured on them."""

from pathlib import Path

import deep_speech
from deep_speech.audio.reading import read_audio
from tests.support import demo_rows

HERE = Path(__file__).parent.resolve()
MOVED = "/elsewhere"  # stands for this folder in the examples, as if they came from another machine
BASES = {"base_model": HERE / "bases" / "llm", "ssl_model": HERE / "bases" / "encoder"}
SENTENCE = "go right eight and up one"


def write_data(folder):
    """Four utterances, and 220 sentences."""
    for split, utterances, sentences in (("train", 3, 200), ("dev", 1, 20)):
        rows = demo_rows(split, sentences)
        lines = [f"{Path(path).stem}\t{path}\t{text}\n" for path, text in rows[:utterances]]
        (folder / f"{split}.tsv").write_text("".join(["id\twav_filename\ttranscript\n", *lines]), "utf-8")
        (folder / f"{split}.txt").write_text("".join(f"{text}\n" for _, text in rows))


def best_transcript(model, **options):
    """The text of the first training utterance, and its score, which any changed weight would move."""
    recognizer = deep_speech.load(model, precision="float32", **options)
    [(path, _)] = demo_rows("train", 1)
    [[best]] = recognizer.decode_each([read_audio(path, recognizer.sample_rate)])
    return [best.text, best.score]
