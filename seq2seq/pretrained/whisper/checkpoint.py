"""What a Whisper checkpoint's files say: its sizes, its special tokens, and the names of its weights."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from deep_speech.core.bases import open_base
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Base

STRIDE = 2  # frames of features to one of the encoder
FRAMES_PER_SECOND = 50  # of the encoder
MULTILINGUAL_CLASSES = 51_865  # decides only where generation_config.json does not say

_SIZE_KEYS = {
    "width": "d_model",
    "bands": "num_mel_bins",
    "classes": "vocab_size",
    "frames": "max_source_positions",
    "positions": "max_target_positions",
    "encoder_layers": "encoder_layers",
    "encoder_heads": "encoder_attention_heads",
    "encoder_feed_forward": "encoder_ffn_dim",
    "decoder_layers": "decoder_layers",
    "decoder_heads": "decoder_attention_heads",
    "decoder_feed_forward": "decoder_ffn_dim",
}
_RENAMED = {
    ".self_norm/": ".self_attn_layer_norm/",
    ".cross_norm/": ".encoder_attn_layer_norm/",
    ".feed_forward_norm/": ".final_layer_norm/",
    ".self_attention.": ".self_attn.",
    ".cross_attention.": ".encoder_attn.",
    ".query/": ".q_proj/",
    ".key/": ".k_proj/",
    ".value/": ".v_proj/",
    ".out/": ".out_proj/",
    ".feed_forward.expand/": ".fc1/",
    ".feed_forward.contract/": ".fc2/",
    "/kernel": ".weight",
    "/table": ".weight",
    "/scale": ".weight",
    "/offset": ".bias",
    "/bias": ".bias",
}


class Sizes(NamedTuple):
    width: int
    bands: int
    classes: int
    frames: int  # of the encoder
    positions: int  # of the decoder
    encoder_layers: int
    encoder_heads: int
    encoder_feed_forward: int
    decoder_layers: int
    decoder_heads: int
    decoder_feed_forward: int


@dataclass(frozen=True)
class Specials:
    """The prefix is start, language, transcribe, no timestamps. An English-only one lacks the middle."""

    end: int  # every class above it is special too
    start: int
    transcribe: int
    no_speech: int
    no_timestamps: int
    languages: dict[str, int]  # empty for an English-only checkpoint

    @property
    def prefix_length(self) -> int:
        return 4 if self.languages else 2


class WhisperCheckpoint:
    def __init__(self, base: Base) -> None:
        self.name, self.files = base.name, open_base(base, ["whisper"])
        config = self.files.config
        for key in _SIZE_KEYS.values():
            if not isinstance(config.get(key), int) or config[key] < 1:
                raise InputError(f"The config.json of {self.name} gives no {key}. Restore it from a copy.")
        for key, usual in (("activation_function", "gelu"), ("tie_word_embeddings", True)):
            if config.get(key, usual) != usual:
                raise InputError(f"{self.name} is not supported: its {key} is {config[key]}, not {usual}.")
        self.sizes = Sizes(**{name: config[key] for name, key in _SIZE_KEYS.items()})
        # Older checkpoints keep these settings in config.json.
        self.generation = config | self.files.json("generation_config.json", {})

    @cached_property
    def specials(self) -> Specials:
        from deep_speech.text.hub_tokenizer import read_definition

        added = read_definition(self.files).get("added_tokens", [])
        ids = {token["content"].strip("<|>"): token["id"] for token in added}
        names = ("endoftext", "startoftranscript", "translate", "transcribe", "notimestamps")
        for name in names:
            if ids.get(name, self.sizes.classes) >= self.sizes.classes:
                raise InputError(f"The tokenizer of {self.name} is not this model's: it lacks <|{name}|>.")
        end, start, translate, transcribe, no_timestamps = (ids[name] for name in names)
        multilingual = self.generation.get("is_multilingual", self.sizes.classes >= MULTILINGUAL_CLASSES)
        languages = {code: index for code, index in ids.items() if multilingual and start < index < translate}
        # No-speech has had two names, and one place.
        return Specials(end, start, transcribe, no_timestamps - 1, no_timestamps, languages)

    @property
    def alignment_heads(self) -> list[list[int]]:
        """The layer and head of each cross-attention that follows the audio."""
        layers, heads = self.sizes.decoder_layers, self.sizes.decoder_heads
        # A checkpoint with a pruned decoder may still list the heads of its parent.
        listed = [pair for pair in self.generation.get("alignment_heads") or [] if pair[0] < layers]
        return listed or [[layer, head] for layer in range(layers // 2, layers) for head in range(heads)]


@lru_cache(maxsize=8)
def _pinned(base: Base) -> WhisperCheckpoint:
    return WhisperCheckpoint(base)


def open_whisper(base: Base) -> WhisperCheckpoint:
    """A pinned base cannot change, so it is read once, and not for each row of a manifest."""
    return _pinned(base) if base.sha256 else WhisperCheckpoint(base)


def stored_name(path: str) -> str:
    """A weight's name in a checkpoint, after `model.`."""
    for ours, theirs in _RENAMED.items():
        path = path.replace(ours, theirs)
    return path
