"""The script form of `deep-speech convert`."""

from deep_speech.commands.cli import main

if __name__ == "__main__":
    main("convert")
