import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from deep_speech.core.errors import InputError
from deep_speech.core.hub import local_folder

FILES = {"tokenizer.ckpt": b"pieces", "asr.ckpt": b"a large recogniser"}
COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Holds the one repository `someone/model`."""

    def do_GET(self):
        self.server.asked.append(self.path)
        if "/resolve/" in self.path:
            body = FILES[self.path.rpartition("/")[2]]
        elif "/tree/" in self.path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in FILES.items()
            ]
            body = json.dumps(entries).encode()
        else:
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "someone/model", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(200 if "someone/model" in self.path else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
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
    with pytest.raises(InputError, match="someone/other is not a folder, and could not be fetched"):
        local_folder("someone/other", ["*"])


def test_local_paths_never_reach_the_hub(hub, tmp_path):
    (tmp_path / "runs/mine").mkdir(parents=True)
    (tmp_path / "file").touch()
    assert local_folder("runs/mine", []).samefile(tmp_path / "runs/mine")
    for typo in ("runs/mien", "mine", "./rusn/mine", "a/b/c", tmp_path / "none", "file"):
        with pytest.raises(InputError, match=r"Check the path|is a file"):
            local_folder(typo, [])
    assert not hub.asked
