"""Encode the rows in use as sources for `snapline.models`, and fit them."""
