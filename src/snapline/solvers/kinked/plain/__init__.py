"""The usual case, without bookkeeping: one score, X in memory, enough digits."""
