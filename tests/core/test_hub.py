import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from deep_speech.core.bases import open_base
from deep_speech.core.errors import InputError
from deep_speech.core.hub import local_folder
from deep_speech.core.recipe import Base

CONFIG = b'{"model_type": "toy"}'
SHARDS = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
MODELS = {
    "someone/model": {"tokenizer.ckpt": b"pieces", "asr.ckpt": b"a large recogniser"},
    "someone/both": {"config.json": CONFIG, "model.safetensors": b"safe", "pytorch_model.bin": b"pickle"},
    "someone/old": {"config.json": CONFIG, "pytorch_model.bin": b"pickle", "tf_model.h5": b"other"},
    "someone/large": {
        "config.json": CONFIG,
        "model.safetensors.index.json": SHARDS,
        "1.safetensors": b"one",
        "2.safetensors": b"two",
    },
    "someone/gated": {"config.json": CONFIG},
    "someone/custom": {"config.json": b'{"model_type": "toy", "auto_map": {"AutoModel": "own.Model"}}'},
}
COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Holds MODELS."""

    def do_GET(self):
        self.server.asked.append(self.path)
        name = next((name for name in MODELS if name in self.path), None)
        files, status = MODELS.get(name, {}), 200 if name else 404
        if "/resolve/" in self.path:
            body, status = files[self.path.rpartition("/")[2]], 401 if "gated" in name else 200
        elif "/tree/" in self.path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
            body = json.dumps(entries).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": name, "sha": self.server.commit, "siblings": siblings}).encode()
        self.send_response(status)
        if status != 200:
            self.send_header("X-Error-Code", "GatedRepo" if status == 401 else "RepoNotFound")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", self.server.commit)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, address = [], f"http://127.0.0.1:{server.server_port}"
        server.commit = COMMIT
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_wanted_files_are_fetched_and_they_stay_when_the_hub_is_gone(hub):
    folder = local_folder("someone/model", ["tokenizer.ckpt", "lm.ckpt"])
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"tokenizer.ckpt": b"pieces"}
    hub.shutdown()
    hub.server_close()
    assert local_folder("someone/model", ["tokenizer.ckpt", "lm.ckpt"]) == folder


def test_an_unknown_name_is_bad_input(hub):
    with pytest.raises(
        InputError, match="someone/other is not a folder, and the Hugging Face hub has no such model"
    ):
        local_folder("someone/other", ["*"])


def test_local_paths_never_reach_the_hub(hub, tmp_path):
    with pytest.raises(InputError, match="Check the path"):
        local_folder("runs/mine", [])
    (tmp_path / "models").mkdir()
    (tmp_path / "runs/mine").mkdir(parents=True)
    (tmp_path / "file").touch()
    assert local_folder("runs/mine", []).samefile(tmp_path / "runs/mine")
    for typo in ("runs/mien", "models/mine", "mine", "./rusn/mine", "a/b/c", tmp_path / "none", "file"):
        with pytest.raises(InputError, match=r"Check the path|is a file"):
            local_folder(typo, [])
    assert not hub.asked


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("both", ["model.safetensors"]),
        ("old", ["pytorch_model.bin"]),
        ("large", ["1.safetensors", "2.safetensors"]),
    ],
)
def test_a_base_is_fetched_in_one_format_and_then_opens_without_the_network(hub, name, weights):
    checkpoint = open_base(Base(f"someone/{name}"), ["toy"])
    assert [path.name for path in checkpoint.weight_files] == weights
    assert sorted(path.name for path in checkpoint.folder.iterdir() if path.suffix != ".json") == weights
    hub.asked.clear()
    assert open_base(checkpoint.base) == open_base(Base(f"someone/{name}")) == checkpoint
    assert not hub.asked


def test_a_pin_holds_when_the_hub_moves_on_and_fits_a_local_copy(hub, tmp_path):
    first = open_base(Base("someone/both"))
    assert first.base == Base("someone/both", COMMIT, hashlib.sha256(b"safe").hexdigest())
    hub.commit = "b" * 40
    local_folder("someone/both", ["*"])
    assert open_base(Base("someone/both")).base.revision == hub.commit
    assert open_base(first.base) == first
    shutil.copytree(first.folder, tmp_path / "copy")
    assert open_base(Base("copy", sha256=first.base.sha256)).base.name == str(tmp_path / "copy")
    (tmp_path / "copy/model.safetensors").write_bytes(b"changed")
    with pytest.raises(InputError, match="not those that this model was trained on"):
        open_base(Base("copy", sha256=first.base.sha256))


def test_each_reason_for_not_opening_a_base_is_named(hub):
    for name, reason in [
        ("gated", "is gated"),
        ("gated", "is gated"),  # the first try must leave nothing in the cache that hides the reason
        ("absent", "has no such model"),
        ("custom", "trust_remote_code"),
        ("model", "has no config.json"),
        ("both", "is a toy model, which is not supported in this role.*: llama"),
    ]:
        with pytest.raises(InputError, match=reason):
            open_base(Base(f"someone/{name}"), ["llama"])
    assert not any(path.endswith(".safetensors") for path in hub.asked)
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InputError, match="hub could not be reached"):
        open_base(Base("someone/old"))
