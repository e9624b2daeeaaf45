"""Models that start from a checkpoint in Hugging Face's layout."""
