"""Tables as people have them: read, encode, choose and validate a model.

`fitting.fit` takes data through these folders, in this order:

- `inputs`: whatever was given as data, as a table
- `reading`: files and dataframes, as typed columns
- `rows`: the rows in use, their columns' statistics, a sample, and folds
- `terms`: the target, each column's role, and its terms (`embedding` for free text)
- `formula`: the same three steps, for a model that the user specifies
- `learning`: encoded rows as sources for `snapline.models`, and their fits
- `validating`: the penalty, threshold and scores, the effects, and leaks

The result is a `model.TableModel`, which `predicting` applies, `explaining` puts into
words and `saving` writes. `drift` compares new rows with its `profile`.
"""
