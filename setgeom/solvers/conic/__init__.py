"""Convex sets as conic constraints, proved by conic duality."""
