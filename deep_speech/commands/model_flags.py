"""The flags of the verbs that use a trained model."""

from typing import TYPE_CHECKING, get_args

from absl import flags

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import MAX_BEAM_SIZE, Precision
from deep_speech.text.normalizers import NORMALIZERS
from deep_speech.text.yaml_values import parse_changes

if TYPE_CHECKING:
    from deep_speech.inference.stored import StoredModel


def define_model_flag(values: flags.FlagValues) -> None:
    text = "A run folder, for its best model, a model folder, or a Hugging Face name or folder."
    flags.DEFINE_string("model", None, text, flag_values=values)
    text = "Where a fine-tuned model's base is now, if it has moved."
    flags.DEFINE_string("base_model", None, text, flag_values=values)
    flags.DEFINE_string("ssl_model", None, "The same for a SpeechLLM's encoder.", flag_values=values)


def define_normalizer_flag(values: flags.FlagValues) -> None:
    text = f"One of {', '.join(NORMALIZERS)}. By default the model's own."
    flags.DEFINE_string("normalizer", None, text, flag_values=values)


def define_decoding_flags(values: flags.FlagValues, nbest: bool = True) -> None:
    text = "The beam width; 1 is greedy. By default the model's own, or wider for --lm and --hotwords."
    flags.DEFINE_integer(
        "beam_size", None, text, lower_bound=1, upper_bound=MAX_BEAM_SIZE, flag_values=values
    )
    text = "The most utterances to run at once. It does not change the text."
    flags.DEFINE_integer("batch_size", None, text, lower_bound=1, flag_values=values)
    text = (
        "A language model in place of the model's own: an ARPA file (also .gz), a folder from train_lm, "
        "or a SpeechBrain folder or hub name."
    )
    flags.DEFINE_string("lm", None, text, flag_values=values)
    text = "Names, words or phrases to listen for, joined with commas, or a file with one on each line."
    flags.DEFINE_string("hotwords", None, text, flag_values=values)
    text = "search.key=value changes the model's search, such as search.lm_weight=0.5. It may be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    if nbest:
        text = "Also give up to this many different texts for each recording, with their scores."
        flags.DEFINE_integer("nbest", None, text, lower_bound=1, flag_values=values)
    text = (
        "The spoken language, such as de, for Whisper. By default the one it was tuned on, or else detected."
    )
    flags.DEFINE_string("language", None, text, flag_values=values)
    text = "auto is bfloat16 for a pretrained model where the hardware has it, and otherwise float32."
    flags.DEFINE_enum("precision", "auto", get_args(Precision), text, flag_values=values)


def read_model(values: flags.FlagValues) -> StoredModel:
    """The model with the LM and the search that the flags ask for. TensorFlow does not start."""
    from deep_speech.core.bases import MODEL_FLAGS
    from deep_speech.inference.loading import read_for_decoding

    changes = {"search.beam_size": values.beam_size} if values.beam_size else {}
    changes |= parse_changes(values.set)
    choices = {flag: values[flag].value for flag in MODEL_FLAGS}
    stored = read_for_decoding(values.model, values.lm, changes, choices, values.hotwords)
    if "nbest" in values and (values.nbest or 1) > (beam_size := stored.recipe.search.beam_size):
        raise InputError(
            f"A beam of {beam_size} cannot give --nbest={values.nbest} texts. Add --beam_size={values.nbest}."
        )
    return stored
