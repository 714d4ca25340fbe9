"""Learn from a table with more rows than validation needs, a piece at a time.

Exact counts and sums, and a sample chosen by row number, make every decision. None of
them depends on how the rows are cut into pieces, nor on where the pieces lie.
"""
