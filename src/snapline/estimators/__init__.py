"""scikit-learn estimators: check input, call a solver, keep the solution."""
