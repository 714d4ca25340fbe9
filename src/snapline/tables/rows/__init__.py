"""The rows that a model learns from: which they are, what they hold, and their folds.

A table with more rows than validation needs is tall. Exact counts, and a sample chosen
by row number, then make every decision. None of them depends on how the rows are cut
into pieces, nor on where the pieces lie.
"""
