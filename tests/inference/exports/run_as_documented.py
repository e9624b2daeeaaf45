"""Runs the lines of docs/exporting.md on exports, with this project out of reach, and prints their texts.

Usage: python -I run_as_documented.py DOCS CLIPS.npz FOLDER...; each folder holds one named `exported`.
"""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np

docs, clips, *folders = map(Path, sys.argv[1:])
saved_model_lines, litert_lines = re.findall(r"```python\n(.*?)```", docs.read_text(), re.DOTALL)
clips, results = list(np.load(clips).values()), {}
sys.modules.update(deep_speech=None, seq2seq=None, keras_hub=None, tensorflow=None)

for folder in sorted(folders, key=lambda folder: (folder / "exported/saved_model.pb").exists()):
    is_litert = (folder / "exported/model.tflite").exists()
    if not is_litert and sys.modules["tensorflow"] is None:
        del sys.modules["tensorflow"]
    os.chdir(folder)
    names = {}
    exec(litert_lines if is_litert else saved_model_lines, names)
    results[folder.name] = {"texts": [names["transcribe"](clip) for clip in clips]}
    if folder.name == "whisper":
        try:
            names["transcribe"](np.ones(30 * 16000 + 1, np.float32))
        except names["tf"].errors.InvalidArgumentError as error:
            results[folder.name]["too_long"] = error.message

print(json.dumps(results))
