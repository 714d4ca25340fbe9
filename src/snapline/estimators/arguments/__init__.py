"""Check what the user passes, and put it in the form that solvers take."""
