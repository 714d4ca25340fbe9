"""After the fit: a table model's summary, marginal effects and intervals.

The arithmetic is in `snapline.models.inference`. This takes tables to its terms.
"""
