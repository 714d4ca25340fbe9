"""Penalties with a kink at zero: L1, and coefficients that may not be negative."""
