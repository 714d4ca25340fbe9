"""Fixed effects: fit a constant for each level of some factors, with no column for it.

`fitting.absorb` takes rows and level codes. `pruning` drops the rows that say nothing,
`demeaning` takes the effects out of columns, and `laplacian` speeds that up where the
levels are poorly connected.
"""
