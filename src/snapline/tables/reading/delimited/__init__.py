"""CSV and its kin: from bytes to rows, past titles, padding and stray quotes."""
