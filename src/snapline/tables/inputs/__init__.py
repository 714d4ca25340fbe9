"""Take whatever a user gives as data, for a fit or a fitted model, as a table."""
