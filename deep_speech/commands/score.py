"""Word and character error rates of hypotheses against references.

Each file is a trn file (`words (id)`), a Kaldi text file (`id words`), a manifest, or a table with the
columns `id` and `text`. One table may hold both sides, as `text` and `hypothesis`. Utterances are paired
by id. A reference with no hypothesis counts as deletions. The result is one line of JSON, with a 95%
interval on the WER.

  deep-speech score --ref=dev.tsv --hyp=hyp.trn --out=scores
  deep-speech score --ref=dev.tsv --hyp=old/hyp.trn --hyp2=new/hyp.trn
"""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from deep_speech.core.errors import InputError, first_few
from deep_speech.core.files import user_path
from deep_speech.scoring.origins import Origin

if TYPE_CHECKING:
    from deep_speech.scoring.rates import Scores

logger = logging.getLogger(__name__)

REQUIRED = ("ref", "hyp")
SECOND_FOLDER = "hyp2"
_IDS_SHOWN = 5


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("ref", None, "The file of references.", flag_values=values)
    flags.DEFINE_string("hyp", None, "The file of hypotheses.", flag_values=values)
    text = "A second system's hypotheses. Adds its rates, and a paired test of the difference."
    flags.DEFINE_string("hyp2", None, text, flag_values=values)
    text = "Lines of `id speaker`, such as Kaldi's utt2spk, so that intervals resample whole speakers."
    flags.DEFINE_string("speakers", None, text, flag_values=values)
    flags.DEFINE_string(
        "normalizer",
        "basic",
        "Applied to both sides before scoring: none, basic, turkish, multilingual, whisper or gigaspeech. "
        "gigaspeech also aligns with sclite's weights, and adds its tables by speaker to --out.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "out",
        None,
        "A folder for the alignments (wer_<name of --ref>.txt) and the normalised ref.trn and hyp.trn.",
        flag_values=values,
    )


def run(values: flags.FlagValues, files: list[str]) -> int:
    started = time.perf_counter()
    from deep_speech.scoring.rates import score_texts
    from deep_speech.scoring.report import report_paths, table_paths, write_reports
    from deep_speech.scoring.transcripts import read_hypotheses, read_references

    ref, *hyps = (user_path(path) for path in (values.ref, values.hyp, values.hyp2) if path)
    out = user_path(values.out) if values.out else None
    folders = [out, out / SECOND_FOLDER][: len(hyps)] if out else []
    (references, origins, schema), systems = read_references(ref), list(map(read_hypotheses, hyps))
    for folder in folders:
        if folder.is_file():
            raise InputError(f"{folder} is a file. Give --out a folder for the reports.")
        _refuse_overwriting([ref, *hyps], [*report_paths(folder, ref.stem), *table_paths(folder, ref.stem)])
    for hyp, system in zip(hyps, systems, strict=True):
        if schema and schema == system.schema and ref.samefile(hyp):
            raise InputError(
                f"{ref} would be scored against its own column. Head the references `text` and the "
                "hypotheses `hypothesis`."
            )
        _check_coverage(ref, references, hyp, system.texts)
    ids, texts = list(references), list(references.values())
    if values.speakers:
        origins = _with_speakers(user_path(values.speakers), ids, origins)

    scored = [
        score_texts(texts, list(map(each.texts.get, ids)), values.normalizer, ids, origins)
        for each in systems
    ]
    if not scored[0].words:
        logger.warning("%s has no words once normalised, so the rates are counts of insertions.", ref)
    with ThreadPoolExecutor(1) as pool:  # NumPy resamples on another core, while this one aligns words
        summary = pool.submit(_announce, hyps, scored)
        for folder, hyp, scores in zip(folders, hyps, scored, strict=False):
            write_reports(scores, folder, ref.stem, str(hyp))
    for folder in folders:
        logger.info("The alignments are in %s", report_paths(folder, ref.stem)[-1])
    print(json.dumps(summary.result() | {"seconds": round(time.perf_counter() - started, 3)}))
    return 0


def _announce(hyps: Sequence[Path], scored: Sequence[Scores]) -> dict[str, Any]:
    """Logs the rates of one system or two, and gives the closing figures."""
    from deep_speech.scoring.comparison import compare_scores

    for hyp, scores in zip(hyps, scored, strict=True):
        logger.info("%s%s", f"{hyp}: " if len(hyps) > 1 else "", scores.headline())
    if len(hyps) == 1:
        return scored[0].summary()
    comparison = compare_scores(*scored)
    logger.info("%s", comparison.verdict(*map(str, hyps)))
    return comparison.summary()


def _with_speakers(path: Path, ids: list[str], origins: list[Origin]) -> list[Origin]:
    from deep_speech.scoring.transcripts import read_references

    speakers, listed, _ = read_references(path)
    if listed:  # a manifest
        speakers = {name: origin.speaker for name, origin in zip(speakers, listed, strict=True)}
    if unnamed := [name for name in ids if not speakers.get(name)]:
        raise InputError(
            f"{path} names no speaker for {_some(unnamed)}. Give it a line of `id speaker` for each "
            "reference, or make it a manifest with a speaker column."
        )
    known = origins or [Origin()] * len(ids)
    return [origin._replace(speaker=speakers[name]) for name, origin in zip(ids, known, strict=True)]


def _refuse_overwriting(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    for source, target in product(inputs, outputs):
        if target.exists() and target.samefile(source):
            raise InputError(f"--out would overwrite {source}, which is being scored. Choose another folder.")


def _check_coverage(
    ref: Path, references: Mapping[str, str], hyp: Path, hypotheses: Mapping[str, str]
) -> None:
    missing = [name for name in references if name not in hypotheses]
    extra = [name for name in hypotheses if name not in references]
    if len(missing) == len(references):
        raise InputError(
            f"{ref} and {hyp} have no id in common: the first has {_some(missing)}; the second has "
            f"{_some(extra)}. Give each utterance the same id in both, as `words (id)` or `id words`."
        )
    if missing:
        logger.warning(
            f"{hyp} covers {len(references) - len(missing)} of {len(references)} references. "
            f"The others count as deletions: {_some(missing)}."
        )
    if extra:
        logger.warning(f"Hypotheses with no reference in {ref} are not scored: {_some(extra)}.")


def _some(ids: Sequence[str]) -> str:
    return first_few(list(map(repr, ids)), _IDS_SHOWN)
