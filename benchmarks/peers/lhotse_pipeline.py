"""Times Lhotse's dataset with features computed on the fly. It neither normalises nor tokenises."""

import torch
from lhotse import CutSet, Fbank, FbankConfig, Recording, SupervisionSegment
from lhotse.dataset import K2SpeechRecognitionDataset, OnTheFlyFeatures
from pipeline_workload import (
    BANDS,
    WORKERS,
    planned_batches,
    read_options,
    read_utterances,
    report_pipeline_time,
)


def main() -> None:
    options, cuts = read_options(__doc__), []
    for _, path, text in read_utterances(options.manifest):
        cuts.append(cut := Recording.from_file(path).to_cut())
        cut.supervisions = [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text=text)]
    plan = [CutSet.from_cuts(cuts[row] for row in rows) for rows in planned_batches(len(cuts), options)]
    features = OnTheFlyFeatures(Fbank(FbankConfig(num_mel_bins=BANDS)))
    dataset = K2SpeechRecognitionDataset(input_strategy=features)
    batches = iter(torch.utils.data.DataLoader(dataset, sampler=plan, batch_size=None, num_workers=WORKERS))
    report_pipeline_time(lambda: int(next(batches)["supervisions"]["num_frames"].sum()), options)


if __name__ == "__main__":
    main()
