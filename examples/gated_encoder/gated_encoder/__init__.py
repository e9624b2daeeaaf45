from dataclasses import replace

from seq2seq.recipes.fast import SEQ2SEQ_FAST

MODEL = replace(SEQ2SEQ_FAST.model, encoder="gated", decoder="none", encoder_layers=4, kernel_size=5)
GATED_CTC = replace(SEQ2SEQ_FAST, name="gated_ctc", model=MODEL)
