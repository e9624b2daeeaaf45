"""The LSTM language model: an embedding, LSTM layers, an optional dense block and the output layer."""

import keras
import tensorflow as tf

from deep_speech.core.scorer import Scored, Scorer, State
from deep_speech.core.tokenizer import Classes
from deep_speech.layers.cells import LstmCell, Tensors
from deep_speech.layers.products import times
from deep_speech.layers.recurrent import Recurrent
from seq2seq.layers.basic import Dense, Embedding, LayerNorm, leaky_relu
from seq2seq.layers.module import Scope, fan_in_uniform
from seq2seq.layers.noise import Noise
from seq2seq.layers.sequences import follow_parents
from seq2seq.lm.config import RecurrentLmConfig
from seq2seq.lm.network import LmNetwork


class RecurrentLm(LmNetwork):
    def __init__(self, config: RecurrentLmConfig, classes: Classes, precision: str, seed: int | None) -> None:
        scope = Scope.root(precision, seed)
        super().__init__(scope, classes)
        self.config = config
        self.embedding = Embedding(scope / "embedding", classes.size, config.embedding_size)
        inputs = [config.embedding_size] + [config.rnn_size] * (config.layers - 1)
        self.lstms = [_lstm(scope / "lstm" / n, size, config.rnn_size) for n, size in enumerate(inputs)]
        if config.dense_size:
            self.dense = Dense(scope / "dense", config.rnn_size, config.dense_size, start=fan_in_uniform)
            self.dense_norm = LayerNorm(scope / "dense_norm", config.dense_size)
        last = config.dense_size or config.rnn_size
        self.classifier = Dense(scope / "classifier", last, classes.size, start=fan_in_uniform)
        self._on_gpu = "GPU" in self.embedding.table.value.device

    @property
    def token_table(self) -> keras.Variable:
        return self.embedding.table

    def call(self, tokens: tf.Tensor, noise: Noise) -> tf.Tensor:
        hidden = self.embedding(tf.transpose(tokens))  # [U, B, D]
        valid = tf.ones_like(hidden[:, :, :1])
        for lstm in self.lstms:
            hidden = noise.dropout(hidden, self.config.dropout)
            (hidden,) = lstm(hidden, valid, training=noise.training, use_stock=self._on_gpu)
        return self.logits(tf.transpose(hidden, [1, 0, 2]), noise)

    def logits(self, hidden: tf.Tensor, noise: Noise) -> tf.Tensor:
        """The last LSTM's outputs [..., D] to float32 [..., V]."""
        if self.config.dense_size:
            hidden = leaky_relu(self.dense_norm(self.dense(hidden)))
        return tf.cast(self.classifier(noise.dropout(hidden, self.config.dropout)), tf.float32)

    def scorer(self) -> Scorer:
        return _Scorer(self)


class _Scorer:
    """Its state is each layer's output and memory, both [B * K, D]."""

    def __init__(self, lm: RecurrentLm) -> None:
        cells = (lstm.directions[0].cell for lstm in lm.lstms)
        self.lm = lm
        self._layers = [
            (times(cell.kernel.value), times(cell.recurrent_kernel.value), cell.bias.value) for cell in cells
        ]

    def start(self, utterances: tf.Tensor, beam_size: int) -> State:
        zeros = tf.zeros([utterances * beam_size, self.lm.config.rnn_size])
        return ((zeros, zeros),) * self.lm.config.layers

    def score(self, tokens: tf.Tensor, step: tf.Tensor, state: State) -> Scored:
        hidden = self.lm.embedding(tf.reshape(tokens, [-1]))
        states: list[Tensors] = []
        for (from_below, from_before, bias), before in zip(self._layers, state, strict=True):
            driven = tf.nn.bias_add(from_below(hidden), bias)
            after, _ = LstmCell().forward(driven, from_before(before[0]), before)
            states.append(after)
            hidden = after[0]
        logits = self.lm.logits(tf.reshape(hidden, [*tf.unstack(tf.shape(tokens)), hidden.shape[1]]), Noise())
        return Scored(logits, tuple(states))

    def select(self, state: State, parents: tf.Tensor) -> State:
        return follow_parents(state, parents)


def _lstm(scope: Scope, inputs: int, units: int) -> Recurrent:
    layer = Recurrent("lstm", units, False, scope.random is not None, dtype=scope.policy, name=scope.name)
    layer.build((None, None, inputs))
    return layer
