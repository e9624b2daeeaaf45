"""Whisper as a recogniser that can be trained, searched and timed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.model import Batch, Hypothesis, LanguageModel, Loss, StepContext
from deep_speech.core.recipe import Search
from deep_speech.core.timing import Attention
from deep_speech.core.tokenizer import Classes
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise
from seq2seq.losses import teach
from seq2seq.pretrained.lora import Lora
from seq2seq.pretrained.model import PretrainedModel
from seq2seq.pretrained.weights import BaseWeights
from seq2seq.pretrained.whisper.checkpoint import STRIDE, WhisperCheckpoint, stored_name
from seq2seq.pretrained.whisper.config import ContextKind, WhisperConfig
from seq2seq.pretrained.whisper.context import Context, Encoded, full_context, short_context
from seq2seq.pretrained.whisper.decoding import Opening, WhisperScorer, barred_tokens, prefixes, read_prefix
from seq2seq.pretrained.whisper.network import Decoder, Encoder, logits_of
from seq2seq.search.beam import Beams, beam_search, best_tokens, hypotheses
from seq2seq.search.traced import traced_searches

# The keys and values of this many utterances take about 1.5 times the memory of the weights, at any size.
ROWS_IN_A_SEARCH = 12


class Whisper(PretrainedModel):
    """Implements `core.model.Model` and `core.timing.Attending`."""

    def __init__(self, config: WhisperConfig, classes: Classes, precision: str, seed: int | None) -> None:
        root = Scope.root(precision, seed)
        super().__init__(root)
        self.config, self.classes, self.checkpoint = config, classes, config.checkpoint
        sizes, trained = self.checkpoint.sizes, config.trained
        self.encoder = Encoder(replace(root, frozen=trained != "all") / "encoder", sizes)
        self.decoder = Decoder(replace(root, frozen=trained not in ("all", "decoder")) / "decoder", sizes)
        _load(self.all_weights, self.checkpoint)
        rank, alpha = config.lora_rank, config.lora_alpha
        parts = (self.encoder, 6 * sizes.encoder_layers), (self.decoder, 10 * sizes.decoder_layers)
        self.loras = [
            Lora(root / "lora", part, rank, alpha, count) for part, count in parts if trained == "lora"
        ]

        rows = tf.TensorSpec([None], tf.int32)
        memory = tf.TensorSpec([None, None, sizes.width], self.compute_dtype)
        self._encoded = Encoded(memory, tf.TensorSpec([None, 1, 1, None]), rows)
        self.encode = _graph(self._encode, tf.TensorSpec([None, None, sizes.bands]), rows)
        self.detect = _graph(self._detect, self._encoded)
        self._follow = _graph(self._follow_text, self._encoded, rows, tf.TensorSpec([None, None], tf.int32))
        self._traced = traced_searches(self._search, self._encoded)

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        frames = self._context(
            self.config.training_context, batch.lengths, Noise(context.seed, context.shared_seed)
        )
        encode = self.encoder.one_by_one if self.config.trained == "decoder" else self.encoder
        fixed = self.decoder.fix(encode(batch.features, batch.lengths, frames), frames.bias)
        inputs, targets, is_target = self.labels(batch)
        states, _, _ = self.decoder(inputs, tf.range(tf.shape(inputs)[1]), fixed)
        places = tf.where(is_target)  # the output layer is the largest, so padding stays out of it
        logits = tf.matmul(tf.gather_nd(states, places), self.decoder.output_table(), transpose_b=True)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            tf.gather_nd(targets, places), tf.cast(logits, tf.float32)
        )
        return Loss(tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32))

    def labels(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """What the decoder reads, what it should predict, and where that counts: each [B, prefix + U]."""
        specials = self.checkpoint.specials
        language = specials.languages[str(self.config.language)] if specials.languages else specials.start
        prefix = prefixes(specials, tf.fill(tf.shape(batch.lengths), language))
        text = teach(batch.tokens, batch.token_lengths, batch.lengths > 0, self.classes)
        in_prefix = tf.tile(batch.lengths[:, None] > 0, [1, specials.prefix_length - 1])
        pairs = (prefix[:, :-1], text.inputs), (prefix[:, 1:], text.targets), (in_prefix, text.mask > 0)
        return tuple(tf.concat(pair, axis=1) for pair in pairs)

    def hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> list[list[Hypothesis]]:
        return self._by_parts(features, lengths, lambda encoded, _: self._run(encoded, search, lm)[0])

    def attended_hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> tuple[list[list[Hypothesis]], list[Attention]]:
        def run(encoded: Encoded, _: np.ndarray) -> Iterable[tuple[list[Hypothesis], Attention]]:
            found, languages = self._run(encoded, search, lm)
            attentions = self._attention(encoded, languages, [best.tokens for best, *_ in found])
            return zip(found, attentions, strict=True)

        pairs = self._by_parts(features, lengths, run)
        return [found for found, _ in pairs], [attention for _, attention in pairs]

    def attention(
        self, features: tf.Tensor, lengths: tf.Tensor, tokens: Sequence[Sequence[int]]
    ) -> list[Attention]:
        def run(encoded: Encoded, rows: np.ndarray) -> Iterable[Attention]:
            return self._attention(encoded, self.detect(encoded), [tokens[row] for row in rows])

        return self._by_parts(features, lengths, run)

    def portable_tokens(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None
    ) -> tf.RaggedTensor:
        return best_tokens(self._search(search, lm, self._encode(features, lengths))[0])

    def _by_parts[Result](
        self, features: tf.Tensor, lengths: tf.Tensor, run: Callable[[Encoded, np.ndarray], Iterable[Result]]
    ) -> list[Result]:
        """`run` gets some rows, encoded, and gives a result for each.

        The decoder waits on memory and the encoder on arithmetic, so the next rows are encoded meanwhile.
        The shortest go last, as nothing overlaps their decoding.
        """
        parts = np.array_split(np.argsort(-np.asarray(lengths)), -(-len(lengths) // ROWS_IN_A_SEARCH))
        graph = self.encode.get_concrete_function()  # in this thread, as tracing changes the layers
        results: dict[int, Result] = {}

        def encode(rows: np.ndarray) -> Encoded:
            return graph(tf.gather(features, rows), tf.gather(lengths, rows))

        encoded = encode(parts[0])
        with ThreadPoolExecutor(1) as background:
            for rows, following in zip_longest(parts, parts[1:]):
                upcoming = None if following is None else background.submit(encode, following)
                results.update(zip(rows, run(encoded, rows), strict=True))
                encoded = upcoming.result() if upcoming else encoded
        return [results[row] for row in range(len(results))]

    def _run(
        self, encoded: Encoded, search: Search, lm: LanguageModel | None
    ) -> tuple[list[list[Hypothesis]], tf.Tensor]:
        beams, no_speech, languages = self._traced(search, lm)(encoded)
        pairs = zip(hypotheses(beams), no_speech.numpy().tolist(), strict=True)
        return [[one._replace(no_speech=silent) for one in found] for found, silent in pairs], languages

    def _attention(
        self, encoded: Encoded, languages: tf.Tensor, texts: Sequence[Sequence[int]]
    ) -> Iterator[Attention]:
        """One utterance at a time, as a long text's logits and attention take hundreds of megabytes."""
        for row, text in enumerate(texts):
            if why := self.config.why_too_many(len(text)):
                raise InputError(f"A text cannot be timed, as {why}. Divide the recording.")
            one = Encoded(*(part[row : row + 1] for part in encoded))
            tokens = np.array([text], np.int32)
            yield Attention(*(part.numpy() for part in self._follow(one, languages[row : row + 1], tokens)))

    def _context(self, kind: ContextKind, lengths: tf.Tensor, noise: Noise) -> Context:
        frames = self.encoder.frames
        return (
            full_context(lengths, frames)
            if kind == "full"
            else short_context(-(-lengths // STRIDE), frames, noise)
        )

    def _encode(self, features: tf.Tensor, lengths: tf.Tensor) -> Encoded:
        context = self._context(self.config.context, lengths, Noise())
        with self._merged():
            memory = self.encoder.one_by_one(features, lengths, context)
        bias = tf.zeros([tf.size(lengths), 1, 1, 1]) if context.bias is None else context.bias
        return Encoded(memory, bias, -(-lengths // STRIDE))

    def _fix(self, encoded: Encoded) -> list:
        return self.decoder.fix(encoded.memory, None if self.config.context == "full" else encoded.bias)

    def _open(self, encoded: Encoded, fixed: list) -> Opening:
        specials, utterances = self.checkpoint.specials, tf.size(encoded.lengths)
        return read_prefix(self.decoder, fixed, specials, self.config.language, utterances)

    def _detect(self, encoded: Encoded) -> tf.Tensor:
        """The token [B] of each utterance's language."""
        return self._open(encoded, self._fix(encoded)).languages

    def _search(
        self, search: Search, lm: LanguageModel | None, encoded: Encoded
    ) -> tuple[Beams, tf.Tensor, tf.Tensor]:
        """Also each utterance's probability of holding no speech, and the token of its language."""
        specials = self.checkpoint.specials
        room = self.checkpoint.sizes.positions - specials.prefix_length
        lengths = tf.minimum(encoded.lengths, int(room / search.max_length_ratio))
        with self._merged():
            fixed = self._fix(encoded)
            opening, barred = self._open(encoded, fixed), barred_tokens(self.checkpoint, self.config.suppress)
            scorer = WhisperScorer(self.decoder, fixed, opening, specials, barred)
            beams = beam_search(search, self.classes, lengths, scorer, None, lm.scorer() if lm else None)
        return beams, scorer.probability_after_start(specials.no_speech), opening.languages

    def _follow_text(
        self, encoded: Encoded, language: tf.Tensor, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The fields of `Attention`, for one utterance."""
        specials = self.checkpoint.specials
        inputs, first = tf.concat([prefixes(specials, language), tokens], axis=1), specials.prefix_length - 1
        states, _, looks = self.decoder(inputs, tf.range(tf.shape(inputs)[1]), self._fix(encoded))
        heads = tf.stack([looks[layer][0, head] for layer, head in self.checkpoint.alignment_heads])
        logits = logits_of(states[0, first:-1], self.decoder.output_table())
        weights = tf.cast(heads[:, first:, : tf.maximum(encoded.lengths[0], 1)], tf.float32)
        return weights, -tf.nn.sparse_softmax_cross_entropy_with_logits(tokens[0], logits)

    @contextmanager
    def _merged(self) -> Iterator[None]:
        with ExitStack() as stack:
            for lora in self.loras:
                stack.enter_context(lora.merged())
            yield


def _graph(function: Callable, *signature: tf.TensorSpec | Encoded) -> Any:
    return tf.function(function, list(signature), autograph=False)


def _load(variables: Sequence[keras.Variable], checkpoint: WhisperCheckpoint) -> None:
    weights = BaseWeights(checkpoint.files, prefix="model.")
    for variable in variables:
        weights.load(variable, stored_name(variable.path))
    weights.finish(ignored=r"proj_out\.weight")  # a copy of the token embeddings
