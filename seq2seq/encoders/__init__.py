"""From features to encoded frames."""
