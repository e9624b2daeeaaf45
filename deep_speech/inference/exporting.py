"""Writing a model in a form that can be shipped, and checking that it still says the same."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

import numpy as np

from deep_speech.audio.pauses import LONGEST_WHOLE_SECONDS
from deep_speech.core import settings
from deep_speech.core.bases import settled
from deep_speech.core.errors import InputError
from deep_speech.core.files import Location, one_or_several, user_path
from deep_speech.core.registry import suggestion
from deep_speech.ctc.decoding import CtcModel, ctc_hypotheses
from deep_speech.inference.exports.checks import Check, Clip, check_frames, check_texts, failure, read_clips
from deep_speech.inference.exports.destination import check_destination, drafting
from deep_speech.inference.exports.limits import Format, carried
from deep_speech.inference.loading import LM_WEIGHT, read_for_decoding, start_recognizer
from deep_speech.inference.merging import write_self_contained
from deep_speech.inference.parts import read_recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.padding import pad

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

logger = logging.getLogger(__name__)


def export_model(
    model: Location,
    out: Location,
    format: Format = "saved_model",
    *,
    int8: bool = False,
    check_audio: Location | Sequence[Location] = (),
    lm: Location | None = None,
    changes: Mapping[str, Any] | None = None,
    language: str | None = None,
    base_model: Location | None = None,
    ssl_model: Location | None = None,
) -> Check:
    """Writes the folder `out`, once it has agreed with the model on `check_audio` or on the demo's clips.

    `int8` is for LiteRT. `model`, `lm` and the keywords after it are those of `load`.
    """
    if format not in (formats := get_args(Format)):
        raise InputError(f"format cannot be {format!r}. {suggestion(str(format), formats)}")
    if int8 and format != "litert":
        raise InputError(f"--int8 is for --format=litert, not for {format}.")
    out, changes = user_path(out), settings.flatten(changes or {})
    check_destination(out, *_on_disk(model, lm))
    choices = {"language": language, "base_model": base_model, "ssl_model": ssl_model}
    stored = read_for_decoding(model, lm, changes, choices)
    check_destination(out, *_on_disk(*(base.name for base in stored.recipe.model.bases.values())))
    stored = carried(stored, format, asked={*changes, LM_WEIGHT} if lm else changes)
    paths = one_or_several(check_audio)
    job = _Export(stored, model, read_clips(paths, stored.recipe), int8)
    with drafting(out) as draft:
        check = getattr(job, format)(draft)
    drift = "" if check.drift is None else f", and the probabilities drift by {check.drift:.2%}"
    logger.info(f"The export gives the model's text for {check.same_text} of {check.clips} clips{drift}.")
    return check


@dataclass(frozen=True)
class _Export:
    """Each format has a method, which writes a folder, reads it back and checks it."""

    stored: StoredModel
    source: Location
    clips: list[Clip]
    int8: bool

    def saved_model(self, folder: Path) -> Check:
        recognizer = self._start(self.stored)
        from deep_speech.inference.exports.saved_model import open_saved_model, write_saved_model

        self._say_how_it_takes_audio()
        write_saved_model(recognizer, folder)
        transcribe = open_saved_model(folder)
        return check_texts(self.clips, self._texts(recognizer), [transcribe(c.samples) for c in self.clips])

    def litert(self, folder: Path) -> Check:
        recognizer, tokenizer = self._start(self.stored), self.stored.tokenizer
        from deep_speech.inference.exports.litert import open_litert, write_litert

        self._say_how_it_takes_audio()
        write_litert(recognizer, folder, self.int8)
        hear = open_litert(folder)
        texts, frames = zip(*(hear(clip.samples) for clip in self.clips), strict=True)
        expected = _log_probabilities(recognizer, self.clips)
        # Where the model has no frame at all, the export gives a blank one.
        frames = tuple(own if len(other) else other for own, other in zip(frames, expected, strict=True))
        drift = check_frames(expected, frames, tokenizer.blank, self.int8)
        wanted = _best_paths(self.stored, expected)
        # Rounding may tip a close call, so in int8 a text need only be what its own frames spell.
        check_texts(self.clips, _best_paths(self.stored, frames) if self.int8 else wanted, texts)
        return Check(len(texts), sum(map(str.__eq__, wanted, texts, strict=True)), drift)

    def folder(self, folder: Path) -> Check:
        # Read back from another place, so that a path to the first would fail the check.
        write_self_contained(self.stored, first := folder.with_name("unmoved"))
        exported = read_for_decoding(first.rename(folder), None, None)
        for base in exported.recipe.model.bases.values():
            if not Path(base.name).is_relative_to(folder):
                raise failure(f"it would still need {base.name}")
        return self._check_against(exported)

    def huggingface(self, folder: Path) -> Check:
        recipe = self.stored.recipe
        recipe.model.write_huggingface(recipe, self.stored.tokenizer, self.stored.weights, folder)
        exported = read_recognizer(folder)
        decoding: dict[str, Any] = {key: getattr(recipe.model, key) for key in recipe.model.decoding_keys}
        alike = replace(
            exported.recipe, model=replace(exported.recipe.model, **decoding), search=recipe.search
        )
        return self._check_against(replace(exported, recipe=settled(alike)))

    def _check_against(self, exported: StoredModel) -> Check:
        return check_texts(self.clips, *(self._texts(self._start(each)) for each in (self.stored, exported)))

    def _start(self, stored: StoredModel) -> Recognizer:
        return start_recognizer(stored, self.source, "float32")

    def _texts(self, recognizer: Recognizer) -> list[str]:
        return [best.text for best, *_ in recognizer.decode_each(clip.samples for clip in self.clips)]

    def _say_how_it_takes_audio(self) -> None:
        if longest := self.stored.recipe.model.longest_seconds:
            logger.info(f"This export will refuse clips of over {longest:g} s, and will not skip silence.")
        else:
            logger.info(
                "This export will hear a clip whole, where `transcribe` skips silence and cuts what is "
                f"longer than {LONGEST_WHOLE_SECONDS} s."
            )


def _log_probabilities(recognizer: Recognizer, clips: Sequence[Clip]) -> list[np.ndarray]:
    model, results = cast(CtcModel, recognizer.model), []
    for clip in clips:
        log_probs, lengths = model.log_probabilities(*recognizer.features(*pad([clip.samples])))
        results.append(log_probs.numpy()[0, : int(lengths[0])])
    return results


def _best_paths(stored: StoredModel, utterances: Sequence[np.ndarray]) -> list[str]:
    found = ctc_hypotheses(*pad(utterances), stored.tokenizer, stored.recipe.search)
    return [" ".join(stored.tokenizer.decode(best.tokens).split()) for best, *_ in found]


def _on_disk(*locations: Location | None) -> list[Path]:
    paths = (user_path(location) for location in locations if location)
    return [path for path in paths if path.exists()]
