"""From frames and attention to words, and from words to subtitles."""

import html
import itertools
import random

import av
import numpy as np
import pytest

from deep_speech.audio.pauses import Part
from deep_speech.core.errors import InputError
from deep_speech.core.timing import Attention
from deep_speech.inference.formats import render
from deep_speech.inference.subtitles import cues
from deep_speech.inference.timed import Segment, Transcription, Word, sentences, spread, text_of
from deep_speech.inference.token_times import attention_times, ctc_times, monotonic_starts
from deep_speech.inference.transcripts import Transcript
from deep_speech.inference.word_times import timed_words
from deep_speech.text.words import columns, split_words

RATE = 16000


def spoken(text, seconds):
    words = spread(split_words(text), 0, seconds, confidence=0.5)
    return Transcription([Transcript(text)], sentences(words), words)


@pytest.mark.parametrize("seed", range(20))
def test_time_warping_finds_the_path_that_brute_force_does(seed):
    generator = np.random.default_rng(seed)
    scores = generator.standard_normal(generator.integers(1, 6, size=2))

    def paths(row, column):
        if (row, column) == (0, 0):
            yield [(0, 0)]
        for before in [(row - 1, column), (row, column - 1), (row - 1, column - 1)]:
            if min(before) >= 0:
                yield from ([*path, (row, column)] for path in paths(*before))

    best = max(
        paths(len(scores) - 1, scores.shape[1] - 1), key=lambda path: sum(scores[cell] for cell in path)
    )
    entries = [next(cells)[1] for _, cells in itertools.groupby(best, key=lambda cell: cell[0])]
    assert monotonic_starts(scores).tolist() == entries


def test_ctc_words_begin_at_their_frames_and_a_rival_lowers_their_confidence():
    symbols, frames = "_ abo", "__aa_b____ __b_o_o__"
    probabilities = np.eye(5)[[symbols.index(symbol) for symbol in frames]]
    probabilities[1] = [0.6, 0, 0.4, 0, 0]  # only moves the start of "a"
    probabilities[14] = [0.6, 0, 0.4, 0, 0]  # would make it "baoo"
    tokens = [symbols.index(symbol) for symbol in "ab boo"]
    times = ctc_times(np.log(probabilities + 1e-9), tokens, blank=0)
    spelt = [symbols[token].encode() for token in tokens]
    assert timed_words(spelt, times, Part(10 * RATE, np.ones(2 * RATE)), RATE) == [
        Word("ab", 10.2, 10.6, 1.0),
        Word("boo", 11.3, 11.8, 0.6),
    ]


def test_a_first_letter_given_in_the_leading_silence_does_not_begin_its_word():
    symbols, frames = "_ab", "a_____b___"
    times = ctc_times(np.log(np.eye(3)[[symbols.index(symbol) for symbol in frames]] + 1e-9), [1, 2], blank=0)
    tone = np.sin(np.arange(RATE, dtype=np.float32)) * (np.arange(RATE) >= 0.3 * RATE)
    (word,) = timed_words([b"a", b"b"], times, Part(0, tone), RATE)
    assert word.start == pytest.approx(0.3, abs=0.03)


def test_attended_words_leave_out_pauses_and_the_doubt_of_punctuation():
    spelt = [b" Hi", b",", b" ", *(bytes([byte]) for byte in "好".encode()), "的".encode()]
    looks = [(25, 45), (45, 50), (98, 100), (100, 105), (105, 110), (110, 115), (115, 130), (130, 150)]
    weights = np.full((2, len(looks), 150), 1e-4)
    for row, (first, last) in enumerate(looks):
        weights[:, row, first:last] = 1 / (last - first)
    time = np.arange(3 * RATE) / RATE
    samples = np.sin(3000 * time) * ((abs(time - 0.7) < 0.2) | (abs(time - 2.3) < 0.3))
    times = attention_times(Attention(weights, np.log([0.9, 0.1, 0.1, 0.5, 1, 0.5, 1])))
    words = timed_words(spelt, times, Part(0, samples), RATE)
    assert [(word.word, word.confidence) for word in words] == [("Hi,", 0.9), ("好", 0.25), ("的", 1)]
    np.testing.assert_allclose([word[1:3] for word in words], [(0.5, 0.9), (2, 2.3), (2.3, 2.6)], atol=0.03)
    assert text_of(words) == "Hi, 好的"


