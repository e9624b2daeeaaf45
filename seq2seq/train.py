"""The script form of `deep-speech train`, for attention models."""

from deep_speech.commands.cli import main
from seq2seq.commands import train

if __name__ == "__main__":
    main("train", train)
