"""Times SpeechBrain's loader. Its recipes compute features in the model; here the workers do."""

import torch
from pipeline_workload import BANDS, WORKERS, planned_batches, read_options, report_pipeline_time
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.dataio.dataloader import make_dataloader
from speechbrain_data import make_dataset, make_features


def main() -> None:
    options = read_options(__doc__)
    dataset, features_of = make_dataset(options.manifest), make_features(BANDS)

    def collate(examples: list[dict]) -> tuple[torch.Tensor, ...]:
        batch = PaddedBatch(examples)
        return *features_of(*batch.audio), *batch.tokens

    def next_frames() -> int:
        features, shares, *_ = next(batches)
        return int((shares * features.shape[1]).sum())

    plan = planned_batches(len(dataset), options)
    batches = iter(make_dataloader(dataset, batch_sampler=plan, collate_fn=collate, num_workers=WORKERS))
    report_pipeline_time(next_frames, options)


if __name__ == "__main__":
    main()
