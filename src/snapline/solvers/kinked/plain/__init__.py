"""The usual case, without bookkeeping: one score, X in memory, no repeated columns."""