@pytest.mark.parametrize("seed", range(5))
def test_words_keep_their_order_whatever_the_attention(seed):
    weights = np.random.default_rng(seed).random((1, 41, 10))
    times = attention_times(Attention(weights, np.zeros(40)))
    words = timed_words([b" la"] * 40, times, Part(RATE, np.ones(RATE // 5)), RATE)
    edges = [time for word in words for time in (word.start, word.end)]
    assert (len(words), sorted([1, *edges, 1.2])) == (40, [1, *edges, 1.2])
    assert all(word.start < word.end for word in words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't re-enter (now)!", ["Don't", "re-enter", "(now)!"]),
        ("他说：「用GPU吧。」", ["他", "说：", "「用", "GPU", "吧。」"]),
        ("น้ำดี ok", ["น้ำ", "ดี", "ok"]),
        ("안녕 하세요", ["안녕", "하세요"]),
    ],
)
def test_scripts_without_spaces_are_split_and_joined_again(text, words):
    found = spread(split_words(text), 0, 1)
    assert ([word.word for word in found], text_of(found)) == (words, text)


@pytest.mark.parametrize(
    "vocabulary", [["a", "the", "house,", "remarkable", "end."], [*"今天天气很", "好。"]]
)
def test_cues_are_short_keep_every_word_and_never_overlap(vocabulary):
    generator, words, time = random.Random(0), [], 0
    for text in generator.choices(vocabulary, k=600):
        time += generator.choices([0, 0.3, 3], [30, 4, 1])[0]
        words.append(Word(text, time, time := time + generator.uniform(0.1, 0.5), 1, text.isascii()))
    shown = cues(words)
    assert "".join(cue.text for cue in shown).replace("\n", "").replace(" ", "") == text_of(words).replace(
        " ", ""
    )
    assert all(cue.text.count("\n") <= 1 and max(map(columns, cue.text.split("\n"))) <= 42 for cue in shown)
    assert all(0 < cue.end - cue.start <= 7.001 for cue in shown)
    assert all(before.end <= after.start for before, after in itertools.pairwise(shown))
    assert np.mean([cue.end - cue.start >= 0.999 for cue in shown]) > 0.95


def test_cues_break_between_sentences_and_lines_at_commas():
    text = "When the rain had stopped, Mr. Gray walked home. Nobody was waiting for him there."
    assert [cue.text for cue in cues(spoken(text, 6).words)] == [
        "When the rain had stopped,\nMr. Gray walked home.",
        "Nobody was waiting for him there.",
    ]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_markup_stays_text_for_a_player(tmp_path, format):
    text = "<script> a --> <i>b</i> & c"
    written = render(spoken(text, 2.5), format)
    assert (written.count("-->"), "<script>" in written) == (1, False)
    (path := tmp_path / f"a.{format}").write_text(written, "utf-8")
    with av.open(path) as container:
        (packet,) = (packet for packet in container.demux() if packet.size)
        (cue,) = packet.decode()
        assert (packet.pts, packet.duration * packet.time_base * 1000) == (0, 2800)
        assert html.unescape(cue.ass.decode()).replace("\u2060", "").endswith(f",,{text}")


def test_ctm_has_six_fields_a_word():
    assert render(spoken("so be", 3700), "ctm", "my talk").splitlines() == [
        "my_talk 1 0.000 1850.000 so 0.5000",
        "my_talk 1 1850.000 1850.000 be 0.5000",
    ]


def test_segment_times_alone_give_subtitles_but_no_ctm():
    result = Transcription([Transcript("go on")], [Segment("go on", 3661.5, 3663)], None)
    assert render(result, "srt") == "1\n01:01:01,500 --> 01:01:03,300\ngo on\n\n"
    assert '"words": null' in render(result, "json")
    with pytest.raises(InputError, match="cannot time words"):
        render(result, "ctm")
