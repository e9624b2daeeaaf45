"""Each parser that the project has written, with sound files for `fuzz_parsers.py` to damage."""

import gzip
import io
import json
import math
import pickle
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from deep_speech.audio.reading import read_audio
from deep_speech.corpora.downloads import read_checksums
from deep_speech.corpora.gigaspeech import prepare_gigaspeech
from deep_speech.corpora.kaldi import read_data_folder
from deep_speech.corpora.manifest import Manifest, manifest_lines, read_manifests
from deep_speech.inference.stored import StoredModel
from deep_speech.reports.history import read_history
from deep_speech.scoring.rates import score_texts
from deep_speech.scoring.transcripts import read_transcripts
from deep_speech.text.sentences import sentences
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.text.yaml_values import parse_changes
from deep_speech.training.identity import Identity
from deep_speech.training.options import resolve_recipe
from deep_speech.training.recipe_files import named_recipe
from deep_speech.words.hotwords import Hotwords, read_hotwords
from deep_speech.words.ngram import NgramModel
from seq2seq.importers.descriptions import Description
from seq2seq.torch_files import read_torch

STORED_RUN = Path(__file__).parents[1] / "tests/stored/run-v2"


class Target(NamedTuple):
    files: dict[str, bytes]  # one of them is damaged at a time
    read: Callable[[Path], object]  # is given the path of that one
    beside: Callable[[Path], object] = lambda folder: None  # writes what else the folder needs


def _encoded(files: dict[str, str]) -> dict[str, bytes]:
    return {name: text.encode() for name, text in files.items()}


def _audio(format: str, subtype: str = "PCM_16") -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.sin(np.arange(320) / 9) / 2, 16000, subtype, format=format)
    return file.getvalue()


def _written(manifest: Manifest, folder: Path) -> bytes:
    """What was read must be fit to write."""
    return "".join(manifest_lines(manifest, folder)).encode()


def _scored(path: Path) -> object:
    texts = list(read_transcripts(path).values())
    return score_texts(texts, texts[::-1]).wer


def _ngram(path: Path) -> object:
    model = NgramModel(path)
    model.load()
    score, context = model.score(model.start, "köln")
    assert not math.isnan(score + model.end_score(context))
    return score


def _description(path: Path) -> object:
    described = Description(path)
    return described.text("act"), described.number("conf.fs", 1), described.texts("token_list")


def _history(path: Path) -> object:
    history = read_history(path.parent)
    return history.loss_chart(), history.dev_chart()


def _in_zip(pickled: bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickled)
        archive.writestr(zipfile.ZipInfo("archive/data/0"), bytes(24))
    return file.getvalue()


def _checkpoint(path: Path) -> object:
    if path.suffix == ".pkl":  # or the archive's checksum would turn away nearly every change
        (path := path.with_suffix(".ckpt")).write_bytes(_in_zip(path.with_suffix(".pkl").read_bytes()))
    return [tensor.tobytes() for tensor in read_torch(path).values()]


def _of_run(*names: str) -> dict[str, bytes]:
    return {name: (STORED_RUN / name).read_bytes() for name in names}


def _copy_run(folder: Path) -> None:
    shutil.copytree(STORED_RUN, folder, dirs_exist_ok=True)


def _write_audio(folder: Path) -> None:
    (folder / "a.wav").write_bytes(_audio("WAV"))


