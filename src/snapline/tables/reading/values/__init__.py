"""From cells to values: scan each piece, survey the whole, decide, and convert."""
