"""One beam search for every decoder."""
