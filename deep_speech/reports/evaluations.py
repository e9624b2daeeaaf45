"""The folder of an evaluation, read back as scores."""

import logging
from pathlib import Path
from typing import NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.corpora.audit import audit
from deep_speech.corpora.manifest import read_manifests
from deep_speech.scoring.notes import Notes, read_notes
from deep_speech.scoring.origins import Origin, origins_of
from deep_speech.scoring.rates import Scores, rescoring_normalizer, score_texts
from deep_speech.scoring.report import report_paths
from deep_speech.scoring.transcripts import pairing_id, read_transcripts
from deep_speech.text.words import without_optional_spaces

logger = logging.getLogger(__name__)

VISIBLE_SPACE = "␣"


class Evaluation(NamedTuple):
    notes: Notes
    scores: Scores


def holds_evaluation(folder: Path) -> bool:
    return all(path.is_file() for path in _trn_paths(folder))


def read_evaluation(folder: Path, manifests: list[Path]) -> Evaluation:
    """The manifests, if any, say where the utterances came from in place of the folder's own notes."""
    notes = read_notes(folder)
    references, hypotheses = map(read_transcripts, _trn_paths(folder))
    ids = list(references)
    known = (_origins_in(manifests, ids) if manifests else notes.origins) or {}
    origins = [known.get(name, Origin()) for name in ids]
    texts = list(references.values()), list(map(hypotheses.get, ids))
    return Evaluation(notes, score_texts(*texts, rescoring_normalizer(notes.normalizer), ids, origins))


def as_characters(scores: Scores) -> Scores:
    """Scores whose words are the characters of these, so that their WER is the CER."""
    references, hypotheses = (
        [" ".join(without_optional_spaces(text).replace(" ", VISIBLE_SPACE)) for text in texts]
        for texts in (scores.references, scores.hypotheses)
    )
    return score_texts(
        references, hypotheses, rescoring_normalizer(scores.normalizer), scores.ids, scores.origins
    )


def _trn_paths(folder: Path) -> tuple[Path, Path]:
    return report_paths(folder, "")[:2]


def _origins_in(manifests: list[Path], ids: list[str]) -> dict[str, Origin]:
    manifest, _ = audit(read_manifests(manifests))  # for the durations; a row without audio is still shown
    origins = dict(zip(map(pairing_id, manifest["id"]), origins_of(manifest), strict=True))
    unlisted, names = [name for name in ids if name not in origins], ", ".join(map(str, manifests))
    if len(unlisted) == len(ids):
        raise InputError(
            f"No scored id, such as {ids[0]!r}, is in {names}. Name the manifest that was evaluated."
        )
    if unlisted:
        logger.warning(f"{len(unlisted):,} scored ids, such as {unlisted[0]!r}, are not in {names}.")
    return origins
