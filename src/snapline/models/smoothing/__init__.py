"""Additive models: terms of many coefficients, whose penalties are chosen by REML."""
