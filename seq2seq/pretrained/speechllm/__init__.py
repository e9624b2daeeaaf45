"""A speech encoder that feeds a frozen language model through a trained projector."""
