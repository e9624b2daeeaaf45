"""What a search knows about words: n-gram language models and hotwords."""
