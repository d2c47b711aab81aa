"""Data becomes moments and a fit. Nothing here knows of sets."""
