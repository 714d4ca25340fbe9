"""Estimators that choose their penalty by cross-validation."""
