"""Times a training step of TensorFlowASR's DeepSpeech2 in the sizes of `ds2`, from features, in float32.

Its convolutions have biases, and it has no normalisation between the recurrent layers.
"""

import ds2_workload as ds2
from tensorflow_asr import keras, schemas, tf
from tensorflow_asr.losses.ctc_loss import CtcLoss
from tensorflow_asr.models.ctc.deepspeech2 import DeepSpeech2

PARAMETERS = ds2.PARAMETERS + len(ds2.CONVOLUTIONS) * ds2.FILTERS - ds2.LAYERS * 4 * ds2.UNITS


def main() -> None:
    options = ds2.make_parser(__doc__).parse_args()
    kernels, strides, _ = zip(*ds2.CONVOLUTIONS, strict=True)
    model = DeepSpeech2(
        blank=0,
        vocab_size=ds2.CLASSES,
        speech_config={},
        conv_kernels=kernels,
        conv_strides=strides,
        conv_filters=[ds2.FILTERS] * len(kernels),
        rnn_nlayers=ds2.LAYERS,
        rnn_type="gru",
        rnn_units=ds2.UNITS,
        rnn_dropout=0.0,
    )
    features, labels = map(tf.constant, ds2.random_batch(options.batch, options.seconds))
    lengths, label_counts = (tf.fill([options.batch], part.shape[1]) for part in (features, labels))
    targets = schemas.TrainLabel(tf.cast(labels + 1, tf.int32), label_counts)
    optimizer, ctc_loss = keras.optimizers.Adam(ds2.LEARNING_RATE), CtcLoss(blank=0)

    def forward(features: tf.Tensor) -> schemas.TrainOutput:
        encoded = model.encoder((features[..., None], lengths), training=True)
        return schemas.TrainOutput(*model.decoder(encoded, training=True))

    forward(features[:, :8])  # makes the weights
    weights = model.encoder.trainable_weights + model.decoder.trainable_weights
    optimizer.build(weights)

    @tf.function
    def train_step(features: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = ctc_loss(targets, forward(features))
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    parameters = sum(weight.shape.num_elements() for weight in weights)
    ds2.report_step_time(lambda: float(train_step(features)), options.steps, parameters, PARAMETERS)


if __name__ == "__main__":
    main()
