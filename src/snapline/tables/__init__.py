"""Tables as people have them: read, encode, choose and validate a model.

`fitting.fit` takes data through these folders, in this order:

- `inputs`: whatever was given as data, as a table
- `reading`: files and dataframes, as typed columns
- `terms`: the target, each column's role, and its terms (`embedding` for free text)
- `learning`: the rows in use, and their fits (`tall` where they come in pieces)
- `validating`: folds, the choice of penalty and threshold, and scores
- `explaining`: all of that in words

The result is a `model.TableModel`, which `predicting` applies and `saving` writes.
"""
