"""Times `train`, with the flags given, from its launch to the end of its first step."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log, started = Path(folder, "log.jsonl"), time.perf_counter()
        command = [sys.executable, "-m", "deep_speech", "train", f"--model_dir={folder}", *sys.argv[1:]]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as training:
            while not (log.exists() and '"event": "train"' in log.read_text()):
                if training.poll() is not None:
                    sys.exit("Training ended before its first step.")
                time.sleep(0.02)
            print(json.dumps({"seconds": time.perf_counter() - started}))
            training.kill()


if __name__ == "__main__":
    main()
