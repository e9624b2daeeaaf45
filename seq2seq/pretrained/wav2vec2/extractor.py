"""The strided convolutions that turn samples into frames. They are never trained.

Each is one matrix product over gathered windows. They make 64 times as many values as they return, so they
run on short chunks, which bounds the memory and skips the padding.
"""

import numpy as np
import tensorflow as tf

from seq2seq.layers.basic import LayerNorm, affine, gelu
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.sequences import frame_mask
from seq2seq.pretrained.wav2vec2.architecture import Architecture, windows_in

CHUNK_FRAMES = 64


class Convolution(Module):
    def __init__(self, scope: Scope, sizes: Architecture, index: int) -> None:
        super().__init__(scope)
        inputs, outputs = (1, *sizes.conv_dim)[index : index + 2]
        self.width, self.stride = sizes.conv_kernel[index], sizes.conv_stride[index]
        self.kernel = self.weight("kernel", (self.width, inputs, outputs), 0, multiplied=True)
        self.bias = self.weight("bias", (outputs,), 0, multiplied=True) if sizes.conv_bias else None
        self.norm = LayerNorm(scope / "norm", outputs) if sizes.feat_extract_norm == "layer" else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """[B, T, D] to [B, T', D']."""
        windows = self.cast(self.windows(inputs))
        rows, frames, _ = tf.unstack(tf.shape(windows))
        size, channels = windows.shape[2], self.kernel.shape[2]
        bias = None if self.bias is None else self.cast(self.bias)
        if self.fuses_gelu:  # which takes plain rows, and a bias
            windows = tf.reshape(windows, [-1, size])
            bias = self.cast(tf.zeros([channels])) if bias is None else bias
        outputs = affine(windows, tf.reshape(self.cast(self.kernel), [size, channels]), bias)
        return tf.reshape(
            gelu(outputs if self.norm is None else self.norm(outputs)), [rows, frames, channels]
        )

    def windows(self, inputs: tf.Tensor) -> tf.Tensor:
        """[B, T, D] to [B, T', width * D]."""
        rows, frames, _ = tf.unstack(tf.shape(inputs))
        count = windows_in(frames, self.width, self.stride)
        places = self.stride * tf.range(count)[:, None] + tf.range(self.width)
        return tf.reshape(tf.gather(inputs, places, axis=1), [rows, count, self.width * inputs.shape[2]])


class TimeNormalizedConvolution(Convolution):
    """The first layer of a group-norm extractor, which normalises each channel over the whole utterance.

    A channel is linear in the windows, so its mean and variance follow from theirs. That turns the
    normalisation into a kernel for each utterance, which can be applied chunk by chunk. All is in float32.
    """

    def __init__(self, scope: Scope, sizes: Architecture) -> None:
        super().__init__(Scope(scope.name, frozen=scope.frozen), sizes, 0)
        self.norm = LayerNorm(scope / "norm", sizes.conv_dim[0])
        # Speech is mostly low frequencies. In a basis of cosines, rounding cannot drown the others' variance.
        cosines = np.cos(np.pi * np.outer(np.arange(self.width) + 0.5, np.arange(self.width)) / self.width)
        self._basis = (cosines / np.linalg.norm(cosines, axis=0)).astype(np.float32)

    def folded(self, waveforms: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Kernels [B, width + 1, D], whose last row is a bias. The layer's own bias cancels out."""
        assert self.norm is not None
        windows = self.windows(waveforms)
        counts = windows_in(lengths, self.width, self.stride)
        is_real = frame_mask(counts, windows)
        shares = is_real / tf.cast(tf.maximum(counts, 1), tf.float32)[:, None, None]
        means = tf.matmul(shares, windows, transpose_a=True)  # [B, 1, width]
        centred = tf.matmul(windows - means, self._basis)
        covariances = tf.matmul(centred * shares, centred, transpose_a=True)
        kernel = self.kernel.value[:, 0]
        gains = tf.matmul(self._basis.T, kernel)
        variances = tf.nn.relu(tf.reduce_sum(gains * tf.matmul(covariances, gains), 1, keepdims=True))
        kernels = kernel * (self.norm.scale.value * tf.math.rsqrt(variances + self.norm.epsilon))
        return tf.concat([kernels, self.norm.offset.value - tf.matmul(means, kernels)], 1)

    def call(self, inputs: tf.Tensor, folded: tf.Tensor) -> tf.Tensor:  # type: ignore[override]
        windows = self.windows(inputs)
        if inputs.shape[0] == 1:  # a chunk, whose plain product takes the GELU in
            return gelu(affine(windows[0], folded[0, :-1], folded[0, -1]))[None]
        return gelu(tf.matmul(windows, folded[:, :-1]) + folded[:, -1:])


class Extractor(Module):
    def __init__(self, scope: Scope, sizes: Architecture) -> None:
        super().__init__(scope)
        self.sizes = sizes
        self.is_folded = sizes.feat_extract_norm == "group"
        self.first = (
            TimeNormalizedConvolution(scope / 0, sizes)
            if self.is_folded
            else Convolution(scope / 0, sizes, 0)
        )
        self.others = [Convolution(scope / index, sizes, index) for index in range(1, len(sizes.conv_dim))]

    def call(self, waveforms: tf.Tensor, lengths: tf.Tensor, in_chunks: bool) -> tf.Tensor:
        """[B, N, 1] to [B, T, D], where T is at least one. Frames beyond an utterance mean nothing."""
        sizes = self.sizes
        missing = tf.maximum(sizes.window - tf.shape(waveforms)[1], 0)
        waveforms = tf.ensure_shape(tf.pad(waveforms, [[0, 0], [0, missing], [0, 0]]), [None, None, 1])
        folded = [self.first.folded(waveforms, lengths)] if self.is_folded else []
        if not in_chunks:
            return self._convolve(waveforms, folded)

        counts = sizes.frames(lengths)
        is_real = tf.sequence_mask(counts, sizes.frames(tf.shape(waveforms)[1]))
        chunks = tf.cast(tf.where(is_real[:, ::CHUNK_FRAMES]), tf.int32)  # [chunks, (row, number)]

        def add_chunk(index: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            row, first = chunks[index, 0], chunks[index, 1] * CHUNK_FRAMES
            last = tf.minimum(first + CHUNK_FRAMES, counts[row]) - 1
            samples = waveforms[row, first * sizes.hop : last * sizes.hop + sizes.window]
            frames = self._convolve(samples[None], [kernels[row][None] for kernels in folded])
            return index + 1, done.write(index, frames[0])

        total, channels = tf.shape(chunks)[0], sizes.conv_dim[-1]
        done = tf.TensorArray(
            self.compute_dtype, total + 1, infer_shape=False, element_shape=[None, channels]
        )
        done = done.write(total, tf.zeros([0, channels], self.compute_dtype))  # there may be no chunk at all
        _, done = tf.while_loop(lambda index, _: index < total, add_chunk, (0, done), parallel_iterations=2)
        shape = tf.concat([tf.shape(is_real, tf.int64), [channels]], 0)
        return tf.ensure_shape(tf.scatter_nd(tf.where(is_real), done.concat(), shape), [None, None, channels])

    def _convolve(self, waveforms: tf.Tensor, folded: list[tf.Tensor]) -> tf.Tensor:
        frames = self.first(waveforms, *folded)
        for layer in self.others:
            frames = layer(self.cast(frames))
        return self.cast(frames)
