"""Measures of sets. Nothing here knows of statistics."""
