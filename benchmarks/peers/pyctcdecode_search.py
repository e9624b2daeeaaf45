"""Times pyctcdecode's beam search with KenLM."""

from ctc_search_workload import Decode, report_search_times
from pyctcdecode import build_ctcdecoder


def load(symbols: list[str], lm: str, settings: dict) -> Decode:
    decoder = build_ctcdecoder([symbol.lower() for symbol in symbols], lm, **settings)
    return lambda utterances, beam: [decoder.decode(frames, beam_width=beam) for frames in utterances]


if __name__ == "__main__":
    report_search_times(load)
