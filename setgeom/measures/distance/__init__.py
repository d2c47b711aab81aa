"""Distances from a point to a set."""
