"""Hausdorff distances."""
