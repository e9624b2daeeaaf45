"""The SpeechLLM. Its language model reads

start of audio, projected audio, end of audio, prompt, start, text

and learns to predict the text and its end.
"""

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, Hypothesis, LanguageModel, Loss, StepContext
from deep_speech.core.recipe import Search
from deep_speech.core.tokenizer import Tokenizer
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise
from seq2seq.losses import teach
from seq2seq.pretrained.model import PretrainedModel
from seq2seq.pretrained.speechllm.config import SpeechLlmConfig
from seq2seq.pretrained.speechllm.llama import Llama
from seq2seq.pretrained.speechllm.projectors import AlignedProjector, PlainProjector, Projected, Spread
from seq2seq.pretrained.speechllm.speech import SpeechEncoder
from seq2seq.search.beam import Beams, beam_search, best_tokens, hypotheses
from seq2seq.search.traced import traced_searches

WAVEFORM = 1  # the size of its features


class SpeechLlm(PretrainedModel):
    """Implements `core.model.Model`. It hears waveforms, or else frames that its encoder made earlier."""

    def __init__(
        self,
        config: SpeechLlmConfig,
        feature_size: int,
        tokenizer: Tokenizer,
        precision: str,
        seed: int | None,
    ) -> None:
        scope = Scope.root(precision, seed)
        super().__init__(scope)
        self.config, self.classes = config, tokenizer
        self._prompt = np.array(tokenizer.encode(config.prompt), np.int32)
        self.llm = Llama(scope / "llm", config.open_llm(), config.lora_rank, config.lora_alpha)
        spread, width = Spread.of(self.llm.table), self.llm.sizes.width
        self.markers = self.weight(  # the embeddings of the start and the end of the audio
            "markers",
            (2, width),
            lambda random, shape: spread.centre + random.normal(0, spread.radius / width**0.5, shape),
        )
        size = config.source().size if feature_size == WAVEFORM else feature_size
        if config.projector == "aligned":
            self.projector = AlignedProjector(scope / "projector", config, size, self.llm.table)
        else:
            self.projector = PlainProjector(scope / "projector", config, size, width)
        self.encoder = None
        if feature_size == WAVEFORM:
            self.encoder = SpeechEncoder(scope / "encoder", config.source(), config.train_encoder)
        signature = [tf.TensorSpec([None, None, feature_size]), tf.TensorSpec([None], tf.int32)]
        self._traced = traced_searches(self._search, *signature)

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        audio = self._project(batch.features, batch.lengths, Noise(context.seed, context.shared_seed))
        prefix, in_prefix = self._prefix(audio, batch.lengths > 0)
        teaching = teach(batch.tokens, batch.token_lengths, batch.lengths > 0, self.classes)
        is_target = teaching.mask > 0
        is_real = tf.concat([in_prefix, is_target], axis=1)
        rows, _ = self.llm(tf.concat([prefix, self.llm.embed(teaching.inputs)], axis=1), is_real)
        predicts = tf.where(is_real)[:, 1] >= tf.shape(prefix, tf.int64)[1]
        logits = self.llm.logits(tf.gather_nd(rows, tf.where(predicts)))
        targets = tf.boolean_mask(teaching.targets, is_target)
        total = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits))
        if audio.alignment is not None:
            total += tf.reduce_sum(
                self.projector.aligner.losses(audio.alignment, batch.tokens, batch.token_lengths)
            )
        return Loss(total, tf.reduce_sum(teaching.mask))

    def hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> list[list[Hypothesis]]:
        return hypotheses(self._traced(search, lm)(features, lengths))

    def portable_tokens(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None
    ) -> tf.RaggedTensor:
        return best_tokens(self._search(search, lm, features, lengths))

    def _search(
        self, search: Search, lm: LanguageModel | None, features: tf.Tensor, lengths: tf.Tensor
    ) -> Beams:
        """A text may have as many tokens as the sequence before it, times `search.max_length_ratio`.

        That is counted before shortening, or the LLM would have no room for the tokens that CTC missed.
        """
        audio = self._project(features, lengths, Noise())
        scorer = self.llm.scorer(*self._prefix(audio, lengths > 0))
        dropped = 0 if audio.alignment is None else audio.alignment.lengths - audio.lengths
        room = scorer.lengths + dropped
        return beam_search(search, self.classes, room, scorer, None, lm.scorer() if lm else None)

    def _project(self, features: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> Projected:
        if self.encoder is not None:
            features, lengths = self.encoder(features, lengths)
        return self.projector(features, lengths, noise)

    def _prefix(self, audio: Projected, is_heard: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The embeddings [B, L, E] before the start token, and which of them are real."""
        opening, closing = tf.split(self.markers.value, 2)
        closing = tf.concat([closing, self.llm.embed(self._prompt)], axis=0)
        opening, closing = (tf.tile(part[None], [tf.size(is_heard), 1, 1]) for part in (opening, closing))
        is_audio = tf.sequence_mask(audio.lengths, tf.shape(audio.vectors)[1])
        is_real = tf.pad(is_audio, [[0, 0], [1, 1 + len(self._prompt)]], constant_values=True)
        return tf.concat([opening, audio.vectors, closing], axis=1), is_real & is_heard[:, None]
