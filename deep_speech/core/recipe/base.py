"""The pretrained checkpoint that a model builds on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Base:
    """A name on the Hugging Face hub, or a folder. Training pins it, by filling in the other two."""

    name: str
    revision: str | None = None  # the hub's commit
    sha256: str | None = None  # of the weights
