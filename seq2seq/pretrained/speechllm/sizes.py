"""The sizes of a Llama checkpoint, and which variants are supported."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from deep_speech.core.bases import CONFIG, Checkpoint
from deep_speech.core.errors import InputError

MODEL_TYPES = ("llama",)


class RopeScaling(NamedTuple):
    """How Llama 3.1 and later slow their lowest frequencies, under the configuration's own names."""

    factor: float
    low_freq_factor: float
    high_freq_factor: float
    original_max_position_embeddings: int


@dataclass(frozen=True)
class LlamaSizes:
    classes: int
    width: int
    layers: int
    heads: int
    key_heads: int
    feed_forward: int
    epsilon: float
    wavelength: float
    rope_scaling: RopeScaling | None
    tied: bool
    start: int
    end: int

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """A key that is absent has the value that transformers gives it."""
        config, name = checkpoint.config, checkpoint.base.name
        try:
            rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
            rope_type = rope.get("rope_type", rope.get("type", "default"))
            _refuse_variants(name, config, rope_type)
            end = config.get("eos_token_id", 2)
            end = int(end[0] if isinstance(end, list) else end)
            start = config.get("bos_token_id", 1)
            return cls(
                classes=int(config["vocab_size"]),
                width=int(config["hidden_size"]),
                layers=int(config["num_hidden_layers"]),
                heads=int(config["num_attention_heads"]),
                key_heads=int(config.get("num_key_value_heads") or config["num_attention_heads"]),
                feed_forward=int(config["intermediate_size"]),
                epsilon=float(config.get("rms_norm_eps", 1e-6)),
                wavelength=float(rope.get("rope_theta", config.get("rope_theta", 10_000))),
                rope_scaling=RopeScaling(*(rope[key] for key in RopeScaling._fields))
                if rope_type == "llama3"
                else None,
                tied=bool(config.get("tie_word_embeddings", False)),
                start=end if start is None else int(start),
                end=end,
            )
        except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise InputError(
                f"The {CONFIG} of {name} lacks a value or has a wrong one ({error}). Fetch it again."
            ) from None

    @property
    def head_size(self) -> int:
        return self.width // self.heads


def _refuse_variants(name: str, config: dict[str, Any], rope_type: str) -> None:
    supported = {
        "attention_bias": False,
        "mlp_bias": False,
        "hidden_act": "silu",
        "head_dim": config["hidden_size"] // config["num_attention_heads"],
    }
    found = [
        f"{key} {config[key]}" for key, value in supported.items() if config.get(key) not in (None, value)
    ]
    if rope_type not in ("default", "llama3"):
        found.append(f"{rope_type} rope scaling")
    if found:
        raise InputError(
            f"{name} is a Llama with {' and '.join(found)}, which is not supported. "
            "Llama 2, Llama 3 and SmolLM2 are."
        )
