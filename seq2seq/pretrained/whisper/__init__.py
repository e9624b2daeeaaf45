"""Whisper, from its Hugging Face checkpoints."""
