"""One direction of a recurrent layer, tuned for the CPU.

Only the recurrent product stays inside the loops. The backward pass is written by hand, so that the
recurrent kernel's gradient is one large product after the loop instead of a sum inside it. The two
directions share nothing, so TensorFlow runs them on different cores. Products use the inputs' type;
gates and states are always float32.
"""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from deep_speech.layers.cells import Cell, Tensors
from deep_speech.layers.products import kernel_gradient, times

Arrays = tuple[tf.TensorArray, ...]


@dataclass(frozen=True)
class Steps:
    """A graph loop over the first axis of some sequences."""

    count: tf.Tensor

    def loop(self, step: Callable[..., tuple], start: tuple, backwards: bool = False) -> tuple:
        """`step(t, *carried)` gives what is carried to the next step."""
        first, stop, stride = (self.count - 1, -1, -1) if backwards else (0, self.count, 1)
        _, *end = tf.while_loop(
            lambda t, *_: tf.not_equal(t, stop),
            lambda t, *carried: (t + stride, *step(t, *carried)),
            (first, *start),
            parallel_iterations=1,
        )
        return tuple(end)

    def array(self, dtype: tf.DType) -> tf.TensorArray:
        return tf.TensorArray(dtype, size=self.count, clear_after_read=False)

    def unstack(self, sequence: tf.Tensor) -> tf.TensorArray:
        return self.array(sequence.dtype).unstack(sequence)


@dataclass(frozen=True)
class Scan:
    cell: Cell
    mask: tf.Tensor  # [T, B, 1], float32
    backwards: bool

    def __call__(
        self, driven: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None, training: bool
    ) -> tf.Tensor:
        """Projected inputs [T, B, gates * units] to outputs [T, B, units], zero where padded."""
        biases = [] if bias is None else [bias]
        if not training:
            return self._forward(driven, kernel, biases, keep=False)[0]

        @tf.custom_gradient
        def differentiable(
            driven: tf.Tensor, kernel: tf.Tensor, *biases: tf.Tensor
        ) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[tf.Tensor]]]:
            outputs, saved = self._forward(driven, kernel, list(biases), keep=True)

            def gradients(d_outputs: tf.Tensor) -> list[tf.Tensor]:
                d_driven, d_recurrent = self._backward(d_outputs, kernel, saved)
                # Step t's recurrent product read the output of the step before it.
                earlier, later = (
                    (slice(1, None), slice(-1)) if self.backwards else (slice(-1), slice(1, None))
                )
                d_kernel = kernel_gradient(outputs[earlier], d_recurrent[later])
                d_biases = [tf.raw_ops.BiasAddGrad(out_backprop=d_recurrent) for _ in biases]
                return [d_driven, d_kernel, *d_biases]

            return outputs, gradients

        return differentiable(driven, kernel, *biases)

    def _forward(
        self, driven: tf.Tensor, kernel: tf.Tensor, biases: list[tf.Tensor], keep: bool
    ) -> tuple[tf.Tensor, Arrays]:
        steps = self._steps
        driven_at, mask_at = steps.unstack(driven), steps.unstack(self.mask)
        project = times(kernel)

        def step(
            t: tf.Tensor, output: tf.Tensor, state: Tensors, outputs: tf.TensorArray, saved: Arrays
        ) -> tuple:
            recurrent = project(output)
            for bias in biases:
                recurrent = tf.nn.bias_add(recurrent, bias)
            state, to_save = self.cell.forward(as_float32(driven_at.read(t)), as_float32(recurrent), state)
            # A zero state in the padding is what starts a backward scan at each utterance's own end.
            state = tuple(part * mask_at.read(t) for part in state)
            output = tf.cast(state[0], kernel.dtype)
            saved = tuple(array.write(t, value) for array, value in zip(saved, to_save, strict=False))
            return output, state, outputs.write(t, output), saved

        state = self._zero_state(kernel)
        saved = tuple(steps.array(tf.float32) for _ in range(self.cell.saved_count if keep else 0))
        start = (tf.cast(state[0], kernel.dtype), state, steps.array(kernel.dtype), saved)
        _, _, outputs, saved = steps.loop(step, start, self.backwards)
        return tf.ensure_shape(outputs.stack(), [None, None, kernel.shape[0]]), saved

    def _backward(
        self, d_outputs: tf.Tensor, kernel: tf.Tensor, saved: Arrays
    ) -> tuple[tf.Tensor, tf.Tensor]:
        steps = self._steps
        d_output_at, mask_at = steps.unstack(d_outputs), steps.unstack(self.mask)
        project_back = times(kernel, transposed=True)

        def step(t: tf.Tensor, d_state: Tensors, results: Arrays) -> tuple:
            d_state = (d_state[0] + as_float32(d_output_at.read(t)), *d_state[1:])
            d_state = tuple(part * mask_at.read(t) for part in d_state)
            *d_sums, d_state = self.cell.backward(tuple(array.read(t) for array in saved), d_state)
            d_sums = [tf.cast(d_sum, kernel.dtype) for d_sum in d_sums[: len(results)]]
            d_state = (d_state[0] + as_float32(project_back(d_sums[-1])), *d_state[1:])
            return d_state, tuple(array.write(t, d_sum) for array, d_sum in zip(results, d_sums, strict=True))

        results = tuple(steps.array(kernel.dtype) for _ in range(1 if self.cell.additive else 2))
        _, results = steps.loop(step, (self._zero_state(kernel), results), not self.backwards)
        d_sums = [tf.ensure_shape(array.stack(), [None, None, kernel.shape[1]]) for array in results]
        return d_sums[0], d_sums[-1]

    def _zero_state(self, kernel: tf.Tensor) -> Tensors:
        return (tf.zeros([tf.shape(self.mask)[1], kernel.shape[0]]),) * self.cell.state_count

    @property
    def _steps(self) -> Steps:
        return Steps(tf.shape(self.mask)[0])


def as_float32(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float32)
