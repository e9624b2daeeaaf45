"""The recipe for a small corpus on a CPU."""

from dataclasses import replace

from deep_speech.core.recipe import Search, Validation
from deep_speech.ds2.recipes import DS2_FAST
from seq2seq.config import Convolution, Seq2SeqConfig

SEQ2SEQ_FAST = replace(
    DS2_FAST,
    name="seq2seq_fast",
    model=Seq2SeqConfig(
        convolutions=(Convolution(16), Convolution(32)),
        mixer="rotary",
        width=128,
        encoder_layers=3,
        decoder_layers=1,
        feed_forward=256,
        decoder_feed_forward=256,
        kernel_size=15,
        front_end_dropout=0,
        ctc_weight=0.5,
        label_smoothing=0.1,
        # Small too, for whoever sets another encoder or decoder.
        gating_size=384,
        rnn_size=96,
        dense_blocks=1,
        embedding_size=32,
        decoder_size=96,
        location_reach=15,
    ),
    optimizer=replace(DS2_FAST.optimizer, hold_steps=None, muon_filters=False),
    search=Search(beam_size=8, rules="gigaspeech", ctc_weight=0.5, lm_weight=0.5, length_bonus=0.5),
    validation=Validation(beam_size=1, lm_weight=0),
)
