"""Judge a table's model: its penalty, threshold and scores, its effects, any leaks."""
