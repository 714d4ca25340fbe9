"""Quantile regression, whose loss is piecewise linear: the one solver of its own."""
