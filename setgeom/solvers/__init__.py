"""Arrays in, bounds out, in batches. Nothing here knows of sets."""
