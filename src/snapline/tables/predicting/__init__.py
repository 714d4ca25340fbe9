"""Apply a fitted model to new rows: predict them, score them, write them out."""
