"""The script form of `deep-speech train_tokenizer`."""

from deep_speech.commands.cli import main

if __name__ == "__main__":
    main("train_tokenizer")
