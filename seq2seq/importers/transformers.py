"""The layers of the Transformer family, which both peers have. Their names are in each peer's table."""

from dataclasses import dataclass

from seq2seq.config import Seq2SeqConfig
from seq2seq.importers.transfer import Transfer

_PROJECTIONS = ("query", "key", "value")


@dataclass(frozen=True)
class Layers:
    """What encoders, decoders and language models share."""

    move: Transfer
    width: int
    is_espnet: bool = False
    is_bayesian: bool = False

    def attention(self, scope: str) -> None:
        move, width = self.move, self.width
        move.dense(f"{scope}.out", width, width)
        if self.is_espnet:
            for name in _PROJECTIONS:
                move.dense(f"{scope}.{name}", width, width)
            return
        kernels = move.take(scope, "in_proj_weight", 3 * width, width).reshape(3, width, width)
        biases = move.take(scope, "in_proj_bias", 3 * width).reshape(3, width)
        for name, kernel, bias in zip(_PROJECTIONS, kernels, biases, strict=True):
            move.put(f"{scope}.{name}", kernel=kernel.T, bias=bias)

    def feed_forward(self, scope: str, size: int) -> None:
        move = self.move
        move.norm(f"{scope}_norm", self.width)
        for name, inputs, outputs in (("expand", self.width, size), ("contract", size, self.width)):
            move.dense(place := f"{scope}.{name}", inputs, outputs)
            if self.is_bayesian:
                kernel_rho = move.take(place, "weight_rho", outputs, inputs).T
                move.put(place, kernel_rho=kernel_rho, bias_rho=move.take(place, "bias_rho", outputs))

    def causal_stack(
        self, scope: str, classes: int, layers: int, size: int, attends: tuple[str, ...]
    ) -> None:
        self.move.embedding(f"{scope}.embedding", classes, self.width)
        for index in range(layers):
            for kind in attends:
                self.move.norm(f"{scope}.layers.{index}.{kind}_norm", self.width)
                self.attention(f"{scope}.layers.{index}.{kind}_attention")
            self.feed_forward(f"{scope}.layers.{index}.feed_forward", size)
        self.move.norm(f"{scope}.norm", self.width)


def move_transformer(move: Transfer, config: Seq2SeqConfig, feature_size: int, classes: int) -> None:
    width, layers = config.width, Layers(move, config.width, config.follows_espnet, config.bayesian)
    move.dense("ctc", width, classes)
    _front_end(move, config, feature_size)
    for index in range(config.encoder_layers):
        _block(layers, config, f"encoder.layers.{index}")
    move.norm("encoder.norm", width)
    sizes = classes, config.decoder_layers, config.decoder_feed_forward
    layers.causal_stack("decoder.stack", *sizes, attends=("self", "cross"))
    move.dense("decoder.out", width, classes)


def _front_end(move: Transfer, config: Seq2SeqConfig, bands: int) -> None:
    channels = 1
    for index, block in enumerate(config.convolutions):
        scope, bands = f"encoder.front_end.blocks.{index}", config.bands_after(block, bands)
        move.convolution(
            f"{scope}.convolution", channels, block.channels, block.kernel, config.follows_espnet
        )
        if not config.follows_espnet:
            move.norm(f"{scope}.norm", bands, block.channels)
        if block.shortcut:
            move.convolution(f"{scope}.shortcut", channels, block.channels, 1)
            move.norm(f"{scope}.shortcut_norm", bands, block.channels)
        channels = block.channels
    scope = "encoder.front_end.projection"
    kernel = move.take(scope, "weight", config.width, bands * channels).T
    if config.follows_espnet:  # whose bands run fastest, where our channels do
        kernel = kernel.reshape(channels, bands, -1).swapaxes(0, 1).reshape(kernel.shape)
    move.put(scope, kernel=kernel, bias=move.take(scope, "bias", config.width))


def _block(layers: Layers, config: Seq2SeqConfig, scope: str) -> None:
    move, width, kind = layers.move, config.width, config.encoder
    move.norm(f"{scope}.mixer_norm", width)
    if config.mixer == "hyper":
        _hyper_mixing(move, config, f"{scope}.mixer")
    else:
        _self_attention(layers, config, f"{scope}.mixer")
    if kind == "transformer":
        layers.feed_forward(f"{scope}.feed_forward", config.feed_forward)
    if kind in ("conformer", "e_branchformer"):
        layers.feed_forward(f"{scope}.first_feed_forward", config.feed_forward)
        layers.feed_forward(f"{scope}.last_feed_forward", config.feed_forward)
        move.norm(f"{scope}.norm", width)
    if kind == "conformer":
        move.norm(f"{scope}.convolution_norm", width)
        move.dense(f"{scope}.convolution.expand", width, 2 * width, pointwise=True)
        move.depthwise(f"{scope}.convolution.depthwise", width, config.kernel_size)
        (move.batch_norm if layers.is_espnet else move.norm)(f"{scope}.convolution.norm", width)
        move.dense(f"{scope}.convolution.out", width, width, pointwise=layers.is_espnet)
    if kind in ("branchformer", "e_branchformer"):
        half = config.gating_size // 2
        move.norm(f"{scope}.gating_norm", width)
        move.dense(f"{scope}.gating.expand", width, 2 * half)
        move.norm(f"{scope}.gating.norm", half)
        move.depthwise(f"{scope}.gating.depthwise", half, config.kernel_size)
        move.dense(f"{scope}.gating.out", half, width)
        move.dense(f"{scope}.merge", 2 * width, width)
    if kind == "e_branchformer":
        move.depthwise(f"{scope}.fusion", 2 * width, config.kernel_size)


def _self_attention(layers: Layers, config: Seq2SeqConfig, scope: str) -> None:
    move, width, heads = layers.move, config.width, config.heads
    if layers.is_espnet or config.mixer == "absolute":
        layers.attention(scope)
    else:
        # These layers keep each head's query, key and value together.
        kernels = move.take(scope, "in_proj_weight", 3 * width, width).reshape(heads, 3, -1, width)
        for name, kernel in zip(_PROJECTIONS, kernels.swapaxes(0, 1), strict=True):
            move.put(f"{scope}.{name}", kernel=kernel.reshape(width, width).T)
        move.dense(f"{scope}.out", width, width)
    if config.mixer == "relative":
        move.dense(f"{scope}.position", width, width, bias=False)
        # SpeechBrain declares the axes the other way round, but reads the numbers in the same order.
        shape = (heads, width // heads) if layers.is_espnet else (width // heads, heads)
        content, position = (move.take(scope, f"pos_bias_{name}", *shape).ravel() for name in "uv")
        move.put(scope, content_bias=content, position_bias=position)


def _hyper_mixing(move: Transfer, config: Seq2SeqConfig, scope: str) -> None:
    heads, inputs = config.heads, config.width // config.heads
    outputs = 4 * inputs if "branchformer" in config.encoder else config.feed_forward // heads
    for network in (f"{scope}.gather", f"{scope}.spread"):
        move.put(
            network,
            first=move.take(network, "fc1_weights", heads, inputs, inputs).swapaxes(1, 2),
            first_bias=move.take(network, "fc1_biases", heads, inputs),
            second=move.take(network, "fc2_weights", heads, outputs, inputs).swapaxes(1, 2),
            second_bias=move.take(network, "fc2_biases", heads, outputs),
        )
    move.norm(f"{scope}.norm", config.width)
