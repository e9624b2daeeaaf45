"""The processor time that training's input takes: augmentation, statistics, planning, and spans of Opus."""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from deep_speech.audio.reading import read_audio
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.recipe import Augmentation, Batching, Recipe, Run, Tokens
from deep_speech.corpora.audit import audit
from deep_speech.corpora.manifest import Manifest, read_manifests
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.training.options import resolve_recipe

RATE, SPAN_SECONDS, SPANS, PASSES = 16_000, 4, 100, 3
RECIPES = ("ds2_fast", "crdnn_1000", "conformer_small", "gigaspeech_conformer")
PLANNED_UTTERANCES = 8_000_000


def processor_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def times_real_time(manifest: Manifest, recipe: Recipe, noise: Path) -> float:
    """From FLAC files to batches of 8, with no features kept."""
    from deep_speech.pipeline.dataset import TrainingData
    from deep_speech.pipeline.statistics import measure_statistics

    recipe = replace(recipe, batching=Batching(size=8), run=Run(), tokens=Tokens())
    bands = measure_statistics(manifest, recipe)
    data = TrainingData(manifest, Vocabulary.english(), recipe, 1, 1e12, bands, [noise])
    steps = data.steps(0)

    def one_pass() -> None:
        for step in itertools.islice(steps, data.plan.steps_per_epoch):
            list(step.rounds())

    one_pass()
    return manifest["duration"].sum() / statistics.median(processor_seconds(one_pass) for _ in range(PASSES))


def time_spans(speech: np.ndarray, scratch: Path) -> None:
    opus, flac = scratch / "long.opus", scratch / "cut.flac"
    with soundfile.SoundFile(opus, "w", RATE, 1, "OPUS", format="OGG") as file:
        for block in np.array_split(speech, len(speech) // RATE):
            file.write(block)
    soundfile.write(flac, speech[: SPAN_SECONDS * RATE], RATE)
    seconds = len(speech) / RATE
    starts = np.random.default_rng(0).uniform(0, seconds - SPAN_SECONDS, SPANS)
    spans = [processor_seconds(partial(read_audio, opus, RATE, at, at + SPAN_SECONDS)) for at in starts]
    whole = processor_seconds(partial(read_audio, opus, RATE)) * SPAN_SECONDS / seconds
    cut = statistics.median(processor_seconds(partial(read_audio, flac, RATE)) for _ in starts)
    print(
        f"For {SPAN_SECONDS} s of a {seconds / 60:.0f}-minute Opus file of "
        f"{8e-3 * opus.stat().st_size / seconds:.0f} kbit/s: {1e3 * whole:.1f} ms read whole, "
        f"{1e3 * statistics.median(spans):.1f} ms as a span, {1e3 * cut:.1f} ms as a FLAC file"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, required=True, help="of FLAC files")
    manifest, _ = audit(read_manifests([parser.parse_args().manifest]))
    start_tensorflow()
    from deep_speech.pipeline.statistics import measure_statistics

    recipes = {name: resolve_recipe(name, {}, {}) for name in RECIPES}
    recipes["unaugmented"] = plain = replace(recipes["conformer_small"], augmentation=Augmentation())
    with tempfile.TemporaryDirectory() as scratch:
        noise = Path(scratch) / "noise.wav"
        soundfile.write(noise, np.random.default_rng(0).uniform(-0.1, 0.1, 60 * RATE), RATE)
        for name, recipe in recipes.items():
            print(f"{name}: {times_real_time(manifest, recipe, noise):,.0f} times real time", flush=True)
        time_spans(np.concatenate([read_audio(path, RATE) for path in manifest["path"]]), Path(scratch))
    print(f"Statistics: {processor_seconds(partial(measure_statistics, manifest, plain)):.1f} s")
    durations = np.random.default_rng(0).uniform(1, 15, PLANNED_UTTERANCES)
    for name in ("ds2_fast", "conformer_small"):
        plan = BatchPlan(durations, recipes[name].batching, seed=0)
        print(f"Planning an epoch for {name}: {processor_seconds(partial(plan.batches, 1)):.1f} s")


if __name__ == "__main__":
    main()
