"""Attention models, their language models and their beam search, built on `deep_speech`."""
