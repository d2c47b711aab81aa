"""A fit becomes a confidence set or an interval."""
