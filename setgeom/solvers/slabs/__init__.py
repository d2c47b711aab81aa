"""Faces that compare a sum of scores with their spread."""
