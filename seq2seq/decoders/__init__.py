"""From encoded frames and earlier tokens to the next token."""
