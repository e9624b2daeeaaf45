"""Time DeepSpeech2 from its first weights to WER 0.23 on LibriSpeech.

Downloads the training and dev splits, joins them, drops training audio over 27 s and trains on every
GPU. Prints MLPerf-style :::MLLOG lines, keeps them in log_<date>, and ends with one line of JSON. Exits
with 1 if the target is not reached. Takes every flag of `train` but --test_only.
--demo and --train_data_dir skip the download.
"""

import datetime
import json
import logging
import time
from pathlib import Path
from typing import Any, TextIO

from absl import flags

from deep_speech.commands import download, train
from deep_speech.core.files import user_path
from deep_speech.core.recipe import Recipe
from deep_speech.core.settings import changed
from deep_speech.training.cluster import refuse_cluster
from deep_speech.training.options import TARGET_WER

logger = logging.getLogger(__name__)

LONGEST_TRAINING_SECONDS = 27.0


def define_flags(values: flags.FlagValues) -> None:
    train.define_recipe_flags(values)
    download.define_source_flags(values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    refuse_cluster("The benchmark")
    recipe = train.recipe_from_flags(values)
    if recipe.run.wer_threshold is None:
        recipe = changed(recipe, {"run.wer_threshold": TARGET_WER})
    if not (recipe.data.demo or recipe.data.train):
        recipe = _with_librispeech(recipe, values.mirror, values.checksums)
    started = time.monotonic()
    from deep_speech.training import fitting

    with Path(f"log_{datetime.date.today()}").open("a", encoding="utf-8") as file:
        log = MlperfLog(file, recipe)
        log.write("INTERVAL_START", "run_start")
        result = fitting.train(recipe, started, [log.listen])
        log.write("INTERVAL_END", "run_stop", status="success" if result.reached else "aborted")
        if result.best and result.reached:
            log.write("POINT_IN_TIME", "time_to_target_seconds", result.best["best_seconds"])
            logger.info(f"Time to target: {result.best['best_seconds']:.1f} s.")
    return train.report(recipe, result) or (0 if result.reached else 1)


def _with_librispeech(recipe: Recipe, mirror: str | None, checksums: str | None) -> Recipe:
    from deep_speech.corpora.downloads import default_data_dir
    from deep_speech.corpora.librispeech import DEV_SPLITS, TRAIN_SPLITS, download_splits
    from deep_speech.corpora.manifest import read_manifests
    from deep_speech.corpora.saving import save_manifests

    folder = user_path(recipe.data.folder or default_data_dir())
    splits = [*TRAIN_SPLITS, *(() if recipe.data.eval else DEV_SPLITS)]
    paths = download_splits(folder, splits, mirror, user_path(checksums) if checksums else None)
    joined = read_manifests(paths[: len(TRAIN_SPLITS)])
    kept = joined[joined["duration"] <= LONGEST_TRAINING_SECONDS].reset_index(drop=True)
    logger.info(
        f"Dropped {len(joined) - len(kept):,} of {len(joined):,} training utterances for lasting over "
        f"{LONGEST_TRAINING_SECONDS:g} s. The dev sets are scored whole."
    )
    train_paths = save_manifests({"benchmark-train": kept}, folder)
    return changed(
        recipe, {"data.train": train_paths, "data.eval": recipe.data.eval or paths[len(TRAIN_SPLITS) :]}
    )


class MlperfLog:
    def __init__(self, file: TextIO, recipe: Recipe) -> None:
        self._file = file
        self.write("POINT_IN_TIME", "submission_benchmark", recipe.name)
        self.write("POINT_IN_TIME", "seed", recipe.seed)
        self.write("POINT_IN_TIME", "global_batch_size", recipe.batching.size)
        self.write("POINT_IN_TIME", "opt_base_learning_rate", recipe.optimizer.learning_rate)
        self.write("POINT_IN_TIME", "eval_target", recipe.run.wer_threshold)

    def listen(self, record: dict[str, Any]) -> None:
        if record["event"] == "start":
            self.write("POINT_IN_TIME", "train_samples", record["train_utterances"])
            self.write("POINT_IN_TIME", "eval_samples", record["dev_utterances"])
        elif record["event"] in ("evaluation", "average"):
            where = {"epoch_num": record["epoch"], "step": record["global_step"]}
            self.write("POINT_IN_TIME", "eval_error", record["wer"], **where)

    def write(self, event_type: str, key: str, value: Any = None, **metadata: Any) -> None:
        entry = {"namespace": "", "time_ms": time.time_ns() // 10**6, "event_type": event_type, "key": key}
        line = ":::MLLOG " + json.dumps(entry | {"value": value, "metadata": metadata})
        print(line, flush=True)
        print(line, file=self._file, flush=True)
