"""Outlines of planar sets."""
