"""Factorise a Hessian, and change coordinates where it cannot be trusted."""
