"""Curves and pairs for a table: `curves=True`, and s(x) in a formula."""
