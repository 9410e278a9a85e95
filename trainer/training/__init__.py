"""Examples in, a model folder out."""
