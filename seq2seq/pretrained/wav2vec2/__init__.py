"""wav2vec2, HuBERT and WavLM: one encoder, and a CTC recogniser on top of it."""
