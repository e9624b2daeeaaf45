"""Score a model on a manifest.

Writes ref.trn, hyp.trn, the alignments in wer_<manifest>.txt and the page report.html. With --nbest it
adds nbest_<manifest>.jsonl. The result is one line of JSON, with a 95% interval on the WER.

  deep-speech evaluate --model=runs/my-run --manifest=test.tsv --out=scores
"""

import json
import logging
import time
from pathlib import Path

from absl import flags

from deep_speech.commands.model_flags import (
    define_decoding_flags,
    define_model_flag,
    define_normalizer_flag,
    read_model,
)
from deep_speech.core.files import user_path

logger = logging.getLogger(__name__)

REQUIRED = ("model", "manifest")


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    flags.DEFINE_list("manifest", None, "The manifest, or several joined with commas.", flag_values=values)
    text = "The folder for the reports. By default evaluations/<model>/<manifest>."
    flags.DEFINE_string("out", None, text, flag_values=values)
    define_normalizer_flag(values)
    define_decoding_flags(values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    started = time.monotonic()
    from deep_speech.core.folder import model_name
    from deep_speech.core.progress import percent_bar
    from deep_speech.inference import evaluation
    from deep_speech.inference.loading import start_recognizer
    from deep_speech.inference.transcripts import TRUNCATION
    from deep_speech.reports.page import PAGE, page_path, report
    from deep_speech.text.normalizers import get_normalizer

    if values.normalizer:
        get_normalizer(values.normalizer)
    stored = read_model(values)
    manifest = evaluation.read_for_scoring(values.manifest)
    split, name = evaluation.split_name(manifest), model_name(values.model)
    out = user_path(values.out) if values.out else Path("evaluations", name, split)
    page = page_path(out / PAGE)
    out.mkdir(parents=True, exist_ok=True)

    recognizer = start_recognizer(stored, values.model, values.precision)
    with percent_bar("Evaluating") as show:
        results = evaluation.decode_manifest(
            recognizer, manifest, batch_size=values.batch_size, nbest=values.nbest or 1, on_progress=show
        )
    scores = evaluation.score_results(recognizer, manifest, results, values.normalizer)
    alignments = evaluation.write_evaluation(scores, manifest, out, split, name)
    if values.nbest:
        logger.info("The n-best lists are in %s", evaluation.write_nbest(results, manifest, out, split))
    if scores.truncated:
        first = next(row for row, (best, *_) in zip(manifest["id"], results, strict=True) if best.truncated)
        logger.warning(f"{first} {TRUNCATION}. So did {scores.truncated} of {scores.utterances} rows in all.")
    logger.info(f"{scores.headline()}. The alignments are in {alignments}")
    logger.info("Open %s in a browser to see and hear the errors.", report(out, page))
    seconds = round(time.monotonic() - started, 3)
    print(json.dumps(scores.summary() | {"truncated": scores.truncated, "seconds": seconds}))
    return 0
