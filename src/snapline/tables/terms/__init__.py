"""From a table's columns to the terms of a model."""
