"""The script form of `deep-speech train_lm`."""

from deep_speech.commands.cli import main

if __name__ == "__main__":
    main("train_lm")
