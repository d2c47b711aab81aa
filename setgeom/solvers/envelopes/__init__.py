"""Proofs for sums over rows of smooth functions of an index, by a parabola below each term."""
