"""Open each kind of source as a header, and pieces of rows not yet typed."""
