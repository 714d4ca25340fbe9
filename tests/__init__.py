"""A package, so that no installed one named `tests` can hide this one."""
