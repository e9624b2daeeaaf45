"""The parts that encoders, decoders and language models share."""
