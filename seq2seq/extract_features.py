"""The script form of `deep-speech extract_features`."""

from deep_speech.commands.cli import main

if __name__ == "__main__":
    main("extract_features")
