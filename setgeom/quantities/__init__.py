"""Functions of the coordinates, read from text or given as Python functions."""
