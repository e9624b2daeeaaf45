import tensorflow as tf

from seq2seq.config import Seq2SeqConfig
from seq2seq.encoders.front_end import FrontEnd
from seq2seq.layers.basic import Dense, LayerNorm, add
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise
from seq2seq.layers.sequences import frame_mask


class GatedEncoder(Module):
    """Each layer: x <- x + dropout(GLU(Dense(the frames round each frame of LayerNorm(x))))."""

    def __init__(self, scope: Scope, config: Seq2SeqConfig, feature_size: int) -> None:
        super().__init__(scope)
        self.config, width, layers = config, config.width, range(config.encoder_layers)
        self.front_end = FrontEnd(scope / "front_end", config, feature_size)
        self.norms = [LayerNorm(scope / index / "norm", width) for index in layers]
        self.gates = [Dense(scope / index, config.kernel_size * width, 2 * width) for index in layers]

    def call(self, features: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        stream, lengths = self.front_end(features, lengths, noise)  # [B, T', width]
        mask, size = frame_mask(lengths, stream), self.config.kernel_size
        for norm, dense in zip(self.norms, self.gates, strict=True):
            padded = tf.pad(norm(stream) * mask, [[0, 0], [size // 2, size // 2], [0, 0]])
            windows = tf.concat([padded[:, at : at + tf.shape(stream)[1]] for at in range(size)], -1)
            values, gates = tf.split(dense(windows), 2, -1)
            stream = add(stream, noise.dropout(values * tf.sigmoid(gates), self.config.dropout))
        return stream * mask, lengths
