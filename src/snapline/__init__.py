"""Linear models that reach the true optimum, fast, and show their work."""
