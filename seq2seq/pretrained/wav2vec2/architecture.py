"""What a checkpoint's configuration says about its encoder. No TensorFlow is needed to read it."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

from deep_speech.core.bases import CONFIG, Checkpoint
from deep_speech.core.errors import InputError

MODEL_TYPES = ("hubert", "wav2vec2", "wavlm")

# Keys that select a variant: the values that are supported (the first is the default), and what others mean.
VARIANTS: dict[str, tuple[tuple[Any, ...], str]] = {
    "add_adapter": ((False, None), "an adapter after the encoder"),
    "adapter_attn_dim": ((None,), "language adapters"),
    "conv_pos_batch_norm": ((False, None), "batch normalisation in its positional convolution"),
    "feat_extract_norm": (("group", "layer"), "another normalisation"),
    "feat_extract_activation": (("gelu",), "another activation"),
    "hidden_act": (("gelu",), "another activation"),
}


@dataclass(frozen=True)
class Architecture:
    """The names and the defaults are those of config.json."""

    model_type: str = "wav2vec2"
    conv_dim: tuple[int, ...] = (512,) * 7
    conv_kernel: tuple[int, ...] = (10, 3, 3, 3, 3, 2, 2)
    conv_stride: tuple[int, ...] = (5, 2, 2, 2, 2, 2, 2)
    conv_bias: bool = False
    feat_extract_norm: str = "group"
    feat_proj_layer_norm: bool = True
    num_conv_pos_embeddings: int = 128
    num_conv_pos_embedding_groups: int = 16
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_attention_heads: int = 12
    num_hidden_layers: int = 12
    do_stable_layer_norm: bool = False  # pre-norm layers
    layer_norm_eps: float = 1e-5
    num_buckets: int = 320  # this and the next are WavLM's
    max_bucket_distance: int = 800
    vocab_size: int | None = 32

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        name, config = checkpoint.base.name, checkpoint.config
        for key, (supported, meaning) in VARIANTS.items():
            if config.get(key, supported[0]) not in supported:
                raise InputError(
                    f"{name} is not supported: it has {meaning} ({key} is {config[key]!r} in its {CONFIG}). "
                    "Name another model."
                )
        values: dict[str, Any] = {}
        for field in fields(cls):
            value = config.get(field.name, field.default)
            values[field.name] = value = tuple(value) if isinstance(value, list) else value
            if not (_is_like(value, field.default) or (field.name == "vocab_size" and value is None)):
                raise InputError(f"The {CONFIG} of {name} has {value!r} for {field.name}. Fetch it again.")
        found = cls(**values)
        if len({len(found.conv_dim), len(found.conv_kernel), len(found.conv_stride)}) > 1 or any(
            found.hidden_size % parts
            for parts in (found.num_attention_heads, found.num_conv_pos_embedding_groups)
        ):
            raise InputError(f"The sizes in the {CONFIG} of {name} do not fit together. Fetch it again.")
        return found

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return math.prod(self.conv_stride)

    @property
    def window(self) -> int:
        """Samples that one frame is made from."""
        steps = (math.prod(self.conv_stride[:layer]) for layer in range(len(self.conv_stride)))
        return 1 + sum((width - 1) * step for width, step in zip(self.conv_kernel, steps, strict=True))

    def frames(self, samples: Any) -> Any:
        """For an int, an array or a tensor."""
        return windows_in(samples, self.window, self.hop)

    def training_bytes_per_sample(self, trained_layers: int) -> int:
        # Attention grows with the square of the length, so it is counted for an utterance of 1,000 frames.
        values = 14 * self.hidden_size + 3 * self.intermediate_size + 1000 * self.num_attention_heads
        values += 1000 * self.num_attention_heads * (self.model_type == "wavlm")
        return 4 * values * (trained_layers + 3) // self.hop


def windows_in(length: Any, width: int, stride: int) -> Any:
    """How many whole windows fit. `length` may be an int, an array or a tensor."""
    count = (length - width) // stride + 1
    return (count + abs(count)) // 2


def _is_like(value: Any, default: Any) -> bool:
    if isinstance(default, tuple):
        return isinstance(value, tuple) and bool(value) and all(_is_like(part, 1) for part in value)
    return type(value) is type(default) and (isinstance(value, bool | str) or value > 0)
