"""An estimator's `summary`: its arguments, and its objective in words."""