MANIFESTS = {
    "a.tsv": "wav_filename\ttranscript\tstart\tend\tid\na.wav\tGrüße\t0\t1,5\t007\n"
    'b c.wav\t"no"\t1:02\t70\t\n',
    "b.csv": 'ID,duration,wav,spk_id,wrd\n1,1.5,$data_root/a.wav,19,"A ""B""\nC"\n2,3,b.wav,19,NAN\n',
    "c.jsonl": '{"audio_filepath": "a.wav", "offset": 2, "duration": 1.5, "text": "\\u00fc"}\n'
    '{"audio_filepath": "b.wav", "text": "你好"}\n',
}
TRANSCRIPTS = {
    "paths.txt": "take 1.wav\thello there\ntake 2.wav\t\n",
    "results.csv": 'id,speaker,reference,hypothesis\n1,ann,"yes, please",yes\n2,bob,no,\n',
    "ids.jsonl": '{"id": 1, "text": "yes"}\n{"id": "b", "text": ""}\n',
    "a.trn": ";; first\ngrüße (laughs) (a-1)\n(a-2)\n<s> 你好 </s> (a-3)\n",
    "text": "a-1 grüße aus köln\na-2\na-3\tit's\n",
    "b.csv": 'id,text\na-1,"yes, ""no"""\na-2,\n',
}
RECIPE = (
    "parent: ds2_fast\nseed: 5\nmodel:\n  dropout: &share 0.25\n  use_bias: false\n  convolutions:\n"
    "    - {channels: 2, kernel: [5, 5], stride: [2, 2]}\noptimizer.beta_1: *share\n"
    'augmentation: {speeds: [0.9, 1]}\nrun:\n  model_dir: "runs/größe"\n'
)
CHANGES = {"a": "augmentation.speeds=[0.9, 1.1]", "b": 'run.model_dir="a"', "c": "features={mel_bands: 40}"}
KALDI = {
    "wav.scp": "r1 a.wav\nr2 sox 'a.wav' -r 16000 -t wav - |\n",
    "text": "u1 grüße\nu2 it's\n",
    "segments": "u1 r1 0 0.01\nu2 r2 0.01 -1\n",
    "utt2spk": "u1 ann\nu2 bob\n",
}
SEGMENT = {"sid": "A_1", "text_tn": "YES <COMMA>", "begin_time": 1, "end_time": 2.5, "subsets": ["{XL}"]}
RECORDING = {"aid": "A", "path": "a.wav", "format": "opus", "sample_rate": 16000, "segments": [SEGMENT]}
ARPA = (
    "\\data\\\nngram 1=4\nngram 2=2\nngram 3=1\n\n\\1-grams:\n-99\t<s>\t-0.3\n-0.9\t</s>\n-0.5\taus\t-0.2\n"
    "-1.1\tköln\t-0.4\n\n\\2-grams:\n-0.2\t<s> aus\t-0.15\n-0.6\taus köln\n\n\\3-grams:\n"
    "-0.05\t<s> aus köln\n\n\\end\\\n"
).encode()
HYPERPARAMETERS = (
    "gelu: !name:torch.nn.GELU\nact: !ref <gelu>\nconf:\n  fs: 16k\ntoken_list:\n- <blank>\n- a\n"
)
TENSOR = (
    b"(Vw\nctorch._utils\n_rebuild_tensor_v2\n((Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI6\ntQ"
    b"K\0K\2K\3\x86K\3K\1\x86tRd."
)
STREAM = b"".join(
    [*(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {})), TENSOR, pickle.dumps(["0"], 2)]
) + bytes(32)

TARGETS = {
    "manifest": Target(_encoded(MANIFESTS), lambda path: _written(read_manifests([path]), path.parent)),
    "transcripts": Target(_encoded(TRANSCRIPTS), _scored),
    "vocabulary": Target(_encoded({"v.txt": '# mine\na\nü\n \n""""\n-\n'}), Vocabulary.from_file),
    "lm_text": Target(
        _encoded({"a.txt": "<s> Grüße aus Köln. </s>\nIt's 你好\n", "a.csv": 'n;text\n1;"a;b"\n2;\n'}),
        lambda path: list(sentences([path], "basic")),
    ),
    "hotwords": Target(
        _encoded({"a.txt": "# names\nZoë, New York\nO'Brien;北京\n"}),
        lambda path: Hotwords(read_hotwords(path), once=True),
    ),
    "recipe": Target(_encoded({"a.yaml": RECIPE}), lambda path: named_recipe(str(path))),
    "set": Target(
        _encoded(CHANGES),
        lambda path: resolve_recipe(
            "ds2_fast", {}, parse_changes([path.read_bytes().decode(errors="surrogateescape")])
        ),
    ),
    "kaldi": Target(
        _encoded(KALDI), lambda path: _written(read_data_folder(path.parent), path.parent), _write_audio
    ),
    "gigaspeech": Target(
        _encoded({"GigaSpeech.json": json.dumps({"audios": [RECORDING]})}),
        lambda path: [_written(part, path.parent) for _, part in prepare_gigaspeech(path.parent, "XL")],
        _write_audio,
    ),
    "arpa": Target(
        {"a.arpa": ARPA, "b.arpa": ARPA.replace(b"\t", b" "), "c.arpa.gz": gzip.compress(ARPA, mtime=0)},
        _ngram,
    ),
    "checksums": Target(
        _encoded({"md5.txt": f"# sums\n{'0a' * 16}  a.tar.gz\n{'B1' * 16} *x/b.zip\n"}), read_checksums
    ),
    "checkpoint": Target({"a.pt": _in_zip(TENSOR), "b.pt": STREAM, "c.pkl": TENSOR}, _checkpoint),
    "imported_yaml": Target(_encoded({"hyperparams.yaml": HYPERPARAMETERS}), _description),
    "model_folder": Target(
        _of_run("best/recipe.json", "best/vocabulary.json"),
        lambda path: StoredModel.read(path.parent),
        _copy_run,
    ),
    "run_file": Target(_of_run("run.json"), lambda path: Identity.read(path.parent), _copy_run),
    "run_log": Target(_of_run("log.jsonl"), _history, _copy_run),
    "audio_header": Target(
        {"a.sph": _audio("NIST"), "a.wav": _audio("WAV"), "a.aiff": _audio("AIFF", "FLOAT")},
        lambda path: read_audio(path, 16000),
    ),
}
