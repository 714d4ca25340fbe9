"""Learners that take steps for a set number of epochs, and keep a history."""
