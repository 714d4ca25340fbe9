"""Estimators and solver objects that learn step by step."""
