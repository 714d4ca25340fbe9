"""Tables as people have them: read, encode, choose and validate a model."""
