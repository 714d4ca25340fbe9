"""Open files and dataframes as a header and pieces of cells, not yet typed."""
