"""From a table's rows to the solvers: what is settled, and the fits themselves."""
