"""The model file: versioned JSON that holds numbers and names, and never code."""
