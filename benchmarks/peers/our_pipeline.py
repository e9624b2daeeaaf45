"""Times the toolkit's input pipeline alone, with the features of `conformer_small` and no augmentation."""

from dataclasses import replace

from pipeline_workload import BATCH_SIZE, read_options, read_utterances, report_pipeline_time

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.recipe import Augmentation, Batching
from deep_speech.corpora.manifest import read_manifests
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.recipes.librispeech import CONFORMER_SMALL


def main() -> None:
    options = read_options(__doc__)
    recipe = replace(
        CONFORMER_SMALL,
        features=replace(CONFORMER_SMALL.features, normalization="utterance"),
        augmentation=Augmentation(),
        batching=Batching(size=BATCH_SIZE, order="ascending"),
    )
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.pipeline.dataset import TrainingData

    manifest = read_manifests([options.manifest])
    durations = {utterance.path: utterance.seconds for utterance in read_utterances(options.manifest)}
    manifest = manifest.assign(text=manifest["transcript"], duration=manifest["path"].map(durations))
    steps = TrainingData(manifest, Vocabulary.english(), recipe, replicas=1, piece_bytes=1e12).steps(0)
    report_pipeline_time(
        lambda: sum(batch.lengths.numpy().sum() for (batch,) in next(steps).rounds()), options
    )


if __name__ == "__main__":
    main()
