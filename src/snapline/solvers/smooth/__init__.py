"""Smooth losses that are not quadratic: Newton's method and its cheaper relatives."""
