"""Fit a family under a penalty, choose the penalty, test, predict and score.

Arrays and tables both come here. Nothing in this package imports scikit-learn, and a
saved model predicts without the solvers, so import its modules by name.
"""
