"""Least squares under many L1 penalties in turn, from Gram matrices."""
