"""Say how new rows differ from those of training.

`tables.profiling` summarises the training rows, `tallies` counts the same things in
new rows, and `comparison` tests the differences.
"""
