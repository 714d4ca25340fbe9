"""From a formula to the same `Problem` that an automatic fit solves.

`parsing` and `factors` read the text, `opening` reads the columns that it names,
`coding` and `plan` make its terms, and `problem` joins them. No text is ever run.
"""
