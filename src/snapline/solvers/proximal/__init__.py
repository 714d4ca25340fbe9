"""Proximal Newton, for an L1 penalty or coefficients that are kept positive."""
