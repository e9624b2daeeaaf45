"""What the pretrained recognisers have in common."""

import keras

from seq2seq.layers.module import Module


class PretrainedModel(Module):
    """Its frozen weights come from the base model, so checkpoints and model folders never hold them."""

    @property
    def weights(self) -> list[keras.Variable]:
        return [weight for weight in self.all_weights if weight.trainable]

    @property
    def all_weights(self) -> list[keras.Variable]:
        """The frozen ones too, which an export must carry."""
        return super().weights

    @property
    def hidden_matrices(self) -> list[keras.Variable]:
        return []

    @property
    def class_axes(self) -> dict[str, int]:
        return {}
